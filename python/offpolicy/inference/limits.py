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
            [*(note.where(flags) for note in self.caveats), *(note.where(~flags) for note in other.caveats)],
        )
