"""What makes an interval wide, and what would help."""

from __future__ import annotations

import numpy as np

from ..._types import Flags
from ...inference.error_rate import ErrorRate
from ...results.notes import Note, note
from .interval import Calibrated
from .room import seen_room

#: An interval that reaches this many times farther than the normal one is explained.
WIDE = 1.5
#: A declared end is loose if it is this many times farther than any return seen.
LOOSE = 3
#: A weight is heavy if it is this many times the mean.
HEAVY = 10

MISSING_MASS = (
    "The interval is wide because {missing:.2%} of the target's mass is missing from the log, and could earn "
    "anything in the range: log those actions, or leave them out of the target."
)
BIAS = (
    "The interval is wide because it allows for the bias from {bias}, which only the weights can measure: "
    "more rows, or a logger nearer to the target, would narrow it."
)
UNNORMALISED = (
    "The interval is wide because the weights do not average exactly 1, and it spans the estimate that "
    "corrects for that too: SNIPW or SNDR is sharper."
)
LOOSE_RANGE = (
    "The interval is wide because the declared range reaches far beyond the logged returns, and one such "
    "return would move the estimate: tighten reward_range or return_range if you can, or log more rows."
)
HEAVY_WEIGHT = (
    "The interval is wide because a few rows have heavy weights, and one more like them would move the "
    "estimate: a logger nearer to the target would narrow it."
)
FEW_EVENTS = (
    "The interval is wide because it rests on few events, and one more would move the estimate: "
    "more rows would narrow it."
)


def why_wide(interval: Calibrated, quantity: int, rate: ErrorRate) -> list[Note]:
    """At most one note in each segment, as a column."""
    bias = interval.sample.request.quantities[quantity].bias
    value = interval.sample.estimates.value[:, quantity]
    standard_error = interval.sample.estimates.standard_error[:, quantity]
    low, high = interval.ends
    width = high - low
    usual_reach = WIDE * rate.normal_errors * standard_error
    unexplained = np.maximum(value - low, high - value) > usual_reach
    if not np.count_nonzero(unexplained):
        return []
    notes: list[Note] = []

    def explain(template: str, is_cause: Flags, **values: object) -> None:
        notes.extend(note(template, (unexplained & is_cause)[:, None], **values))
        unexplained[is_cause] = False

    widening = interval.for_missing_mass.below + interval.for_missing_mass.above
    explain(MISSING_MASS, WIDE * (width - widening) < width, missing=np.max(interval.missing, 0)[:, None])
    own_low, own_high = interval.around_forms[0]
    is_usual_alone = np.maximum(value - own_low, own_high - value) <= usual_reach
    if bias is not None:
        explain(BIAS, is_usual_alone | (width > WIDE * (own_high - own_low)), bias=bias)
    elif len(interval.around_forms) > 1:
        explain(UNNORMALISED, is_usual_alone)
    room = interval.rooms[0]
    seen = seen_room(interval.sample, interval.calibration.parts[0].returns)
    farthest = np.maximum(seen.below, seen.above)
    explain(LOOSE_RANGE, (farthest > 0) & (np.maximum(room.below, room.above) > LOOSE * farthest))
    explain(HEAVY_WEIGHT, interval.typical_share * interval.sample.moments.rows > HEAVY)
    explain(FEW_EVENTS, np.ones_like(unexplained))
    return notes
