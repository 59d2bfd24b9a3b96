"""What an interval method returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..results.notes import Note


class Limits(NamedTuple):
    """Its arrays are (segments, quantities)."""

    low: Floats
    high: Floats
    #: Each interval's label.
    method: Array
    caveats: Sequence[Note] = ()
    #: What makes an estimate unreliable, as the method found it.
    reasons: Sequence[Note] = ()
    #: Whether an interval holds whatever the mass that the log lacks would earn.
    allows_for_missing_mass: Flags | bool = False
    #: The noise that the interval reflects, where that is more than the estimator's own standard error.
    standard_error: Floats | float = np.nan

    @classmethod
    def labelled(cls, low: Floats, high: Floats, method: str | None, caveats: Sequence[Note] = ()) -> Limits:
        labels = np.empty(low.shape, object)
        labels.fill(method)
        return cls(low, high, labels, caveats)

    def where(self, flags: Flags, other: Limits) -> Limits:
        """These limits where the flag is set, and the other's elsewhere."""
        return Limits(
            np.where(flags, self.low, other.low),
            np.where(flags, self.high, other.high),
            np.where(flags, self.method, other.method),
            _either(flags, self.caveats, other.caveats),
            _either(flags, self.reasons, other.reasons),
            np.where(flags, self.allows_for_missing_mass, other.allows_for_missing_mass),
            np.where(flags, self.standard_error, other.standard_error),
        )


def _either(flags: Flags, first: Sequence[Note], second: Sequence[Note]) -> list[Note]:
    return [*(note.where(flags) for note in first), *(note.where(~flags) for note in second)]
