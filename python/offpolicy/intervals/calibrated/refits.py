"""The interval of an estimate that rests on a model of the environment, from the model's refits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._types import Floats
from ...estimators.fit import ModelError
from ...inference.arithmetic import Ends
from ...inference.error_rate import ErrorRate
from ...inference.sample import Sample
from .recipe import Calibration
from .room import known_range


class Refitted(NamedTuple):
    ends: Ends
    standard_error: Floats


def refitted(
    sample: Sample, calibration: Calibration, errors: list[ModelError | None], rate: ErrorRate
) -> Refitted:
    """value ± t·(the refits' deviation), widened by what the log never shows."""
    combination = calibration.combination
    estimates = sample.moments.estimates([part.value for part in calibration.parts])
    values = list(estimates.value.T)
    refits = combination.of(
        [
            value[:, None] if error is None else error.refits
            for value, error in zip(values, errors, strict=True)
        ]
    )
    variance = refits.var(1, ddof=1)
    below = above = np.zeros_like(variance)
    for error, slope, standard_error in zip(
        errors, combination.slopes(values), estimates.standard_error.T, strict=True
    ):
        if error is None:
            # The logged mean is not refitted. Leaving out that it moves with the model errs on the wide side.
            variance = variance + (slope * standard_error) ** 2
        else:
            below = below + abs(slope) * np.where(slope < 0, error.above, error.below)
            above = above + abs(slope) * np.where(slope < 0, error.below, error.above)
    degrees = np.minimum(sample.moments.units, refits.shape[1]) - 1
    margin = np.sqrt(variance) * _core.skewed_quantiles(rate.per_side, degrees, np.zeros_like(degrees))
    value = combination.of(values)
    margin = np.where(np.isnan(margin), np.inf, margin)
    ends = Ends(value - margin - below, value + margin + above)
    if len(values) == 1:
        ends = ends.within(*known_range(sample, calibration.parts[0]))
    return Refitted(ends, np.sqrt(variance))
