"""Dividing by a number that is near 0 because gains and losses cancel. There the delta method fails."""

from __future__ import annotations

import numpy as np

from ..._types import Flags
from ...engine.shape import Formula
from ...inference.arithmetic import Ends
from ...inference.error_rate import ErrorRate
from ...inference.sample import Sample
from .interval import Calibrated
from .recipe import Calibration, Component

#: A divisor is unsure if its interval reaches this share of its size.
UNSURE = 0.2


def _normal_ends(sample: Sample, formula: Formula, rate: ErrorRate) -> Ends:
    estimates = sample.moments.estimates([formula])
    margin = rate.normal_errors * estimates.standard_error.ravel()
    return Ends(estimates.value.ravel() - margin, estimates.value.ravel() + margin)


def _is_unsure(sample: Sample, divisor: Ends, parts: list[Component]) -> Flags:
    """Rare events of one sign also leave a divisor unsure, but the gamma interval allows for those."""
    extremes = [sample.request.weightings[part.weighting].return_extremes for part in parts]
    has_both_signs = ((sample.moments.least(extremes) < 0) & (sample.moments.greatest(extremes) > 0)).any(1)
    return np.asarray(
        has_both_signs & (divisor.high - divisor.low > UNSURE * abs(divisor.high + divisor.low))
    )


def with_unsure_baseline(
    sample: Sample, place: int, calibration: Calibration, ends: Ends, rate: ErrorRate
) -> Ends:
    """A relative lift's `ends`; where its baseline is unsure, the difference's interval over the
    baseline's."""
    lift = sample.request.quantities[place].lift
    if calibration.absolute is None or lift is None:
        return ends
    baseline = _normal_ends(sample, lift.baseline, rate)
    is_unsure = _is_unsure(sample, baseline, calibration.parts)
    if not is_unsure.any():
        return ends
    low, high = Calibrated(sample, calibration.absolute, rate).ends.over(baseline.size())
    return Ends(np.where(is_unsure, low, ends.low), np.where(is_unsure, high, ends.high))


def has_unsure_denominator(sample: Sample, calibration: Calibration, rate: ErrorRate) -> Flags:
    """By segment, for a ratio metric."""
    is_unsure = np.zeros(len(sample.moments.units), bool)
    for part in calibration.combination.denominators(calibration.parts):
        is_unsure |= _is_unsure(sample, _normal_ends(sample, part.value, rate), [part])
    return is_unsure
