"""The distribution of a policy's returns."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats
from ..errors import InputError, ReliabilityWarning, one_of, seed_from, whole_number
from ..inference.intervals import require_resamples
from ..inference.outcome import MOST_RESAMPLES, RESAMPLES, ZERO_WIDTH, error_rate
from ..inference.ranges import NO_RANGE
from ..log import Log
from ..policies.weights import LOGGER
from .band import Band, Bounds, bound
from .cdf import StepCDF, elementwise
from .episodes import Weighted
from .guarantees import Declared, Guaranteed
from .in_memory import Sorted
from .statistics import Statistic, listed
from .streamed import Streamed

_HELD_OUT, _MOST_HELD_OUT = 0.05, 20_000


class Distribution(Guaranteed):
    """The exact weighted CDF of the returns, its statistics, and bounds on them. `distribution` makes it."""

    def __init__(self, weighted: Weighted, normalize: bool = True) -> None:
        self._weighted, self.diagnostics = weighted, weighted.diagnostics
        if not normalize and weighted.exponent:
            raise InputError("These weights are too large or too small for normalize=False.")
        total = None if normalize else weighted.count
        self._returns = (
            Sorted(weighted.collect(), total) if weighted.is_in_memory else Streamed(weighted, total)
        )
        self._solved: _core.Evidence | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_solved": None}

    def statistic(self, statistic: Statistic) -> float:
        return self._returns.statistic(listed(statistic)[0])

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
        delta = error_rate(confidence) / len(chosen)
        require_resamples(whole_number("resamples", resamples, 2), delta)
        found = self.replicates(chosen, resamples, seed_from(rng))
        estimates = {}
        for own, value, centre, replicates, sums in zip(chosen, self._values(chosen), *found, strict=True):
            *ends, corrected = _core.bca(centre, np.ascontiguousarray(replicates), sums, delta)
            estimate = bound(own, value, ends, "bootstrap" if corrected else "percentile", self.diagnostics)
            estimates[own] = (
                replace(estimate, reasons=(*estimate.reasons, ZERO_WIDTH)) if ends[0] == ends[1] else estimate
            )
        return Bounds(estimates)

    def replicates(
        self, statistics: Sequence[Statistic], resamples: int, seed: int
    ) -> tuple[list[float], Floats, list[list[float]]]:
        """The self-normalised values, bootstrap replicates and influence sums.

        One seed pairs two policies' draws.
        """
        return self._returns.bootstrap(
            statistics, whole_number("resamples", resamples, 2, MOST_RESAMPLES), seed
        )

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

    def _papers_band(self, setting: Declared, seed: int) -> Band:
        if not math.isfinite(setting.range[1] - setting.range[0]):
            raise InputError(f"The paper's band {NO_RANGE}")
        if self._weighted.is_pooled or setting.anytime or setting.shift or self.diagnostics.units < 4:
            raise InputError(
                "The paper's band needs four or more independent episodes, and takes no shift or anytime."
            )
        returns, weights = self._weighted.collect(exponent=0.0)[:2]
        count, is_held = (
            min(math.ceil(_HELD_OUT * len(returns)), _MOST_HELD_OUT),
            np.zeros(len(returns), bool),
        )
        is_held[np.random.default_rng(seed).choice(len(returns), count, replace=False)] = True
        held_out, kept = (
            _core.sort_pairs(returns[own], np.minimum(weights[own], 1e100)) for own in (is_held, ~is_held)
        )
        edges = _core.key_point_band(
            held_out, kept, setting.range, int(math.log(len(returns))), setting.delta, seed
        )
        worst, best = (StepCDF(*edge, 1.0) for edge in edges)
        return Band(
            worst,
            best,
            self._steps(),
            "uno",
            1 - setting.delta,
            self.diagnostics,
            setting.support,
            setting.caveats,
        )

    def _declared(self) -> Declared:
        own = self._weighted
        weighting, is_sized = own.weighting, not own.is_pooled or own.reader.log.max_cluster_size is not None
        return Declared(
            own.range[:2],
            weighting.cap,
            own.is_centred,
            own.support,
            weighting.is_exact,
            is_firm=is_sized and not own.voids_guarantee,
            is_implied=own.range.is_firm and own.support is None and weighting.declared_range is None,
        )

    def _evidence(self) -> _core.Evidence:
        if self._solved is None:
            own = self._weighted
            self._solved = self._returns.evidence(
                own.exponent, own.weighting.cap, own.largest_unit, own.support
            )
        return self._solved

    def _steps(self) -> StepCDF:
        return self._returns.steps

    def _values(self, statistics: Sequence[Statistic]) -> list[float]:
        if isinstance(self._returns, Streamed):
            self._returns.prepare(statistics)
        return list(map(self._returns.statistic, statistics))

    def columns(self) -> dict[str, Any]:
        return self._returns.exact().columns()

    def plot(self, ax: Any = None, *, band: Band | bool = True, logger: bool = True) -> Any:
        """The CDF, with its guaranteed band (where there is one) and the logging policy's CDF."""
        from ..drawing import cdfs

        curves = {"target": self._steps()}
        if logger:
            curves["logger"] = Distribution(Weighted(self._weighted.reader.log, LOGGER, None, None))._steps()
        if band is True and self._weighted.weighting.is_exact:
            band = self.band()
        return cdfs(curves, band if isinstance(band, Band) else None, ax)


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
    found = Distribution(Weighted(log, policy, max_weight, support), normalize)
    if reasons := found.diagnostics.reasons:
        warnings.warn(
            f"The distribution is unreliable. {' '.join(reasons)}", ReliabilityWarning, stacklevel=2
        )
    return found
