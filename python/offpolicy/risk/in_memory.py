"""A distribution whose episodes are held in memory, sorted by return."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._types import Floats
from .cdf import StepCDF
from .episodes import Episodes
from .statistics import Builtin, Statistic

#: The power sums of a statistic whose influence is unknown: no acceleration.
UNKNOWN_INFLUENCE = [1.0, 0.0, 0.0]
EQUAL_WIDTH_BINS = 512
_REPLICATE_CELLS = 1 << 24


def bin_edges(ordered: Floats, count: float, seen: Sequence[float], support: Floats | None) -> Floats:
    """Bins of equal count, finer for longer logs, cut further by bins of equal width."""
    if support is not None:
        return support
    parts = int(min(max(2 * math.sqrt(count), 1024), 8192, len(ordered)))
    return np.union1d(
        _core.equal_count_edges(ordered, parts), np.linspace(seen[0], seen[1], EQUAL_WIDTH_BINS + 1)
    )


class Sorted:
    def __init__(self, episodes: Episodes, total: float | None = None) -> None:
        self.episodes = Episodes(*_core.sort_pairs(episodes.returns, episodes.masses))
        if episodes.members is not None:
            # Sorting again costs less than following an order through memory.
            members = _core.sort_pairs(episodes.returns, episodes.members.astype(np.float64))[1]
            self.episodes = self.episodes._replace(members=members.astype(np.uint32), sizes=episodes.sizes)
        self.steps = StepCDF(*self.episodes[:2], total)
        self._is_normalised = total is None

    def statistic(self, statistic: Statistic) -> float:
        return statistic.value(self.steps)

    def probabilities(self, points: Floats) -> Floats:
        return self.steps.core.probabilities(points)

    def quantiles(self, levels: Floats) -> Floats:
        return self.steps.core.quantiles(levels)

    def exact(self) -> StepCDF:
        return self.steps

    def evidence(
        self, exponent: float, cap: float | None, largest_unit: float, support: Floats | None
    ) -> _core.Evidence:
        returns, masses, members, sizes, _ = self.episodes
        if exponent:
            masses = np.minimum(masses, 2.0**200) * 2.0 ** min(exponent, 256)
        edges = bin_edges(returns, len(returns), returns[[0, -1]].tolist(), support)
        if members is None or sizes is None:
            return _core.Evidence.binned(_core.histogram(returns, masses, edges, cap, True))
        return _core.Evidence.pooled([returns, masses, sizes, edges], members, largest_unit)

    def bootstrap(
        self, statistics: Sequence[Statistic], count: int, seed: int
    ) -> tuple[list[float], Floats, list[list[float]]]:
        """Each statistic's self-normalised value, its replicates and its influence's power sums."""
        steps = self.steps if self._is_normalised else StepCDF(*self.episodes[:2])
        units, replicates = self.episodes.membership, np.empty((len(statistics), count))
        known = {place: own.named for place, own in enumerate(statistics) if isinstance(own, Builtin)}
        if known:
            replicates[list(known)] = (
                steps.core.replicates(units, list(known.values()), count, seed).reshape(count, -1).T
            )
        if others := [place for place in range(len(statistics)) if place not in known]:
            returns, places = np.unique(self.episodes.returns, return_inverse=True)
            atoms, at_once = places.astype(np.uint32), max(_REPLICATE_CELLS // len(returns), 1)
            for first in range(0, count, at_once):
                ids = (first, min(at_once, count - first))
                masses = _core.bin_masses(atoms, self.episodes.masses, units, len(returns), ids, seed, False)
                replicates[others, first : first + ids[1]] = replicate_values(
                    [statistics[place] for place in others], returns, masses
                )
        sums = [
            steps.core.power_sums(units, known[place]) if place in known else UNKNOWN_INFLUENCE
            for place in range(len(statistics))
        ]
        return [own.value(steps) for own in statistics], replicates, sums


def replicate_values(statistics: Sequence[Statistic], returns: Floats, masses: Floats) -> Floats:
    """(statistics, replicates), from each replicate's masses on the same returns."""

    def one(own: Floats) -> list[float]:
        steps = StepCDF(returns, own)
        return [statistic.value(steps) if steps.core.total else math.nan for statistic in statistics]

    return np.array([one(own) for own in masses.reshape(-1, len(returns))]).T
