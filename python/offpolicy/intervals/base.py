"""What an interval method is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..errors import whole_number
from ..inference.draft import Draft
from ..inference.error_rate import ErrorRate
from ..inference.limits import Limits
from ..inference.sample import Sample
from ..inference.verdicts import growth
from ..results.notes import Note, note

RESAMPLES = 2000
MOST_RESAMPLES = 10_000_000


class Options(NamedTuple):
    """What the caller can set besides the method and the confidence."""

    resamples: int = RESAMPLES

    @classmethod
    def checked(cls, resamples: int) -> Options:
        return cls(whole_number("resamples", resamples, 2, MOST_RESAMPLES))


@dataclass(frozen=True)
class IntervalMethod(ABC):
    options: Options = Options()  # noqa: RUF009  It is a tuple.

    def prepare(self, draft: Draft) -> dict[str, Any]:
        """Adds what it needs to the first pass. What it returns becomes `Sample.kept`."""
        return {}

    @abstractmethod
    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        """Intervals that each miss at this `rate`. Only the `wanted` (segments, quantities) are read."""

    def growth(self, sample: Sample, limits: Limits, rate: ErrorRate) -> Floats:
        """How many times the data would likely take each interval off 0, if the value is as estimated."""
        return growth(sample.estimates.value, limits.low, limits.high, rate)


class NoInterval(IntervalMethod):
    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        nothing = np.full(wanted.shape, np.nan)
        return Limits.labelled(nothing, nothing, None)


def bias_caveats(biases: list[str | None]) -> list[Note]:
    """For an interval that lies around the estimate. `biases` has each quantity's."""
    is_biased = [bias is not None for bias in biases]
    return note("The interval leaves out the bias from {bias}.", is_biased, bias=np.array(biases, object))
