"""The range of returns, from what was declared or, failing that, from what was seen."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._types import Range
from ..log import Log, Reward
from ..reader import Reader

NO_RANGE = (
    "needs to know the range of returns: pass reward_range or return_range to Log. "
    "With reward_range, episodes of uneven length also need horizon, or a discount below 1."
)


class ReturnRange(NamedTuple):
    low: float
    high: float
    #: Whether it is known in advance. If not, what rests on it is approximate.
    is_firm: bool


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
    log, step_range = reader.log, reward.step_range
    if step_range is None and reward.return_range is None and seen[0] >= 0:
        plan = reader.plan()
        watch = plan.watch(abs(reward.values * (1 - reward.values)))
        step_range = None if reader.summarize(plan).extremes[:, watch, 1].any() else (0.0, 1.0)
    if (known := declared_range(log, reward, step_range)) is not None:
        return ReturnRange(*known, is_firm=True)
    if seen[0] < seen[1]:
        return ReturnRange(*seen, is_firm=False)
    guess = None if step_range is None else _over_steps(log, reader.longest, step_range)
    return ReturnRange(*(guess or (-math.inf, math.inf)), is_firm=False)
