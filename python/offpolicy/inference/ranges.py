"""The range of returns, from what was declared or, failing that, from what was seen."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

from .._types import Range
from ..engine.expr import Expr
from ..log import Log, Reward
from ..reader import Reader
from ..storage import stored

NO_RANGE = (
    "needs to know the range of returns: pass reward_range or return_range to Log. "
    "With reward_range, episodes of uneven length also need horizon, or a discount below 1."
)
UNBOUNDED = (-math.inf, math.inf)


class Origin(IntEnum):
    """Where a range comes from, weakest first."""

    SEEN = 0
    #: Every reward seen is 0 or 1, but the column could hold others.
    ZEROS_AND_ONES = 1
    #: By the caller, or by a Boolean column.
    DECLARED = 2


@stored
class ReturnRange(NamedTuple):
    low: float
    high: float
    #: An `Origin`.
    origin: int

    def hull(self, other: ReturnRange) -> ReturnRange:
        """For two parts of a log."""
        is_same = (self.low, self.high) == (other.low, other.high)
        origin = min(self.origin, other.origin) if is_same else Origin.SEEN
        return ReturnRange(min(self.low, other.low), max(self.high, other.high), origin)


def _over_steps(log: Log, steps: float | None, step_range: Range) -> Range | None:
    if steps is None and log.discount == 1:
        return None
    length = log.discounted_length(steps or math.inf)
    low, high = step_range
    if log.structure.episode:  # An episode may also end after its first step.
        return min(low, low * length), max(high, high * length)
    return low * length, high * length


def declared_range(log: Log, reward: Reward, step_range: Range | None = None) -> Range | None:
    step_range = step_range or reward.step_range
    steps = log.structure.horizon if log.structure.episode else log.structure.steps or 1
    implied = None if step_range is None else _over_steps(log, steps, step_range)
    if implied is None or reward.return_range is None:
        return implied or reward.return_range
    return max(implied[0], reward.return_range[0]), min(implied[1], reward.return_range[1])


def off_zero_and_one(reward: Reward) -> Expr:
    return reward.values * (1 - reward.values)


def _is_boolean(log: Log, reward: Reward) -> bool:
    return str(log.source.glimpse(reward.field).dtype) in ("bool", "Boolean")


def return_range(reader: Reader, reward: Reward, seen: Range, off_seen: Range | None) -> ReturnRange:
    """`off_seen` is the range of `off_zero_and_one`. If it is not known yet, this may take a pass."""
    log = reader.log
    step_range = reward.step_range
    origin = Origin.DECLARED
    least, greatest = seen
    if step_range is None and reward.return_range is None and least >= 0:
        if off_seen is None:
            plan = reader.plan()
            extremes = plan.extremes(off_zero_and_one(reward))
            off_seen = reader.summarize(plan.program()).range(extremes)
        if off_seen == (0, 0):
            step_range = (0.0, 1.0)
            origin = Origin.DECLARED if _is_boolean(log, reward) else Origin.ZEROS_AND_ONES
    if (known := declared_range(log, reward, step_range)) is not None:
        return ReturnRange(*known, origin)
    if least < greatest:
        return ReturnRange(least, greatest, Origin.SEEN)
    guess = None if step_range is None else _over_steps(log, reader.longest, step_range)
    return ReturnRange(*(guess or UNBOUNDED), Origin.SEEN)
