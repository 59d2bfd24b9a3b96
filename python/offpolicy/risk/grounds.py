"""What is known in advance about a distribution, and what is asked of its bounds."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._types import Floats, Range
from ..inference.guarantee import Guarantee, caveats
from ..inference.ranges import Origin
from ..inference.sample import Sample
from ..results.notes import sentences
from ..storage import stored


@stored
class Setting(NamedTuple):
    """The core reads these by name: see `rust/core/src/bounds/mod.rs`."""

    range: Range
    cap: float | None
    full_support: bool
    support: Floats | None
    shift: float = 0.0
    anytime: bool = False
    delta: float = 0.05


@stored
class Grounds(NamedTuple):
    setting: Setting
    guarantee: Guarantee

    @classmethod
    def of(cls, sample: Sample, support: Floats | None = None) -> Grounds:
        """For a sample with one weighting. A range that was only seen is not used."""
        guarantee = sample.guarantee(0)
        low, high, origin = sample.ranges[0]
        if support is not None or origin == Origin.SEEN:
            low, high = (-math.inf, math.inf) if support is None else (support[0], support[-1])
            guarantee = guarantee._replace(range_origin=Origin.DECLARED)
        has_full_support = sample.weights.has_full_support.item()
        return cls(
            Setting((low, high), sample.request.weightings[0].cap, has_full_support, support), guarantee
        )

    def method(self, anytime: bool) -> str:
        return str(self.guarantee.labels(anytime).item())

    @property
    def caveats(self) -> tuple[str, ...]:
        return sentences(caveats([self.guarantee]), 0, 0)
