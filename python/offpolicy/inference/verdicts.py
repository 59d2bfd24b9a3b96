"""Putting a sample's estimates together with their limits, and saying which can be relied on."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from .._types import Floats
from ..errors import ReliabilityWarning
from ..results import Estimate
from ..results.notes import Note, note, noted
from ..results.table import EstimateTable
from .arithmetic import Ends
from .limits import Limits
from .sample import Sample

ZERO_WIDTH = "The interval has no width, since the log shows no spread. That is no proof that there is none."


def estimate_table(sample: Sample, limits: Limits, growth: Floats | None) -> EstimateTable:
    quantities = sample.request.quantities
    value = sample.estimates.value
    is_declared = [
        sample.request.weightings[each.weightings[0]].declared_range is not None for each in quantities
    ]
    reasons = own_reasons(value, Ends(limits.low, limits.high), _possible_values(sample), is_declared)
    reliable = ~noted(reasons, value.shape)
    if sample.weights.reasons:
        has_good_weights = sample.weights.reliable
        for place, quantity in enumerate(quantities):
            reliable[:, place] &= has_good_weights[:, quantity.weightings].all(1)
    return EstimateTable(
        keys=[quantity.key for quantity in quantities],
        segments=sample.segments,
        value=value,
        low=limits.low,
        high=limits.high,
        standard_error=sample.estimates.standard_error,
        method=limits.method,
        reliable=reliable,
        reasons=reasons,
        caveats=list(limits.caveats),
        weights=sample.weights,
        weight_sets=[quantity.weightings for quantity in quantities],
        tuned=[quantity.tuned for quantity in quantities],
        growth=growth,
    )


def own_reasons(value: Floats, interval: Ends, possible: Ends, is_declared: list[bool]) -> list[Note]:
    """What makes an estimate unreliable, whatever its weights."""
    is_defined = np.isfinite(value)
    reasons = note("The estimate is undefined: it divides by 0, or its weights overflow.", ~is_defined)
    is_outside = (value < possible.low) | (value > possible.high)
    if np.count_nonzero(is_outside):
        with np.errstate(invalid="ignore"):
            is_beyond_rounding = abs(value - value.clip(*possible)) > 1e-9 * abs(value)
        reasons += note(
            "The estimate lies outside the range of {kind} returns, [{low:g}, {high:g}].",
            is_outside & is_beyond_rounding,
            kind=np.where(is_declared, "possible", "logged"),
            low=possible.low,
            high=possible.high,
        )
    return reasons + note(ZERO_WIDTH, interval.low == interval.high)


def _possible_values(sample: Sample) -> Ends:
    """For a value, the declared range of returns, or else the logged one."""
    request = sample.request
    weightings = [request.weightings[quantity.weightings[0]] for quantity in request.quantities]
    extremes = [weighting.return_extremes for weighting in weightings]
    low = sample.moments.least(extremes)
    high = sample.moments.greatest(extremes)
    for place, (quantity, weighting) in enumerate(zip(request.quantities, weightings, strict=True)):
        known = weighting.declared_range if quantity.is_value else (-np.inf, np.inf)
        if known is not None:
            low[:, place], high[:, place] = known
    return Ends(low, high)


@np.errstate(all="ignore")
def growth(value: Any, low: Any, high: Any) -> Floats:
    """The factor on the data at which an interval that narrows as its root would just reach 0."""
    return np.asarray((np.where(value > 0, value - low, high - value) / value) ** 2)


def warn_of(first: Estimate, others: int, stacklevel: int) -> None:
    """`stacklevel` counts from the caller."""
    message = f"{first.label} is unreliable."
    if others:
        verb = "is" if others == 1 else "are"
        message += f" So {verb} {others:,} more."
    warnings.warn(f"{message} {' '.join(first.reasons)}", ReliabilityWarning, stacklevel=stacklevel + 1)
