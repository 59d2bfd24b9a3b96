"""How a quantity is put together from values of single rewards under single policies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..storage import stored


@stored
class Combination(NamedTuple):
    """Its parts are the target's numerator and denominator, then the baseline's, as far as there are any."""

    is_ratio: bool
    is_lift: bool
    is_relative: bool

    def sides(self, parts: Sequence[Any]) -> list[Any]:
        """The target's value, then any baseline's. Parts may be expressions or numbers."""
        if not self.is_ratio:
            return list(parts)
        return [top / bottom for top, bottom in zip(parts[::2], parts[1::2], strict=True)]

    def of(self, parts: Sequence[Any]) -> Any:
        if not self.is_lift:
            return self.sides(parts)[0]
        value, baseline = self.sides(parts)
        # Over the baseline's size, so that more is positive also for negative rewards.
        return (value - baseline) / abs(baseline) if self.is_relative else value - baseline

    def slopes(self, parts: Sequence[Any]) -> list[Any]:
        """The derivative in each part."""
        by_side: list[Any] = [1.0, -1.0] if self.is_lift else [1.0]
        if self.is_relative:
            value, baseline = self.sides(parts)
            by_side = [1 / abs(baseline), -value * np.sign(baseline) / baseline**2]
        if not self.is_ratio:
            return by_side
        slopes = []
        for slope, top, bottom in zip(by_side, parts[::2], parts[1::2], strict=True):
            slopes += [slope / bottom, -slope * top / bottom**2]
        return slopes
