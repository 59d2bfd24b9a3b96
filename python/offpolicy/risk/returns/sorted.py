"""Returns that are held in memory, in order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ... import _core
from ..._types import Floats
from ...intervals.bootstrap import UNKNOWN_INFLUENCE
from ..cdf import StepCDF
from ..episodes import BinnedEpisodes
from ..statistics import Builtin, Statistic
from ..weighted import WeightedEpisodes
from .base import Bootstrapped, bin_edges, replicate_values

_REPLICATE_CELLS = 1 << 24


class Sorted:
    """`total` is the mass that counts as 1; by default, all that there is."""

    def __init__(self, weighted: WeightedEpisodes, total: float | None = None) -> None:
        self._weighted = weighted
        self._episodes = weighted.collect().by_return()
        self._is_normalised = total is None
        self.steps = StepCDF(self._episodes.returns, self._episodes.masses, total)

    def values(self, statistics: Sequence[Statistic]) -> list[float]:
        return [statistic.value(self.steps) for statistic in statistics]

    def probabilities(self, points: Floats) -> Floats:
        return self.steps.core.probabilities(points)

    def quantiles(self, levels: Floats) -> Floats:
        return self.steps.core.quantiles(levels)

    def exact(self) -> StepCDF:
        return self.steps

    def evidence(self) -> _core.Evidence:
        weighted = self._weighted
        returns, masses, members, sizes, _ = self._episodes
        if weighted.exponent:
            masses = np.minimum(masses, 2.0**200) * 2.0 ** min(weighted.exponent, 256)
        edges = weighted.support
        if edges is None:
            edges = bin_edges(returns, len(returns), (returns[0], returns[-1]))
        if members is None or sizes is None:
            return _core.Evidence.binned(_core.Histogram.of_sorted(returns, masses, edges, weighted.cap))
        return _core.Evidence.pooled(returns, masses, members, sizes, weighted.largest_unit, edges)

    def concentration(self, statistic: Builtin) -> float:
        sums = self.steps.core.power_sums(self._episodes.membership, statistic.core)
        return float(sums["fourths"] / sums["squares"] ** 2) if sums["squares"] else 0.0

    def bootstrap(self, statistics: Sequence[Statistic], count: int, seed: int) -> list[Bootstrapped]:
        episodes = self._episodes
        steps = self.steps if self._is_normalised else StepCDF(episodes.returns, episodes.masses)
        bootstrapped: dict[Statistic, Bootstrapped] = {}
        if known := [statistic for statistic in statistics if isinstance(statistic, Builtin)]:
            drawn = steps.core.replicates(episodes.membership, [each.core for each in known], count, seed)
            for builtin, replicates in zip(known, drawn.T, strict=True):
                sums = steps.core.power_sums(episodes.membership, builtin.core)
                bootstrapped[builtin] = Bootstrapped(builtin.value(steps), replicates, sums)
        if others := [statistic for statistic in statistics if statistic not in known]:
            for other, replicates in zip(others, self._replicates_of(others, count, seed), strict=True):
                bootstrapped[other] = Bootstrapped(other.value(steps), replicates, UNKNOWN_INFLUENCE)
        return [bootstrapped[statistic] for statistic in statistics]

    def _replicates_of(self, statistics: Sequence[Statistic], count: int, seed: int) -> Floats:
        """For users' own statistics, each resample is a whole CDF."""
        episodes = self._episodes
        returns, places = np.unique(episodes.returns, return_inverse=True)
        atoms = BinnedEpisodes(places.astype(np.uint32), len(returns), episodes.masses, episodes.membership)
        at_once = max(_REPLICATE_CELLS // len(returns), 1)
        parts = []
        for first in range(0, count, at_once):
            masses = _core.bin_masses(atoms, first, min(at_once, count - first), seed, _core.Size.same())
            parts.append(replicate_values(statistics, returns, masses))
        return np.hstack(parts)
