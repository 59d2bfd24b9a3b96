"""Lifts in a risk statistic."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._cached import cached_property
from .._types import Floats
from ..errors import InputError, seed_from
from ..inference.arithmetic import Difference, Ends, RelativeDifference, Tested
from ..inference.error_rate import ErrorRate
from ..inference.verdicts import CONSTANT_RETURNS, ZERO_WIDTH, growth, has_constant_returns
from ..intervals.base import IntervalMethod, NoInterval
from ..intervals.betting import Guaranteed
from ..intervals.bootstrap import UNKNOWN_INFLUENCE, Bootstrap, Interval, bca, require_resamples
from ..intervals.default import Default
from ..log import Log
from ..results import Lift
from ..results.estimate import Stakes
from .allowances import moves_by_one_more, suits_bootstrap, with_extra_unit, without_bias
from .distribution import Distribution
from .statistics import Entropy, Statistic
from .weighted import WeightedEpisodes


class RiskComparison:
    """One statistic of the baseline, to compare policies with. Each lift misses at this `rate`."""

    def __init__(
        self,
        log: Log,
        baseline: Any,
        statistic: Statistic,
        stakes: Stakes,
        method: IntervalMethod,
        rate: ErrorRate,
        max_weight: float | None,
        rng: Any,
    ) -> None:
        if not isinstance(method, Default | Bootstrap | Guaranteed | NoInterval):
            raise InputError("This interval is for the mean. Use 'auto', 'bootstrap' or 'guaranteed'.")
        if log.skips_bad_rows:
            raise InputError(
                "Policies could skip different rows, which would unpair them. Clean the log first."
            )
        self._log = log
        self._statistic = statistic
        self._stakes = stakes
        self._method = method
        self._rate = rate
        self._max_weight = max_weight
        self._seed = seed_from(rng)
        weighted = self._weighted(baseline)
        self._is_constant = has_constant_returns(weighted.sample, 0)
        self._baseline = Distribution(weighted)

    def lift(self, key: dict[str, Any], policy: Any) -> Lift:
        target = Distribution(self._weighted(policy))
        value = float(
            self._lift(target.statistic(self._statistic), self._baseline.statistic(self._statistic))
        )
        low, high, method = self._interval(target, value)
        reasons = [*target.diagnostics.reasons, *self._baseline.diagnostics.reasons]
        if low == high and method == "percentile":
            reasons.append(ZERO_WIDTH)
        if method is not None and self._is_constant:
            reasons.append(CONSTANT_RETURNS)
        if not math.isfinite(value):
            reasons.append("The lift is undefined: the baseline's value is 0.")
        return Lift(
            key=key,
            value=value,
            low=low,
            high=high,
            method=method,
            standard_error=math.nan,
            reasons=tuple(dict.fromkeys(reasons)),
            caveats=(),
            tuned={},
            diagnostics=target.diagnostics,
            **self._stakes._asdict(),
            baseline=self._baseline.statistic(self._statistic),
            growth=float(growth(value, low, high, self._rate)),
        )

    def _weighted(self, policy: Any) -> WeightedEpisodes:
        return WeightedEpisodes(self._log, policy, self._max_weight, rng=self._seed)

    @np.errstate(all="ignore")
    def _lift(self, value: Any, baseline: Any) -> Any:
        return np.divide(value - baseline, abs(baseline)) if self._stakes.is_relative else value - baseline

    def _interval(self, target: Distribution, value: float) -> Interval:
        match self._method:
            case Bootstrap():
                return bca(value, self._resampled_lifts(target), UNKNOWN_INFLUENCE, self._rate)
            case Guaranteed(anytime=anytime):
                return self._guaranteed(target, anytime)
            case Default():
                return self._default(target, value)
        return Interval(math.nan, math.nan, None)

    def _default(self, target: Distribution, value: float) -> Interval:
        if all(suits_bootstrap(side, self._statistic) for side in (target, self._baseline)):
            interval = self._widened_bootstrap(target, value)
            if interval is not None:
                return interval
        try:
            return self._guaranteed(target, anytime=False)
        except InputError:  # Nothing is declared that could bound it.
            return Interval(-math.inf, math.inf, "approximate")

    def _widened_bootstrap(self, target: Distribution, value: float) -> Interval | None:
        """It allows for the estimate's bias and for one more extreme unit. `None` if BCa is undefined."""
        statistic = self._statistic
        lifts = self._resampled_lifts(target)
        low, high, method = bca(value, lifts, UNKNOWN_INFLUENCE, self._rate)
        ends = Ends(np.array(low), np.array(high))
        if isinstance(statistic, Entropy) and lifts.std() > 0:
            # Its estimate is too low by more, the fewer units are effective.
            ends = without_bias(value, lifts, self._rate)
        elif method != "bootstrap":
            return None
        ours = target.statistic(statistic)
        theirs = self._baseline.statistic(statistic)
        moved = [self._lift(ours + move, theirs) for move in moves_by_one_more(target, statistic)]
        moved += [self._lift(ours, theirs + move) for move in self._baseline_moves]
        moves = [lift - value for lift in moved]
        ends = with_extra_unit(value, ends, moves, target.diagnostics.units, self._rate)
        return Interval(ends.low.item(), ends.high.item(), "bootstrap")

    @cached_property
    def _baseline_moves(self) -> list[float]:
        return moves_by_one_more(self._baseline, self._statistic)

    def _replicates(self, side: Distribution) -> Floats:
        _, replicates, _ = side.replicates([self._statistic], self._method.options.resamples, self._seed)
        return replicates.ravel()

    @cached_property
    def _baseline_replicates(self) -> Floats:
        return self._replicates(self._baseline)

    def _resampled_lifts(self, target: Distribution) -> Floats:
        require_resamples(self._method.options.resamples, self._rate.per_side)
        return np.asarray(self._lift(self._replicates(target), self._baseline_replicates))

    def _guaranteed(self, target: Distribution, anytime: bool) -> Interval:
        sides = {Tested(0): target, Tested(1): self._baseline}
        recipe = (RelativeDifference if self._stakes.is_relative else Difference)(*sides)
        ends = {}
        for part, rate in recipe.parts(self._rate):
            (bound,) = (
                sides[part].bounds(self._statistic, confidence=rate.confidence, anytime=anytime).values()
            )
            ends[part] = Ends(np.array([bound.low]), np.array([bound.high]))
        with np.errstate(all="ignore"):
            low, high = recipe.ends(ends)
        guarantee = target.grounds.guarantee & self._baseline.grounds.guarantee
        return Interval(low.item(), high.item(), guarantee.labels(anytime).item())
