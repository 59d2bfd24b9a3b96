"""When the bootstrap may judge a lift in a risk statistic, and what it leaves out."""

from __future__ import annotations

import math

import numpy as np

from .._types import Floats
from ..inference.arithmetic import Ends
from ..inference.error_rate import ErrorRate
from ..intervals.calibrated.reach import Influence
from .cdf import StepCDF
from .distribution import Distribution
from .statistics import Builtin, Mean, Statistic

#: Each tail that the statistic looks at must hold this many effective units.
TAIL_UNITS = 100
#: No few units may carry the variance: Σψ⁴/(Σψ²)² must be below this.
MOST_CONCENTRATION = 0.05


def suits_bootstrap(side: Distribution, statistic: Statistic) -> bool:
    """Of a user's own statistic, nothing is known but what holds for the mean."""
    known = statistic if isinstance(statistic, Builtin) else Mean()
    tail = min([0.5, *(min(level, 1 - level) for level in known.levels)])
    if not side.diagnostics.reliable or side.diagnostics.effective_sample_size * tail < TAIL_UNITS:
        return False
    return side.concentration(known) < MOST_CONCENTRATION


def without_bias(value: float, replicates: Floats, rate: ErrorRate) -> Ends:
    """Around the value less the bootstrap's bias, and wider by that bias, which is itself unsure."""
    bias = replicates.mean() - value
    margin = rate.normal_errors * replicates.std() + abs(bias)
    return Ends(value - bias - margin, value - bias + margin)


def moves_by_one_more(side: Distribution, statistic: Statistic) -> list[float]:
    """How the statistic changes with one more unit at each end of the range: the declared one, or else as
    seen."""
    returns, masses = side.steps.pmf()
    least, greatest = side.grounds.setting.range
    share = 1 / side.diagnostics.effective_sample_size
    ends = np.array(
        [least if math.isfinite(least) else returns[0], greatest if math.isfinite(greatest) else returns[-1]]
    )
    points = np.concatenate([np.minimum(ends[:1], returns[0]), returns, np.maximum(ends[1:], returns[-1])])

    def value(at_least: float, at_greatest: float) -> float:
        return statistic.value(StepCDF(points, np.concatenate([[at_least], masses, [at_greatest]])))

    plain = value(0, 0)
    return [value(share, 0) - plain, value(0, share) - plain]


def with_extra_unit(value: float, ends: Ends, moves: list[float], units: int, rate: ErrorRate) -> Ends:
    """Widens each side as the calibrated interval does, for the largest of `moves` that way."""

    def reach(margin: Floats, extra: float) -> Floats:
        squares = np.array([max(float(margin), 0) / rate.normal_errors]) ** 2
        influence = Influence(np.array([float(units)]), squares, np.zeros(1))
        return influence.reach(np.array([max(extra, 0)]), rate.per_side)

    with np.errstate(invalid="ignore"):
        return Ends(
            value - reach(value - ends.low, -min(moves)), value + reach(ends.high - value, max(moves))
        )
