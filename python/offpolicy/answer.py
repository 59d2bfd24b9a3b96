"""The last steps of every call for means: limits, verdicts, and a warning."""

from __future__ import annotations

import numpy as np

from .errors import InputError
from .inference.diagnostics import NO_OVERLAP
from .inference.error_rate import ErrorRate
from .inference.sample import Sample
from .inference.verdicts import estimate_table, warn_of
from .intervals import IntervalMethod
from .intervals.bootstrap import Bootstrap
from .results.table import EstimateTable


def answer(sample: Sample, method: IntervalMethod, rate: ErrorRate) -> EstimateTable:
    """Public functions call this directly, so that its warning points at their caller."""
    value = sample.estimates.value
    has_overlap = np.count_nonzero(sample.weights.numbers.effective)
    if sample.segments is None and not has_overlap and np.isnan(value).any():
        raise InputError(NO_OVERLAP)
    if sample.blends and isinstance(method, Bootstrap):
        raise InputError(
            "Auto has no bootstrap interval, since its shares would need to be found anew in each resample."
        )
    limits = method.limits(sample, np.ones(value.shape, bool), rate)
    growth = method.growth(sample, limits, rate) if sample.request.compares else None
    table = estimate_table(sample, limits, growth)
    if np.count_nonzero(table.reliable) < table.reliable.size:
        doubtful = np.argwhere(~table.reliable)
        warn_of(table.estimate(*doubtful[0].tolist()), others=len(doubtful) - 1, stacklevel=3)
    return table
