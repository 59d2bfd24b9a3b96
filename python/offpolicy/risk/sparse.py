"""Returns that are mostly 0, as clicks and sales are. Equal rows are counted, and only the others kept."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Floats
from .episodes import Episodes

#: The most returns other than 0 that are held in memory, at 16 bytes each.
MOST_KEPT = 1 << 23
#: A batch with a greater share of them shows that the log is not sparse.
_GREATEST_SHARE = 0.25
_NO_EDGES = np.zeros(0)


class Sparse(NamedTuple):
    #: One bin, for the episodes whose return is 0.
    zeros: _core.Histogram
    others: list[Episodes]
    kept: int

    @classmethod
    def of(cls, episodes: Episodes, cap: float | None) -> Sparse | None:
        is_zero = episodes.returns == 0
        kept = len(is_zero) - int(np.count_nonzero(is_zero))
        if kept > min(MOST_KEPT, _GREATEST_SHARE * len(is_zero) + 16):
            return None
        others = np.flatnonzero(~is_zero)
        zeros = _core.Histogram.of_zeros(episodes.returns, episodes.masses, cap)
        return cls(zeros, [Episodes(episodes.returns[others], episodes.masses[others])], kept)

    @staticmethod
    def joined(first: Sparse | None, second: Sparse | None) -> Sparse | None:
        if first is None or second is None or first.kept + second.kept > MOST_KEPT:
            return None
        return Sparse(first.zeros + second.zeros, first.others + second.others, first.kept + second.kept)

    def histogram(self, edges: Floats, cap: float | None) -> _core.Histogram:
        """The same as of all the episodes. `cap` is the one that the zeros were counted under."""
        place = _core.bins_of(edges, np.zeros(1)).item()
        bins = _core.Histogram.of(_NO_EDGES, _NO_EDGES, edges).bins
        bins[place] = self.zeros.bins[0]
        cells = self.zeros.cells
        cells["bin"] = place
        others = Episodes.joined(self.others)
        return _core.Histogram(bins, cells) + _core.Histogram.of(others.returns, others.masses, edges, cap)

    def pooled(self) -> Episodes:
        """With one episode that has the mass of all the zeros."""
        return Episodes.joined([Episodes(np.zeros(1), self.zeros.bins["mass"]), *self.others])


def histogram_of(episodes: Episodes, edges: Floats, cap: float | None) -> _core.Histogram:
    """Of one batch. Zeros need no search among the edges."""
    if (sparse := Sparse.of(episodes, cap)) is not None:
        return sparse.histogram(edges, cap)
    return _core.Histogram.of(episodes.returns, episodes.masses, edges, cap)
