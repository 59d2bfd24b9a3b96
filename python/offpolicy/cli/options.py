"""Flags that several commands share, and turning them into the library's objects."""

import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from .. import estimators
from ..errors import InputError, one_of
from ..log import Log, Ratio
from ..models import Predictions
from ..policies import Deterministic, PolicyTable, Uniform
from ..sources import Field, Files, open_source
from ..sources.files.formats import compression_of, format_of

Pair = Annotated[tuple[float, float] | None, Parameter(allow_leading_hyphen=True)]
_PLAIN = (
    "IPW",
    "SNIPW",
    "Replay",
    "SubGaussianIPW",
    "OptimalBaseline",
    "LogSmoothing",
    "EmpiricalLikelihood",
    "CressieRead",
    "IndependentIPW",
    "PseudoInverse",
)
_MODELLED = ("DM", "DR", "SNDR", "SwitchDR", "DRos", "SubGaussianDR", "MRDR")


@Parameter(name="*", group="The log")
@dataclass(kw_only=True)
class LogOptions:
    """
    Args:
        reward: The reward column. Repeat it for more metrics; A/B is the ratio of two columns.
        minimize: A metric of which less is better. Repeat it for more.
        propensity: The column of the logger's probability of the logged action, or one number.
        log_propensity: The column of its natural logarithm, instead.
        density: The column of its density at a continuous action, instead.
        action: The action column. Policy tables and models need it. Repeat it for an action of several.
        position: The column of the slot in which the action was shown.
        context: A feature column for models. Repeat it for more.
        episode: The column that identifies an episode.
        step: The column that orders an episode's rows.
        cluster: The column of what was drawn independently, such as a user id.
        sample_weight: The column of how many episodes each one stands for.
        discount: The discount for each step after the first.
        horizon: The most steps that an episode can have.
        reward_range: The least and greatest possible reward.
        return_range: The least and greatest possible return.
        min_propensity: The least probability that the logger ever gives, such as 1/34.
        max_cluster_size: The most episodes that a cluster can hold.
        skip_bad_rows: Leave out bad rows and count them, rather than stop.
        input_format: By default, from the files' suffix.
        encoding: Of text files that are not UTF-8.
        separator: Of CSV files; by default, the one that fits the header.
        decimal: The decimal mark; by default, the one that each column's numbers prove.
        sheet: Of a workbook; by default, the one that has the columns.
    """

    reward: list[str]
    minimize: list[str] | None = None
    propensity: str | None = None
    log_propensity: str | None = None
    density: str | None = None
    action: list[str] | None = None
    position: str | None = None
    context: list[str] | None = None
    episode: list[str] | None = None
    step: str | None = None
    cluster: list[str] | None = None
    sample_weight: str | None = None
    discount: float = 1.0
    horizon: int | None = None
    reward_range: Pair = None
    return_range: Pair = None
    min_propensity: str | None = None
    max_cluster_size: float | None = None
    skip_bad_rows: bool = False
    input_format: (
        Literal["parquet", "csv", "jsonl", "ipc", "excel", "vw", "vw-lines", "vw-blocks", "dsjson"] | None
    ) = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None

    def open(self, paths: list[str], logger: str | None = None) -> Log:
        if self.propensity is None and self.log_propensity is None and self.density is None:
            raise InputError("Give --propensity (or --log-propensity, or --density).")
        given = asdict(self)
        reading = {name: given.pop(name) for name in ("encoding", "separator", "decimal", "sheet")}
        reading["separator"] = reading["separator"] and reading["separator"].replace("\\t", "\t")
        files = Files(paths, format=given.pop("input_format"), **reading)
        source = open_source(files, Field(self.reward[0].partition("/")[0], "reward"))
        given["reward"] = {
            name: Ratio(*name.split("/")) if name.count("/") == 1 and not source.has(name) else name
            for name in self.reward
        }
        given["min_propensity"] = self.min_propensity and number(self.min_propensity)
        if self.propensity is not None and not source.has(self.propensity):
            given["propensity"] = number(self.propensity)
        # Without these, slots would count as independent and dropped events as never made.
        for role in ("episode", "step", "sample_weight"):
            given[role] = given[role] or source.roles.get(role)
        return Log(source, bad_rows="skip" if given.pop("skip_bad_rows") else "error", logger=logger, **given)


@Parameter(name="*", group="Estimators")
@dataclass(kw_only=True)
class EstimatorOptions:
    """
    Args:
        estimator: Such as SNIPW, DR or "IPW(clip=10)". Repeat it for more.
        model: The reward model to cross-fit on --action and --context.
        predictions: Or two columns: the prediction at the logged action, and its mean under the policy.
    """

    estimator: list[str] | None = None
    model: Literal["linear", "logistic", "forest", "boosting"] | None = None
    predictions: tuple[str, str] | None = None

    def build(
        self, default: tuple[str, ...] = ("IPW", "SNIPW"), with_model: tuple[str, ...] = ("DR",)
    ) -> dict[str, Any]:
        model = (
            Predictions(*self.predictions) if self.predictions else _model(self.model) if self.model else None
        )
        built = {}
        for text in self.estimator or (default + with_model * (model is not None)):
            name, arguments = call(text, (*_PLAIN, *_MODELLED), "--estimator")
            if name in _MODELLED and model is None:
                raise InputError(f"{name} needs --model or --predictions.")
            built[text if "(" in text else name] = construct(
                getattr(estimators, name), text, [model] * (name in _MODELLED), arguments
            )
        if model is not None and not any(hasattr(estimator, "model") for estimator in built.values()):
            raise InputError(
                "None of these estimators uses the model. Add one that does, such as --estimator DR."
            )
        return built


def _model(name: str) -> Any:
    from sklearn import ensemble, linear_model

    kinds = {
        "linear": linear_model.Ridge,
        "logistic": lambda: linear_model.LogisticRegression(max_iter=1000),
        "forest": lambda: ensemble.RandomForestRegressor(min_samples_leaf=20),
        "boosting": ensemble.HistGradientBoostingRegressor,
    }
    return kinds[name]()


def number(text: str) -> Any:
    """The number that the text spells, such as 0.25 or 1/34; else the text."""
    numerator, _, denominator = text.partition("/")
    try:
        return int(text) if text.isdecimal() else float(numerator) / float(denominator or 1)
    except (ValueError, ZeroDivisionError):
        return {"true": True, "false": False}.get(text.lower(), text)


def call(text: str, names: tuple[str, ...], flag: str) -> tuple[str, list[str]]:
    """Takes `name`, `name(a, b=c)` or `name:a` apart. The name's case and hyphens do not matter."""
    name, _, arguments = re.sub(r"\((.*)\)$", r":\1", text.strip()).partition(":")
    name = {known.lower(): known for known in names}.get(re.sub("[-_ ]", "", name.lower()), name)
    one_of(flag, name, names)
    return name, [argument.strip() for argument in arguments.split(",") if argument.strip()]


def construct(kind: Any, text: str, leading: list[Any], arguments: list[str]) -> Any:
    named = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    unnamed = [number(argument) for argument in arguments if "=" not in argument]
    try:
        return kind(
            *leading, *unnamed, **{name.strip(): number(value.strip()) for name, value in named.items()}
        )
    except TypeError as error:
        raise InputError(f"Cannot read {text!r}: {str(error).partition('() ')[2] or error}.") from None


def _deterministic(log: Log, text: str) -> Deterministic:
    return Deterministic(text if log.source.has(text) else number(text))


def policy(log: Log, text: str) -> Any:
    """A column, a number, `uniform:K`, `deterministic:COLUMN`, `always:ACTION`, or a policy table's file."""
    kind, _, argument = text.partition(":")
    if log.source.has(text):
        return text
    if kind.lower() == "always" and argument:
        return Deterministic(always=argument)
    if kind.lower() in ("uniform", "deterministic") and argument:
        return Uniform(number(argument)) if kind.lower() == "uniform" else _deterministic(log, argument)
    is_file = os.path.isfile(text) or format_of(text) or compression_of(text)
    return PolicyTable(text) if is_file else number(text)


def named_policies(log: Log, texts: list[str]) -> dict[str, Any]:
    """Each is `NAME=POLICY`, or a policy that is its own name."""
    pairs = [
        text.split("=", 1)
        if "=" in text and not log.source.has(text) and not os.path.isfile(text)
        else (text, text)
        for text in texts
    ]
    if len({name for name, _ in pairs}) < len(pairs):
        raise InputError("Two policies have one name.")
    return {name: policy(log, text) for name, text in pairs}


@Parameter(name="*", group="Output")
@dataclass(kw_only=True)
class OutputOptions:
    """
    Args:
        format: Of standard output.
        report: Also write a self-contained HTML page here.
        strict: Exit with 3 if the result is unreliable.
    """

    format: Literal["table", "json", "csv"] = "table"
    report: Path | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        # A slip of the hand must not replace a log with its report.
        if self.report and self.report.exists() and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{str(self.report)!r} exists and is no HTML page. Give another --report.")
