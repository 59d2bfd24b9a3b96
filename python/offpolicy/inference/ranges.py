"""The range of returns, from what was declared or, failing that, from what was seen."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

from .._types import Range
from ..log import Log, Reward
from ..reader import Reader
from ..storage import stored

NO_RANGE = (
    "needs to know the range of returns: pass reward_range or return_range to Log. "
    "With reward_range, episodes of uneven length also need horizon, or a discount below 1."
)


class Origin(IntEnum):
    """Where a range comes from, weakest first."""

    SEEN = 0
    #: Every reward seen is 0 or 1.
    ZEROS_AND_ONES = 1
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
    steps = steps or math.inf
    length = steps if log.discount == 1 else (1 - log.discount**steps) / (1 - log.discount)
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


def return_range(reader: Reader, reward: Reward, seen: Range) -> ReturnRange:
    """May take a pass, to see whether every reward is 0 or 1."""
    log = reader.log
    step_range = reward.step_range
    origin = Origin.DECLARED
    least, greatest = seen
    if step_range is None and reward.return_range is None and least >= 0:
        plan = reader.plan()
        extremes = plan.extremes(reward.values * (1 - reward.values))
        if reader.summarize(plan.program()).range(extremes) == (0, 0):
            step_range = (0.0, 1.0)
            origin = Origin.ZEROS_AND_ONES
    if (known := declared_range(log, reward, step_range)) is not None:
        return ReturnRange(*known, origin)
    if least < greatest:
        return ReturnRange(least, greatest, Origin.SEEN)
    guess = None if step_range is None else _over_steps(log, reader.longest, step_range)
    return ReturnRange(*(guess or (-math.inf, math.inf)), Origin.SEEN)
