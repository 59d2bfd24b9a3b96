"""A distribution that is too large for memory.

It keeps bins, and narrows in on those that a question falls in.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Floats
from ..errors import within_limit
from .cdf import StepCDF
from .episodes import Episodes, Weighted
from .in_memory import UNKNOWN_INFLUENCE, Sorted, bin_edges, replicate_values
from .statistics import Builtin, Entropy, Mean, ProbabilityBelow, Statistic, Variance

Histogram = tuple[Floats, Floats]
# The columns of a histogram's bins.
LEAST, GREATEST, ROWS, MASS, MEAN, SPREAD = range(6)
_SAMPLE = 1 << 16
#: Bins with up to this many rows in all are read out exactly; fuller ones are split first.
_EXACT_ROWS = 1 << 22
_MOST_ATOMS = 1 << 25
_MOST_REPLICATE_CELLS = 1 << 26


def filled_bins(histogram: Histogram) -> Floats:
    bins = histogram[0].reshape(-1, 6)
    return bins[bins[:, ROWS] > 0]


def merge_histograms(first: Histogram, second: Histogram) -> Histogram:
    return _core.merge_histograms(first, second)


def binned_variance(bins: Floats, steps: StepCDF) -> float:
    """The variance between the bins' means, and within the bins."""
    return float(steps.variance() + bins[:, SPREAD].sum() / steps.core.total)


def _atoms(returns: Floats, masses: Floats) -> tuple[Floats, Floats]:
    return StepCDF(*_core.sort_pairs(returns, masses), 1.0).pmf() if len(returns) else (returns, masses)


def _merge_atoms(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    merged = _atoms(np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]]))
    within_limit(
        "The number of distinct returns", len(merged[0]), _MOST_ATOMS, "Ask for quantiles or bounds instead."
    )
    return merged


def sampled_edges(weighted: Weighted) -> Floats:
    if weighted.support is not None:
        return weighted.support
    stride = max(weighted.diagnostics.rows // weighted.reader.longest // _SAMPLE, 1)
    sample = np.concatenate(weighted.reduce(lambda own, _: [own.returns[::stride].copy()], operator.add))
    return bin_edges(np.sort(sample), weighted.count, weighted.seen, None)


def read_histogram(weighted: Weighted, edges: Floats, exponent: float | None = None) -> Histogram:
    cap = None if weighted.is_pooled else weighted.weighting.cap
    return weighted.reduce(
        lambda own, _: _core.histogram(own.returns, own.masses, edges, cap, False), merge_histograms, exponent
    )


class Streamed:
    def __init__(self, weighted: Weighted, total: float | None) -> None:
        self.weighted, self._total = weighted, total
        self._edges = sampled_edges(weighted)
        self._histogram = read_histogram(weighted, self._edges)
        self._bins = filled_bins(self._histogram)

    @property
    def steps(self) -> StepCDF:
        """Each bin's mass at its mean."""
        return StepCDF(self._bins[:, MEAN], self._bins[:, MASS], self._total)

    def _narrow(self, levels: Floats) -> None:
        """Reads the log again until each level falls in a bin with one return."""
        while True:
            bins, steps = self._bins, self.steps
            places = np.unique(np.searchsorted(bins[:, MEAN], steps.core.quantiles(levels)))
            places = places[bins[places, LEAST] < bins[places, GREATEST]]
            if not len(places):
                return
            found = np.concatenate([np.delete(bins, places, axis=0), self._split(bins[places])])
            self._bins = found[np.argsort(found[:, LEAST])]

    def _split(self, bins: Floats) -> Floats:
        ends = np.column_stack([bins[:, LEAST], np.nextafter(bins[:, GREATEST], np.inf)]).ravel()

        def inside(own: Episodes) -> tuple[Floats, Floats]:
            near = np.flatnonzero((own.returns >= ends[0]) & (own.returns < ends[-1]))
            near = near[_core.bins_of(ends, own.returns[near]) & 1 == 1]
            return own.returns[near], own.masses[near]

        if bins[:, ROWS].sum() > _EXACT_ROWS:
            edges = np.unique(np.linspace(bins[:, LEAST], bins[:, GREATEST], 65))
            return filled_bins(
                self.weighted.reduce(
                    lambda own, _: _core.histogram(*inside(own), edges, None, False), merge_histograms
                )
            )
        parts = self.weighted.reduce(lambda own, _: [inside(own)], operator.add)
        returns, masses = _atoms(*map(np.concatenate, zip(*parts, strict=True)))
        return np.column_stack(
            [returns, returns, np.ones(len(returns)), masses, returns, np.zeros(len(returns))]
        )

    def prepare(self, statistics: Sequence[Statistic]) -> None:
        """Narrows in for all of them in one pass."""
        levels = [level for own in statistics if isinstance(own, Builtin) for level in own.levels]
        # Unnormalised, an upper tail is counted from the top.
        excess = 0.0 if self._total is None else self._bins[:, MASS].sum() / self._total - 1
        self._narrow(np.clip(levels + [level + excess for level in levels], 0, None))

    def statistic(self, statistic: Statistic) -> float:
        if isinstance(statistic, ProbabilityBelow):
            return float(self.probabilities(np.nextafter([statistic.threshold], -np.inf))[0])
        if statistic == Entropy() or not isinstance(statistic, Builtin):
            return statistic.value(self.exact())
        self.prepare([statistic])
        return (
            binned_variance(self._bins, self.steps)
            if statistic == Variance()
            else statistic.value(self.steps)
        )

    def quantiles(self, levels: Floats) -> Floats:
        self._narrow(levels)
        return self.steps.core.quantiles(levels)

    def probabilities(self, points: Floats) -> Floats:
        cuts, places = np.unique(points, return_inverse=True)
        edges = np.nextafter(cuts, np.inf)
        masses = self.weighted.reduce(
            lambda own, _: np.bincount(_core.bins_of(edges, own.returns), own.masses, len(cuts) + 1),
            operator.add,
        )
        return np.asarray(np.cumsum(masses)[places] / self.steps.core.total, np.float64)

    @cached_property
    def _exact(self) -> StepCDF:
        return StepCDF(
            *self.weighted.reduce(lambda own, _: _atoms(own.returns, own.masses), _merge_atoms), self._total
        )

    def exact(self) -> StepCDF:
        return self.steps if np.array_equal(self._bins[:, LEAST], self._bins[:, GREATEST]) else self._exact

    def evidence(
        self, exponent: float, cap: float | None, largest_unit: float, support: Floats | None
    ) -> _core.Evidence:
        if self.weighted.is_pooled:
            return Sorted(self.weighted.collect()).evidence(exponent, cap, largest_unit, support)
        return _core.Evidence.binned(
            read_histogram(self.weighted, self._edges, 0.0) if exponent else self._histogram
        )

    def bootstrap(
        self, statistics: Sequence[Statistic], count: int, seed: int
    ) -> tuple[list[float], Floats, list[list[float]]]:
        """Resamples on bins that are fine around each quantile, and centres on the exact value."""
        self.prepare(statistics)
        normalised = StepCDF(self._bins[:, MEAN], self._bins[:, MASS])
        spread = np.linspace(-6, 6, 129) * 0.5 / math.sqrt(self.weighted.diagnostics.effective_sample_size)
        levels = np.ravel(
            [level + spread for own in statistics if isinstance(own, Builtin) for level in own.levels]
        )
        bins = filled_bins(self._histogram)
        knots = np.repeat(np.cumsum(np.append(0, bins[:, MASS])) / bins[:, MASS].sum(), 2)[1:-1]
        edges = np.union1d(
            np.append(bins[:: -(-len(bins) // 2048), LEAST], np.linspace(*self.weighted.seen, 513)),
            np.interp(levels, knots, bins[:, :2].ravel()),
        )
        within_limit(
            "Resamples × bins", count * len(edges), _MOST_REPLICATE_CELLS, "Ask for fewer resamples."
        )

        def resample(own: Episodes, part: int) -> tuple[Floats, Histogram]:
            places = _core.bins_of(edges, own.returns)
            own_seed = int(np.random.default_rng([seed, part]).integers(2**63))
            masses = _core.bin_masses(
                places, own.masses, own.membership, len(edges) + 1, (0, count), own_seed, True
            )
            return masses, _core.histogram(own.returns, own.masses, edges, None, False)

        masses, histogram = self.weighted.reduce(
            resample, lambda a, b: (a[0] + b[0], merge_histograms(a[1], b[1]))
        )
        bins, is_filled = filled_bins(histogram), histogram[0].reshape(-1, 6)[:, ROWS] > 0
        replicates = replicate_values(statistics, bins[:, MEAN], masses.reshape(count, -1)[:, is_filled])
        exact = [
            binned_variance(self._bins, normalised) if own == Variance() else own.value(normalised)
            for own in statistics
        ]
        exact = [
            self.statistic(own) if self._total is None and own != Mean() else value
            for own, value in zip(statistics, exact, strict=True)
        ]
        shifts = np.array(exact)[:, None] - replicate_values(statistics, bins[:, MEAN], bins[:, MASS])
        return exact, replicates + shifts, [UNKNOWN_INFLUENCE] * len(statistics)
