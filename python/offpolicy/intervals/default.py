"""The default interval: normal where five rules allow it (docs/methods.md), and betting elsewhere."""

from __future__ import annotations

import numpy as np

from .._types import Flags, Floats
from ..inference.error_rate import ErrorRate
from ..inference.limits import Limits
from ..inference.sample import OpenLog, Sample
from .base import IntervalMethod
from .betting import Betting
from .bootstrap import power_sums
from .normal import Normal

#: No few units may carry the variance: Σψ⁴/(Σψ²)² must be below this.
MOST_CONCENTRATION = 0.02
#: Under a known cap W, the normal interval needs this many times W units.
UNITS_PER_CAP = 10
#: The heaviest rows must be enough to expect this many extreme returns among them.
EXTREMES_EXPECTED = 4
#: Among fewer heavy rows than this, one extreme return may not move a value by a standard error.
FEW_HEAVY_ROWS = 500


class Default(IntervalMethod):
    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        is_normal = _is_normal(sample)
        narrow = Normal().limits(sample, wanted & is_normal, rate)
        if is_normal.all():
            return narrow
        return narrow.where(is_normal, Betting().limits(sample, wanted & ~is_normal, rate))

    @np.errstate(all="ignore")
    def growth(self, sample: Sample, limits: Limits, rate: ErrorRate) -> Floats:
        """With more data, the normal interval takes over."""
        estimates = sample.estimates
        if_normal = (estimates.standard_error * rate.normal_errors / estimates.value) ** 2
        until_normal = np.maximum(estimates.concentration / MOST_CONCENTRATION, 2)
        return np.asarray(np.fmin(super().growth(sample, limits, rate), np.maximum(if_normal, until_normal)))


@np.errstate(all="ignore")
def _is_normal(sample: Sample) -> Flags:
    """The first pass only bounds each concentration. Further ones settle what it leaves open."""
    estimates = sample.estimates
    numbers = sample.weights.numbers
    units = numbers.units[:, None]
    has_spread = (estimates.standard_error > 0) & np.isfinite(estimates.value + estimates.standard_error)
    is_possible = has_spread & (units > 1 / MOST_CONCENTRATION)

    error = sample.moments.standard_error([each.mean_return for each in sample.request.weightings])
    variance = error**2 * (units - 1) / units * numbers.effective
    is_allowed = _weights_allow(sample, numbers.largest_share**2 * numbers.effective, variance)
    could_be_allowed = _weights_allow(sample, np.zeros_like(variance), np.ones_like(variance))
    if sample.log is not None and (is_possible & ~is_allowed & could_be_allowed).any():
        concentration, plain_variance = _weight_spread(sample, sample.log)
        is_allowed |= _weights_allow(sample, concentration, np.fmax(plain_variance, variance))

    is_spread = estimates.concentration < MOST_CONCENTRATION
    is_open = is_possible & is_allowed & ~is_spread
    if sample.log is not None and is_open.any():
        places = np.flatnonzero(is_open.any(0))
        formulas = [sample.request.formulas[place] for place in places]
        sums = power_sums(sample.log, sample.moments, formulas, np.asarray(is_open.any(1)))
        is_spread[:, places] |= sums["fourths"] < MOST_CONCENTRATION * sums["squares"] ** 2
    return np.asarray(is_possible & is_allowed & is_spread)


def _weights_allow(sample: Sample, concentration: Floats, variance: Floats) -> Flags:
    """By quantity, from each weighting's Σw⁴/(Σw²)² and variance of returns."""
    weightings = sample.request.weightings
    numbers = sample.weights.numbers
    mean = sample.moments.mean([each.mean_return for each in weightings])
    extremes = [each.return_extremes for each in weightings]
    farthest = np.maximum(
        abs(sample.moments.least(extremes) - mean), abs(sample.moments.greatest(extremes) - mean)
    )
    extreme = concentration * farthest**2
    has_enough = numbers.units[:, None] >= UNITS_PER_CAP * np.array([each.cap or 0 for each in weightings])
    is_regular = sample.weights.is_centred & has_enough & (EXTREMES_EXPECTED * extreme <= variance)
    sway = np.where(concentration * FEW_HEAVY_ROWS > 1, np.sqrt(extreme / numbers.effective), 0)

    allowed = np.ones(sample.estimates.value.shape, bool)
    for place, quantity in enumerate(sample.request.quantities):
        if quantity.uses_weights:
            allowed[:, place] = is_regular[:, quantity.weightings].all(1)
        if quantity.uses_weights and quantity.is_value:
            allowed[:, place] &= sway[:, quantity.weightings[0]] <= sample.estimates.standard_error[:, place]
    return allowed


def _weight_spread(sample: Sample, log: OpenLog) -> tuple[Floats, Floats]:
    """A pass for each weighting's Σw⁴/(Σw²)², and its returns' plain variance."""
    plan = log.reader.plan()
    centres = sample.moments.mean([each.mean_return for each in sample.request.weightings])
    squares = []
    variances = []
    for (s, weighted), centre in zip(log.reweighted, centres.T, strict=True):
        gap = weighted.returns - s.per_segment(centre)
        squares.append(plan.term(s.mean(1.0, weighted.weight * weighted.weight)))
        variances.append(plan.term(s.mean(gap * gap)))
    moments = log.reader.summarize(plan.program())
    heavy_rows = moments.effective_units(squares)
    # Squares that underflow leave no concentration, which must not pass for a low one.
    return np.where(heavy_rows > 0, 1 / heavy_rows, 1), moments.mean(variances)
