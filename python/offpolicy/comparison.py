"""Should we ship it?"""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import InputError, ReliabilityWarning
from .estimators import SNIPW, Estimator
from .estimators.base import named
from .evaluation import outcome_of
from .inference.design import Designer
from .inference.diagnostics import Diagnostics
from .inference.intervals import growth
from .inference.outcome import RESAMPLES, Outcome, check_options
from .log import Log
from .policies.weights import LOGGER
from .results import Estimate, Evaluation, Grid
from .risk.statistics import Mean, Statistic
from .tables import Tabular


@dataclass(repr=False)
class Lift(Estimate):
    """A policy's gain over the baseline."""

    #: −1 for statistics of which less is better, such as the variance.
    direction: int = 1
    _growth: float = math.nan

    @property
    def assured(self) -> float:
        """The least improvement that the interval allows."""
        return self.low if self.direction > 0 else -self.high

    @property
    def verdict(self) -> str:
        """`"better"`, `"worse"` or `"cannot tell"`.

        An unreliable lift decides nothing unless it is guaranteed.
        """
        if (self.reliable or self.method in ("guaranteed", "anytime")) and (self.low > 0 or self.high < 0):
            return "better" if self.assured > 0 else "worse"
        return "cannot tell"

    @property
    def more_data(self) -> float:
        """For a tie: about how many times this log's size would settle it, if the lift is as estimated."""
        return self._growth if self.low <= 0 <= self.high else math.nan

    def record(self) -> dict[str, Any]:
        return {**super().record(), "verdict": self.verdict, "more_data": float(f"{self.more_data:.2g}")}


class Comparison(Evaluation):
    """`Lift`s by policy, and by metric and segment where there are several. Their intervals hold together."""

    def _estimate(self, segment: int, cell: int) -> Lift:
        found = self._grid.estimate(segment, cell)
        if isinstance(found, Lift):
            return found
        assert isinstance(self._grid, Outcome) and self._grid.growth is not None
        return Lift(**vars(found), _growth=float(self._grid.growth[segment, cell]))

    def columns(self) -> dict[str, Any]:
        # Row by row, since each `Lift` works out its own verdict.
        return Tabular.columns(self)

    @property
    def ranking(self) -> list[Any]:
        """The policies by their lower bound (their worst one, over metrics and segments), best first."""
        assured: dict[Any, float] = {}
        for lift in self._each():
            assert isinstance(lift, Lift)
            own = lift.value * lift.direction if lift.method is None else lift.assured
            assured[lift.key["policy"]] = min(assured.get(lift.key["policy"], math.inf), own)
        return sorted(assured, key=lambda policy: -assured[policy])

    def notes(self) -> list[str]:
        ranking = self.ranking if len(self._cells) > 1 and len(self._segments) == 1 else []
        return [f"By lower bound: {', '.join(map(str, ranking))}."] * (len(ranking) > 1) + super().notes()

    def plot(self, ax: Any = None) -> Any:
        ax = super().plot(ax)
        ax.axvline(0, color="0.3", linewidth=1)
        ax.set_xlabel("lift over the baseline")
        return ax


@dataclass
class _Listed(Grid):
    """Lifts that were worked out one by one."""

    lifts: list[Lift]
    segments: list[Any] | None = None

    def __post_init__(self) -> None:
        self.keys = [lift.key for lift in self.lifts]

    def estimate(self, segment: int, index: int) -> Estimate:
        return self.lifts[index]

    def diagnostics(
        self, segments: Sequence[int], cells: Sequence[int]
    ) -> dict[tuple[Any, ...], Diagnostics]:
        return {tuple(self.keys[cell].values()): self.lifts[cell].diagnostics for cell in cells}


def compare(
    log: Log,
    policies: Mapping[Any, Any] | Sequence[str],
    estimator: Estimator = SNIPW(),
    *,
    baseline: Any = None,
    statistic: Statistic = Mean(),
    relative: bool = False,
    interval: str | None = "auto",
    confidence: float = 0.95,
    resamples: int = RESAMPLES,
    max_weight: float | None = None,
    by: Any = None,
    rng: Any = None,
) -> Comparison:
    """Each policy's lift over a baseline, paired on the same rows, with a verdict.

    Args:
        policies: By name, or a list of columns.
        estimator: For the mean. Other statistics come from the self-normalised distribution.
        baseline: The name of one of the policies, or any other policy; by default, the logger.
        statistic: What to compare, such as `CVaR(0.1)`.
        relative: Divides each lift by the size of the baseline's value.
        confidence: That all the intervals hold at once.

    The other options are those of `evaluate`.
    """
    delta = check_options(interval, confidence, resamples)
    (estimator,) = named([estimator]).values()
    if not isinstance(policies, Mapping):
        if not isinstance(policies, list | tuple) or not all(isinstance(name, str) for name in policies):
            raise InputError("policies must be a mapping from names to policies, or a list of columns.")
        policies = {name: name for name in policies}
    contenders = dict(policies)
    base: Any = object()
    if isinstance(baseline, str) and baseline in contenders:
        base, baseline = baseline, contenders.pop(baseline)
    baseline = LOGGER if baseline is None else baseline
    if not contenders:
        raise InputError("Give at least one policy besides the baseline.")
    if statistic != Mean():
        if by is not None or estimator != SNIPW():
            raise InputError(
                "Statistics other than the mean take no estimator, and no segments: filter the log instead."
            )
        from .risk.lifts import risk_lifts

        found = risk_lifts(
            log, contenders, baseline, statistic, relative, interval, delta, resamples, max_weight, rng
        )
        lifts = [
            Lift(
                **vars(own),
                direction=statistic.direction,
                _growth=float(growth(own.value, own.low, own.high)),
            )
            for own in found
        ]
        for lift in filter(lambda lift: not lift.reliable, lifts):
            warnings.warn(
                f"{lift.label} is unreliable. {' '.join(lift.reasons)}", ReliabilityWarning, stacklevel=2
            )
        return Comparison(_Listed(lifts))

    designer = Designer(log, {**contenders, base: baseline}, max_weight=max_weight, by=by, rng=rng)
    for metric in log.metrics:
        of_metric = {"metric": metric} if len(log.metrics) > 1 else {}
        against = designer.arm(
            SNIPW() if baseline is LOGGER else estimator,
            base,
            metric,
            {"policy": "the baseline", **of_metric},
        )
        for name in contenders:
            key = {"policy": name, **of_metric}
            designer.add_lift(key, designer.arm(estimator, name, metric, key), against, relative)
    delta /= len(designer.design.cells) * designer.reader.segment_count
    return Comparison(outcome_of(designer, interval, delta, resamples))
