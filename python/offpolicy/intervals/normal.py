"""The normal interval, by the delta method."""

from __future__ import annotations

import numpy as np

from .._types import Flags
from ..inference.error_rate import ErrorRate
from ..inference.limits import Limits
from ..inference.sample import Sample
from .base import IntervalMethod, bias_caveats


class Normal(IntervalMethod):
    """value ± z·(standard error)."""

    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        value = sample.estimates.value
        margin = rate.normal_errors * sample.estimates.standard_error
        # One unit, or an undefined value, shows nothing about the spread.
        is_known = np.isfinite(value) & np.isfinite(margin)
        centre = np.where(is_known, value, 0.0)
        margin = np.where(is_known, margin, np.inf)
        caveats = bias_caveats([quantity.bias for quantity in sample.request.quantities])
        return Limits.labelled(centre - margin, centre + margin, "normal", caveats)
