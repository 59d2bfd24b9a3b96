"""Returns that are too many for memory. Bins are kept, and narrowed where a question falls."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._cached import cached_property
from ..._types import Array, Floats
from ...errors import within_limit
from ...intervals.bootstrap import UNKNOWN_INFLUENCE
from ...sources.source import Merge
from ..cdf import StepCDF
from ..episodes import BinnedEpisodes, Episodes
from ..sparse import histogram_of
from ..statistics import Builtin, Entropy, ProbabilityBelow, Statistic
from ..weighted import WeightedEpisodes
from .base import Bootstrapped, bin_edges, replicate_values
from .binned import binned_value, filled_bins
from .sorted import Sorted

#: Bins with up to this many rows in all are read out exactly; fuller ones are split first.
_EXACT_ROWS = 1 << 22
_MOST_ATOMS = 1 << 25
_MOST_REPLICATE_CELLS = 1 << 26


def sampled_edges(weighted: WeightedEpisodes) -> Floats:
    if weighted.support is not None:
        return weighted.support
    if (returns := weighted.spread_returns) is None:
        stride = weighted.stride(weighted.diagnostics.rows)
        returns = np.concatenate(
            weighted.reduce(lambda episodes, _: [episodes.returns[::stride].copy()], operator.add)
        )
    return bin_edges(np.sort(returns), weighted.count, weighted.seen)


def read_histogram(
    weighted: WeightedEpisodes, edges: Floats, exponent: float | None = None
) -> _core.Histogram:
    cap = None if weighted.is_pooled else weighted.cap
    if weighted.sparse is not None:
        return weighted.sparse.histogram(edges, cap)
    add: Merge[_core.Histogram] = operator.add
    return weighted.reduce(lambda episodes, _: histogram_of(episodes, edges, cap), add, exponent)


def _atoms(episodes: Episodes) -> Episodes:
    """The distinct returns that have weight, in order."""
    if not len(episodes.returns):
        return episodes
    return Episodes(*StepCDF(*_core.sort_pairs(episodes.returns, episodes.masses), 1.0).pmf())


def _merge_atoms(first: Episodes, second: Episodes) -> Episodes:
    merged = _atoms(Episodes.joined([first, second]))
    within_limit(
        "The number of distinct returns",
        len(merged.returns),
        _MOST_ATOMS,
        "Ask for quantiles or bounds instead.",
    )
    return merged


def _levels(statistics: Sequence[Statistic]) -> list[float]:
    return [level for statistic in statistics if isinstance(statistic, Builtin) for level in statistic.levels]


class _Drawn(NamedTuple):
    #: (resamples, bins).
    masses: Floats
    histogram: _core.Histogram

    def plus(self, other: _Drawn) -> _Drawn:
        return _Drawn(self.masses + other.masses, self.histogram + other.histogram)


class Streamed:
    """`total` is the mass that counts as 1; by default, all that there is."""

    def __init__(self, weighted: WeightedEpisodes, total: float | None) -> None:
        self._weighted = weighted
        self._total = total
        self._edges = sampled_edges(weighted)
        self._histogram = read_histogram(weighted, self._edges)
        #: The histogram's bins, with those that a question fell in split further.
        self._bins = filled_bins(self._histogram)

    @property
    def steps(self) -> StepCDF:
        return StepCDF(self._bins["mean"], self._bins["mass"], self._total)

    def values(self, statistics: Sequence[Statistic]) -> list[float]:
        self._narrow_for(statistics)
        return [self._value(statistic) for statistic in statistics]

    def _value(self, statistic: Statistic) -> float:
        if isinstance(statistic, ProbabilityBelow):
            return float(self.probabilities(np.nextafter([statistic.threshold], -np.inf))[0])
        if statistic == Entropy() or not isinstance(statistic, Builtin):
            return statistic.value(self.exact())
        return binned_value(statistic, self._bins, self._total)

    def quantiles(self, levels: Floats) -> Floats:
        self._narrow(levels)
        return self.steps.core.quantiles(levels)

    def probabilities(self, points: Floats) -> Floats:
        cuts, places = np.unique(points, return_inverse=True)
        edges = np.nextafter(cuts, np.inf)

        def masses_between(episodes: Episodes) -> Array:
            return np.bincount(_core.bins_of(edges, episodes.returns), episodes.masses, len(cuts) + 1)

        masses = self._weighted.reduce_masses(masses_between, operator.add)
        return np.asarray(np.cumsum(masses)[places] / self.steps.core.total, np.float64)

    def exact(self) -> StepCDF:
        return self.steps if np.array_equal(self._bins["least"], self._bins["greatest"]) else self._all_atoms

    @cached_property
    def _all_atoms(self) -> StepCDF:
        atoms = self._weighted.reduce_masses(_atoms, _merge_atoms)
        return StepCDF(atoms.returns, atoms.masses, self._total)

    def evidence(self) -> _core.Evidence:
        weighted = self._weighted
        if weighted.is_pooled:
            return Sorted(weighted).evidence()
        histogram = (
            read_histogram(weighted, self._edges, exponent=0.0) if weighted.exponent else self._histogram
        )
        return _core.Evidence.binned(histogram)

    def _narrow_for(self, statistics: Sequence[Statistic]) -> None:
        levels = _levels(statistics)
        # Unnormalised, an upper tail is counted from the top.
        excess = 0.0 if self._total is None else self._bins["mass"].sum() / self._total - 1
        self._narrow(np.clip(levels + [level + excess for level in levels], 0, None))

    def _narrow(self, levels: Floats) -> None:
        """Reads the log again until each level falls in a bin with one return."""
        while True:
            bins = self._bins
            places = np.unique(np.searchsorted(bins["mean"], self.steps.core.quantiles(levels)))
            places = places[bins["least"][places] < bins["greatest"][places]]
            if not len(places):
                return
            finer = np.concatenate([np.delete(bins, places), self._split(bins[places])])
            self._bins = finer[np.argsort(finer["least"])]

    def _split(self, bins: Array) -> Array:
        ends = np.column_stack([bins["least"], np.nextafter(bins["greatest"], np.inf)]).ravel()

        def inside(episodes: Episodes) -> Episodes:
            near = np.flatnonzero((episodes.returns >= ends[0]) & (episodes.returns < ends[-1]))
            # Past an odd number of ends, a return is in a bin and not between two.
            near = near[_core.bins_of(ends, episodes.returns[near]) % 2 == 1]
            return Episodes(episodes.returns[near], episodes.masses[near])

        if bins["rows"].sum() > _EXACT_ROWS:
            edges = np.unique(np.linspace(bins["least"], bins["greatest"], 65))

            def histogram(episodes: Episodes) -> _core.Histogram:
                chosen = inside(episodes)
                return _core.Histogram.of(chosen.returns, chosen.masses, edges)

            return filled_bins(self._weighted.reduce_masses(histogram, operator.add))
        atoms = _atoms(
            Episodes.joined(self._weighted.reduce_masses(lambda episodes: [inside(episodes)], operator.add))
        )
        exact = np.zeros(len(atoms.returns), bins.dtype)
        exact["least"] = exact["greatest"] = exact["mean"] = atoms.returns
        exact["mass"] = atoms.masses
        exact["rows"] = 1
        return exact

    def concentration(self, statistic: Builtin) -> float:
        """Takes the rows of a bin to share its influence evenly."""
        bins = filled_bins(self._histogram)
        each = StepCDF(bins["mean"], bins["mass"]).core.influence(statistic.core) / bins["rows"]
        squares = bins["rows"] @ each**2
        return float(bins["rows"] @ each**4 / squares**2) if squares else 0.0

    def bootstrap(self, statistics: Sequence[Statistic], count: int, seed: int) -> list[Bootstrapped]:
        """Resamples on bins that are fine around each quantile, and centres on the exact value."""
        if self._total is None:
            exact = self.values(statistics)
        else:
            self._narrow_for(statistics)
            exact = [binned_value(statistic, self._bins) for statistic in statistics]
        edges = self._resampling_edges(statistics)
        within_limit(
            "Resamples × bins", count * len(edges), _MOST_REPLICATE_CELLS, "Ask for fewer resamples."
        )

        def resample(episodes: Episodes, part: int) -> _Drawn:
            places = _core.bins_of(edges, episodes.returns)
            binned = BinnedEpisodes(places, len(edges) + 1, episodes.masses, episodes.membership)
            part_seed = int(np.random.default_rng([seed, part]).integers(2**63))
            masses = _core.bin_masses(binned, 0, count, part_seed, _core.Size.poisson())
            return _Drawn(masses, _core.Histogram.of(episodes.returns, episodes.masses, edges))

        drawn = self._weighted.reduce(resample, _Drawn.plus)
        bins = filled_bins(drawn.histogram)
        replicates = replicate_values(
            statistics, bins["mean"], drawn.masses[:, drawn.histogram.bins["rows"] > 0]
        )
        on_bins = StepCDF(bins["mean"], bins["mass"])
        return [
            Bootstrapped(value, resampled + (value - statistic.value(on_bins)), UNKNOWN_INFLUENCE)
            for statistic, value, resampled in zip(statistics, exact, replicates, strict=True)
        ]

    def _resampling_edges(self, statistics: Sequence[Statistic]) -> Floats:
        bins = filled_bins(self._histogram)
        coarse = np.append(
            bins["least"][:: math.ceil(len(bins) / 2048)], np.linspace(*self._weighted.seen, 513)
        )
        # A resampled quantile stays within six standard errors of its level.
        spread = np.linspace(-6, 6, 129) * 0.5 / math.sqrt(self._weighted.diagnostics.effective_sample_size)
        levels = np.ravel([level + spread for level in _levels(statistics)])
        ends = np.column_stack([bins["least"], bins["greatest"]]).ravel()
        levels_at_ends = np.repeat(np.cumsum(np.append(0, bins["mass"])) / bins["mass"].sum(), 2)[1:-1]
        return np.union1d(coarse, np.interp(levels, levels_at_ends, ends))
