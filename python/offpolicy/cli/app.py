"""The application, and the flags that several of its commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

import offpolicy as op

from ..intervals import METHODS
from .options import EstimatorOptions, OutputOptions, call, construct, named_policies, number

app = App(
    name="offpolicy",
    help="Off-policy evaluation: how another policy would have done, "
    "and how sure we are.\n\nStart with: offpolicy demo",
    version=op.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)

if TYPE_CHECKING:
    Interval = str
else:
    Interval = Literal[tuple(name or "none" for name in METHODS)]

Paths = Annotated[list[str], Parameter(name="FILE", help="Files, globs, folders or URLs.")]
Policies = Annotated[
    list[str],
    Parameter(
        help="[NAME=] a column, a number, uniform:K, deterministic:COLUMN, always:ACTION, "
        "top-k:CANDIDATES,SCORES, plackett-luce:CANDIDATES,SCORES[,temperature=T][,epsilon=E], "
        "or a policy table's file. "
        "Repeat it for more."
    ),
]
Confidence = Annotated[float, Parameter(help="Of the intervals.")]
IntervalKind = Annotated[
    Interval, Parameter(help="auto allows for skew, rare events and the estimator's bias.")
]
MaxWeight = Annotated[
    float | None, Parameter(help="A cap on every possible weight, known in advance. It tightens the bounds.")
]
By = Annotated[
    list[str] | None,
    Parameter(help="A column to split by, or COLUMN:LENGTH for periods, such as time:1d."),
]
Resamples = Annotated[int, Parameter(help="For the bootstrap.")]
Seed = Annotated[int, Parameter(help="For resampling, folds and models.")]
Disjoint = Annotated[bool, Parameter(help="Declare that no episode or cluster has rows in two parts.")]
_STATISTICS = ("Mean", "Variance", "Median", "Quantile", "IQR", "CVaR", "Entropy", "Below")
DEFAULT_ESTIMATORS = EstimatorOptions()
DEFAULT_OUTPUT = OutputOptions()


def statistic_named(text: str) -> Any:
    name, arguments = call(text, _STATISTICS, "--statistic")
    kinds = {"Median": lambda: op.Quantile(0.5), "Below": op.risk.ProbabilityBelow}
    return construct(kinds.get(name) or getattr(op, name), text, [], arguments)


def one_or_all(log: op.Log, texts: list[str]) -> Any:
    policies = named_policies(log, texts)
    return policies if len(policies) > 1 else next(iter(policies.values()))


def interval_named(interval: Interval) -> str | None:
    return None if interval == "none" else interval


def title_for(verb: str, files: list[str]) -> str:
    return f"{verb} {Path(files[0]).name}" + (f" and {len(files) - 1} more" if len(files) > 1 else "")


def segments_for(log: op.Log, texts: list[str] | None) -> list[Any] | None:
    """Each is a column, or `COLUMN:LENGTH` for its periods."""

    def segment(text: str) -> Any:
        column, _, length = text.rpartition(":")
        return op.Period(column, number(length)) if column and not log.source.has(text) else text

    return list(map(segment, texts)) if texts else None
