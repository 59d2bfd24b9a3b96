"""The Cressie–Read interval (Karampatziakis et al. 2020): asymptotic, and aware of unseen weights.

It spans the values of all masses near uniform, on the rows plus one unseen corner of (weight, reward).
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..errors import InputError
from ..inference.arithmetic import Ends
from ..inference.draft import Draft, Reweighted
from ..inference.error_rate import ErrorRate
from ..inference.limits import Limits
from ..inference.ranges import ReturnRange
from ..inference.sample import Sample
from .base import IntervalMethod


class CressieRead(IntervalMethod):
    def prepare(self, draft: Draft) -> dict[str, Any]:
        draft.looks_for_unlogged_actions = True
        return {}

    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        request = sample.request
        if not all(quantity.is_value for quantity in request.quantities):
            raise InputError("The Cressie–Read interval is for a policy's value, not for lifts or ratios.")
        log = sample.open_log("A summary does not keep the sums for the Cressie–Read interval.")
        if request.is_pooled:
            raise InputError(
                "The Cressie–Read interval needs independent episodes, with no clusters or sample weights."
            )
        by_weighting = [
            _ends(reweighted, weighting.cap or math.inf, span, rate)
            for reweighted, weighting, span in zip(
                log.reweighted, request.weightings, sample.ranges, strict=True
            )
        ]
        ends = [by_weighting[quantity.weightings[0]] for quantity in request.quantities]
        low = np.column_stack([each.low for each in ends])
        high = np.column_stack([each.high for each in ends])
        return Limits.labelled(low, high, "cressie-read")


class _Means(NamedTuple):
    """By segment: the means of the weight w, of z = w·(return scaled to [0, 1]), and of their products."""

    w: Floats
    z: Floats
    ww: Floats
    wz: Floats
    zz: Floats


class _Corner(NamedTuple):
    least_divergence: Floats
    value: Floats
    #: The square of the value's change, for each unit of further divergence.
    growth: Floats

    def reach(self, allowed: Floats, side: int) -> Floats:
        """The greatest `side`·value within the allowed divergence."""
        spare = np.maximum(allowed - self.least_divergence, 0)
        reach = side * self.value + np.sqrt(spare * np.maximum(self.growth, 0))
        return np.where(allowed >= self.least_divergence, reach, -np.inf)


def _corner(n: Floats, seen: _Means, weight: float, reward: float) -> _Corner:
    if weight > 1e100:
        shifted = seen.z - reward * seen.w
        square = seen.zz - 2 * reward * seen.wz + reward**2 * seen.ww
        return _Corner((n + 1) / n, shifted + reward, (square - shifted**2) * n / (n + 1) ** 2)
    unseen = (weight, weight * reward, weight**2, weight**2 * reward, (weight * reward) ** 2)
    mean = _Means(*((n * old + new) / (n + 1) for old, new in zip(seen, unseen, strict=True)))
    variance = mean.ww - mean.w**2
    covariance = mean.wz - mean.w * mean.z
    slope = np.where(variance > 0, covariance / variance, 0)
    if_constant = np.where(mean.w == 1, 0, np.inf)
    least = np.where(variance > 0, (n + 1) * (1 - mean.w) ** 2 / variance, if_constant)
    growth = (mean.zz - mean.z**2 - slope * covariance) / (n + 1)
    return _Corner(least, mean.z + slope * (1 - mean.w), growth)


@np.errstate(all="ignore")
def _ends(reweighted: Reweighted, cap: float, span: ReturnRange, rate: ErrorRate) -> Ends:
    from scipy.special import fdtri

    s, weighted = reweighted
    width = span.high - span.low
    if not math.isfinite(width):
        return Ends(np.full(s.reader.segment_count, span.low), np.full(s.reader.segment_count, span.high))
    w = weighted.weight
    z = w * (weighted.returns - span.low) / width
    n, *means = s.reader.measure([s.units, *map(s.mean, (w, z, w * w, w * z, z * z))]).value.T
    seen = _Means(*means)
    if_light = _corner(n, seen, cap, 0).least_divergence
    if_heavy = _corner(n, seen, 0, 0).least_divergence
    allowed = fdtri(1, n, rate.confidence) + np.where(seen.w < 1, if_light, if_heavy)

    def end(reward: float, side: int) -> Floats:
        reach = np.maximum(*(_corner(n, seen, weight, reward).reach(allowed, side) for weight in (0.0, cap)))
        return span.low + width * np.clip(side * reach, 0, 1)  # type: ignore[no-any-return]

    low = end(reward=0, side=-1)
    high = end(reward=1, side=1)
    # Sums that overflow leave the whole range.
    is_known = np.isfinite(sum(seen) + low + high)
    return Ends(np.where(is_known, low, span.low), np.where(is_known, high, span.high))
