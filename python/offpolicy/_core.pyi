"""The Rust core. Arrays must be C-contiguous; results are flat."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._types import Codes, Flags, Floats, Offsets, Range

_Instruction: TypeAlias = tuple[str, int, int, int, float]
_Named: TypeAlias = tuple[str, float, float]
_Pair: TypeAlias = tuple[Floats, Floats]
_Membership: TypeAlias = tuple[Codes, int] | None

__all__ = [
    "VERSION",
    "Cdf",
    "Evidence",
    "Plan",
    "band_bounds",
    "bca",
    "bin_masses",
    "bins_of",
    "draw_counts",
    "drift_deviations",
    "equal_count_edges",
    "factorize",
    "fit_steps",
    "get_threads",
    "group_rows",
    "histogram",
    "key_point_band",
    "merge_histograms",
    "merge_sketches",
    "merge_steps",
    "normal_quantile",
    "set_threads",
    "sketch_bounds",
    "softmax",
    "sort_pairs",
]

VERSION: str

@final
class Plan:
    """`arrays` is (columns, matrices, *layout). Moments hold a line for each segment."""

    def __new__(
        cls,
        ops: Sequence[_Instruction],
        terms: Sequence[tuple[int, int | None]],
        sample_weight: int | None,
        pairs: Sequence[tuple[int, int]],
        watched: Sequence[int],
        tails: Sequence[int],
        kept: int,
        formulas: Sequence[tuple[list[int], list[int], list[_Instruction]]],
    ) -> Self: ...
    @property
    def lengths(self) -> list[int]:
        """Of a line's five parts: counts, terms, pairs, extremes and tails."""
    def summarize(self, arrays: Any) -> Floats: ...
    def merge(self, first: Floats, second: Floats) -> Floats: ...
    def estimates(self, lines: Floats) -> Floats: ...
    def values(self, arrays: Any, node: int, length: int, exponent: float) -> Floats: ...
    def power_sums(self, arrays: Any, whole: Floats, formulas: Sequence[int]) -> Floats: ...
    def resample(
        self,
        arrays: Any,
        own: Floats,
        terms: Sequence[int],
        seeds: Sequence[int],
        ids: NDArray[np.uint64],
        size: int | None,
    ) -> Floats:
        """`size` is a number of draws; 0 for as many as there are units; `None` for Poisson counts."""
    def merge_replicates(self, first: _Pair, second: _Pair, terms: Sequence[int]) -> Floats:
        """Each side is (moments, replicates)."""
    def replicate_values(self, formula: int, means: Floats, terms: Sequence[int], units: float) -> Floats: ...
    def sketch(self, arrays: Any, wanted: Flags) -> Floats: ...
    def step_sums(self, arrays: Any, value: int, weight: int, steps: int) -> Floats: ...

@final
class Cdf:
    def __new__(cls, values: Floats, masses: Floats, total: float | None = None) -> Self: ...
    def __getnewargs__(self) -> tuple[Floats, Floats, float]: ...
    @property
    def values(self) -> Floats: ...
    @property
    def masses(self) -> Floats: ...
    @property
    def cumulative(self) -> Floats: ...
    @property
    def total(self) -> float: ...
    def statistic(self, named: _Named) -> float: ...
    def probabilities(self, points: Floats) -> Floats: ...
    def quantiles(self, levels: Floats) -> Floats: ...
    def atoms(self) -> _Pair: ...
    def replicates(self, units: _Membership, named: Sequence[_Named], count: int, seed: int) -> Floats: ...
    def power_sums(self, units: _Membership, named: _Named) -> list[float]: ...

@final
class Evidence:
    @staticmethod
    def binned(histogram: _Pair) -> Evidence: ...
    @staticmethod
    def pooled(columns: Sequence[Floats], members: Codes, largest_size: float) -> Evidence:
        """`columns` holds the sorted returns, their masses, the units' sizes and the bins' edges."""
    def bounds(self, declared: Any, statistics: Sequence[_Named]) -> list[Range]: ...
    def band(self, declared: Any) -> tuple[_Pair, _Pair]: ...

def get_threads() -> int: ...
def set_threads(count: int) -> None: ...
def factorize(keys: NDArray[np.int64]) -> tuple[Codes, Offsets]: ...
def group_rows(
    codes: Codes, groups: int, steps: Floats | None = None
) -> tuple[Offsets | None, Offsets, Offsets]:
    """The rows' order (`None` if they are in order), the groups' offsets, and the rows that repeat a step."""

def draw_counts(units: int, size: int, seed: int, id: int) -> Codes: ...
def softmax(scores: Floats, temperature: float) -> Floats: ...
def merge_steps(first: Floats, second: Floats) -> Floats: ...
def fit_steps(sums: Floats, steps: int) -> Floats: ...
def sort_pairs(values: Floats, payloads: Floats) -> _Pair: ...
def bins_of(edges: Floats, values: Floats) -> Codes:
    """How many of the rising edges lie at or below each finite value."""

def equal_count_edges(sorted: Floats, parts: int) -> Floats: ...
def bin_masses(
    bins: Codes,
    weights: Floats,
    units: _Membership,
    bin_count: int,
    ids: tuple[int, int],
    seed: int,
    poisson: bool,
) -> Floats:
    """`ids` is the first replicate and the number of them."""

def bca(
    estimate: float, replicates: Floats, power_sums: Sequence[float], delta: float
) -> tuple[float, float, bool]: ...
def normal_quantile(probability: float) -> float: ...
def drift_deviations(
    episodes: tuple[Floats, Codes, Floats], design: Floats, coefficients: Floats, replicates: int, seed: int
) -> Floats: ...
def histogram(
    values: Floats, weights: Floats, edges: Floats, cap: float | None, is_sorted: bool
) -> _Pair: ...
def merge_histograms(first: _Pair, second: _Pair) -> _Pair: ...
def merge_sketches(entries: Floats) -> Floats: ...
def sketch_bounds(entries: Floats, deltas: Floats, largest_weight: float, anytime: bool) -> Floats: ...
def band_bounds(worst: Cdf, best: Cdf, named: _Named, support: Floats | None) -> Range: ...
def key_point_band(
    held_out: Sequence[Floats], kept: Sequence[Floats], range: Range, keys: int, delta: float, seed: int
) -> tuple[_Pair, _Pair]: ...
