"""What an interval method returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..results.notes import Note


class Noise(NamedTuple):
    """How an interval would narrow with more data. Its arrays are (segments, quantities)."""

    #: It may be more than the estimator's own, where the interval allows for a bias.
    standard_error: Floats
    #: The parts of the two sides that no more data would take away.
    lasting_below: Floats
    lasting_above: Floats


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
    #: If the method can tell what its width is made of.
    noise: Noise | None = None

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
        )


def _either(flags: Flags, first: Sequence[Note], second: Sequence[Note]) -> list[Note]:
    return [*(note.where(flags) for note in first), *(note.where(~flags) for note in second)]
