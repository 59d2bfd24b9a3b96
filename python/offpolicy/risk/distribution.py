"""The distribution of a policy's returns."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._types import Flags, Floats
from ..errors import InputError, ReliabilityWarning, one_of, seed_from
from ..inference.error_rate import ErrorRate
from ..inference.ranges import NO_RANGE
from ..inference.verdicts import ZERO_WIDTH
from ..intervals.base import RESAMPLES, Options
from ..intervals.bootstrap import bca, require_resamples
from ..log import Log
from ..policies.weights import LOGGER
from ..storage import PathLike
from ..tables import draw
from .band import Band, Bounds, bound
from .cdf import Curves, StepCDF, elementwise
from .grounds import Grounds, Setting
from .guarantees import Guaranteed
from .returns.base import LoggedReturns
from .returns.sorted import Sorted
from .returns.streamed import Streamed
from .statistics import Builtin, Statistic, listed
from .weighted import WeightedEpisodes

#: The paper's band tunes itself on this share of the episodes.
_HELD_OUT = 0.05
_MOST_HELD_OUT = 20_000


def returns_of(weighted: WeightedEpisodes, total: float | None = None) -> LoggedReturns:
    return Sorted(weighted, total) if weighted.is_in_memory else Streamed(weighted, total)


class Distribution(Guaranteed):
    """The exact weighted CDF of the returns, its statistics, and bounds on them. `distribution` makes it."""

    _returns: LoggedReturns

    def __init__(self, weighted: WeightedEpisodes, normalize: bool = True) -> None:
        if not normalize and weighted.exponent:
            raise InputError("These weights are too large or too small for normalize=False.")
        self._weighted = weighted
        self._returns = returns_of(weighted, total=None if normalize else weighted.count)
        self.diagnostics = weighted.diagnostics

    @property
    def grounds(self) -> Grounds:
        return self._weighted.grounds

    def save(self, path: PathLike) -> None:
        raise InputError(
            "A Distribution reads its log, so it is not saved. Save its bounds or band, or a summary."
        )

    def statistic(self, statistic: Statistic) -> float:
        return self._returns.values(listed(statistic))[0]

    @property
    def steps(self) -> StepCDF:
        """The CDF without another pass: exact in memory, and on bins if streamed."""
        return self._returns.steps

    def concentration(self, statistic: Builtin) -> float:
        """About 1 over the number of units that carry the variance of the statistic's estimate."""
        return self._returns.concentration(statistic)

    def cdf(self, x: Any) -> Any:
        """The probability of a return of at most `x`."""
        return elementwise("x", x, self._returns.probabilities)

    def quantile(self, p: Any) -> Any:
        return elementwise("p", p, self._returns.quantiles, 0, 1)

    def pmf(self) -> tuple[Floats, Floats]:
        """The distinct returns that have weight, and their probabilities."""
        return self._returns.exact().pmf()

    def bounds(
        self,
        statistics: Statistic | Sequence[Statistic],
        *,
        method: str = "guaranteed",
        confidence: float = 0.95,
        shift: float = 0.0,
        anytime: bool = False,
        resamples: int = RESAMPLES,
        rng: Any = None,
    ) -> Bounds:
        """Bounds on the statistics that all hold at once with the stated confidence.

        Args:
            method: `"guaranteed"` holds at every sample size. `"bootstrap"` (BCa) is approximate and much
                narrower. `"uno"` is the paper's own guaranteed band.
            shift: Widens the bounds for a world whose CDF is within this distance of the logged one's.
            anytime: Keeps the guarantee under adaptive logging and repeated looks.
        """
        one_of("method", method, ("guaranteed", "bootstrap", "uno"))
        chosen = listed(statistics)
        if method == "guaranteed":
            return self._bounds(chosen, self._setting(confidence, shift, anytime))
        if method == "uno":
            return self.band(
                method=method, confidence=confidence, shift=shift, anytime=anytime, rng=rng
            ).bounds(chosen)
        if shift or anytime:
            raise InputError("shift and anytime need method='guaranteed'.")
        rate = ErrorRate.of(confidence).split(among=len(chosen))
        require_resamples(Options.checked(resamples).resamples, rate.per_side)
        bootstrapped = self._returns.bootstrap(chosen, resamples, seed_from(rng))
        estimates = {}
        for statistic, value, drawn in zip(chosen, self._returns.values(chosen), bootstrapped, strict=True):
            low, high, label = bca(drawn.value, drawn.replicates, drawn.power_sums, rate)
            estimate = estimates[statistic] = bound(statistic, value, low, high, label, self.diagnostics)
            if low == high:
                estimate.reasons += (ZERO_WIDTH,)
        return Bounds(estimates)

    def replicates(
        self, statistics: Sequence[Statistic], resamples: int, seed: int
    ) -> tuple[list[float], Floats, list[Any]]:
        """The self-normalised values, bootstrap replicates and influence sums.

        One seed pairs two policies' draws.
        """
        drawn = self._returns.bootstrap(statistics, Options.checked(resamples).resamples, seed)
        values, replicates, power_sums = zip(*drawn, strict=True)
        return list(values), np.array(replicates), list(power_sums)

    def band(
        self,
        *,
        method: str = "guaranteed",
        confidence: float = 0.95,
        shift: float = 0.0,
        anytime: bool = False,
        rng: Any = None,
    ) -> Band:
        """A band that holds the whole CDF. The options are those of `bounds`."""
        one_of("method", method, ("guaranteed", "uno"))
        setting = self._setting(confidence, shift, anytime)
        return self._band(setting) if method == "guaranteed" else self._papers_band(setting, seed_from(rng))

    def _papers_band(self, setting: Setting, seed: int) -> Band:
        if not math.isfinite(setting.range[1] - setting.range[0]):
            raise InputError(f"The paper's band {NO_RANGE}")
        if self._weighted.is_pooled or setting.anytime or setting.shift or self.diagnostics.units < 4:
            raise InputError(
                "The paper's band needs four or more independent episodes, and takes no shift or anytime."
            )
        episodes = self._weighted.collect(exponent=0.0)
        count = len(episodes.returns)
        held_count = min(math.ceil(_HELD_OUT * count), _MOST_HELD_OUT)
        is_held = np.zeros(count, bool)
        is_held[np.random.default_rng(seed).choice(count, held_count, replace=False)] = True

        def part(chosen: Flags) -> _core.Cdf:
            return _core.Cdf(
                *_core.sort_pairs(episodes.returns[chosen], np.minimum(episodes.masses[chosen], 1e100))
            )

        edges = _core.key_point_band(part(is_held), part(~is_held), setting, int(math.log(count)), seed)
        return self._band_of(edges, setting, "uno")

    def columns(self) -> dict[str, Any]:
        return self._returns.exact().columns()

    def plot(self, ax: Any = None, *, band: Band | bool = True, logger: bool = True) -> Any:
        """The CDF, with its guaranteed band (where there is one) and the logging policy's CDF."""
        curves = {"target": self._returns.steps}
        if logger:
            curves["logger"] = returns_of(WeightedEpisodes(self._weighted.reader.log, LOGGER)).steps
        if band is True and self.grounds.guarantee.may_be_asked:
            band = self.band()
        return draw(Curves(curves, band if isinstance(band, Band) else None), ax)


def distribution(
    log: Log, policy: Any, *, normalize: bool = True, max_weight: float | None = None, support: Any = None
) -> Distribution:
    """Estimates the whole distribution of a policy's returns from another policy's log.

    Args:
        policy: As in `evaluate`.
        normalize: Divides by the weights' sum. `False` gives UnO's unbiased estimate, whose mean is IPW
            and whose CDF need not end at 1.
        max_weight: As in `evaluate`.
        support: Every possible return. It tightens the band, and entropy's bounds need it.
    """
    estimated = Distribution(WeightedEpisodes(log, policy, max_weight, support), normalize)
    if reasons := estimated.diagnostics.reasons:
        warnings.warn(
            f"The distribution is unreliable. {' '.join(reasons)}", ReliabilityWarning, stacklevel=2
        )
    return estimated
