"""Weighted returns, in the forms that the core takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Codes, Floats


class Membership(NamedTuple):
    #: Each episode's unit.
    units: Codes
    count: int  # type: ignore[assignment]


class BinnedEpisodes(NamedTuple):
    bins: Codes
    bin_count: int
    masses: Floats
    membership: Membership | None


class Episodes(NamedTuple):
    returns: Floats
    #: Importance weight times sample weight, in units of 2**exponent.
    masses: Floats
    #: Where units pool episodes or have sample weights: each episode's unit, and each unit's size.
    members: Codes | None = None
    sizes: Floats | None = None
    times: Floats | None = None

    @property
    def membership(self) -> Membership | None:
        return (
            None if self.members is None or self.sizes is None else Membership(self.members, len(self.sizes))
        )

    def by_return(self) -> Episodes:
        """Sorted, without their times."""
        returns, masses = _core.sort_pairs(self.returns, self.masses)
        if self.members is None:
            return Episodes(returns, masses)
        # Sorting again costs less than following an order through memory.
        _, members = _core.sort_pairs(self.returns, self.members.astype(np.float64))
        return Episodes(returns, masses, members.astype(np.uint32), self.sizes)

    @classmethod
    def joined(cls, parts: Sequence[Episodes]) -> Episodes:
        if len(parts) == 1:
            return parts[0]
        units_before = 0
        renumbered = []
        for part in parts:
            renumbered.append(
                part if part.members is None else part._replace(members=part.members + units_before)
            )
            units_before += 0 if part.sizes is None else len(part.sizes)
        columns = zip(*renumbered, strict=True)
        return cls._make(None if pieces[0] is None else np.concatenate(pieces) for pieces in columns)
