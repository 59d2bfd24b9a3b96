"""The Rust core. Arrays must be C-contiguous.

An argument of type `Any` is a Python object that Rust reads by its attributes' names; its docstring names
the class. A `_Table` is an array whose fields have the names of a Rust struct's.
"""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._types import Array, Codes, Flags, Floats, Offsets, Range

_Table: TypeAlias = Array
_Pair: TypeAlias = tuple[Floats, Floats]
_Arguments: TypeAlias = tuple[tuple[()], dict[str, Any]]

__all__ = [
    "HEAVY_CLUSTERS",
    "OUTLIER_RANKS",
    "VERSION",
    "BandEdges",
    "Bca",
    "Cdf",
    "ClusterSums",
    "Course",
    "Estimates",
    "Evidence",
    "Histogram",
    "Levers",
    "Moments",
    "Program",
    "Ranker",
    "Replicates",
    "Size",
    "Sketch",
    "Span",
    "Statistic",
    "StepSums",
    "band_bounds",
    "bin_masses",
    "bins_of",
    "count_action_values",
    "count_course",
    "count_refits",
    "count_returns",
    "draw_counts",
    "drift_deviations",
    "equal_count_edges",
    "factorize",
    "factorize_text",
    "get_threads",
    "group_rows",
    "key_point_band",
    "normal_quantile",
    "per_test",
    "recode",
    "repeat_indices",
    "resampled_sums",
    "set_threads",
    "skewed_quantiles",
    "softmax",
    "sort_pairs",
]

VERSION: str
OUTLIER_RANKS: int
HEAVY_CLUSTERS: int

@final
class Program:
    """`inputs` is an `engine.program.Inputs`, and a formula an `engine.shape.Formula`."""

    def __new__(cls, operations: Sequence[Any], terms: Sequence[Any], sample_weight: int | None) -> Self: ...
    def summarize(self, inputs: Any, shape: Any) -> Moments: ...
    def values(self, inputs: Any, node: int, length: int, exponent: float) -> Floats: ...
    def power_sums(
        self, inputs: Any, whole: Moments, formulas: Sequence[Any], segments: Flags | None
    ) -> _Table:
        """The `squares`, `cubes` and `fourths` of the influence values: (segments, formulas)."""
    def resample(
        self,
        inputs: Any,
        moments: Moments,
        terms: Sequence[int],
        seeds: Sequence[int],
        ids: NDArray[np.uint64],
        size: Size,
    ) -> Replicates:
        """`moments` are this batch's. There is a seed for each segment, and a resample for each id."""
    def deal(self, inputs: Any, terms: Sequence[int], seed: int, buckets: Floats) -> None:
        """Adds each unit's w and wx to a random one of the `buckets`: (segments, buckets, terms, 2)."""
    def sketch(self, inputs: Any, wanted: Flags) -> Sketch:
        """`wanted` is (segments, terms)."""
    def step_sums(self, inputs: Any, value: int, weight: int, steps: int) -> StepSums: ...

@final
class Moments:
    """The sums of a pass. Given a list of places, a method answers with (segments, places)."""

    def __new__(
        cls,
        shape: Any,
        counts: _Table,
        terms: _Table,
        pairs: _Table,
        extremes: _Table,
        tails: Floats,
        triples: _Table | None = None,
        outliers: _Table | None = None,
        levers: _Table | None = None,
        heaviest: _Table | None = None,
    ) -> Self: ...
    def parts(self) -> dict[str, Any]:
        """The keywords that would make it again. Each table has a line for each segment."""
    def __getnewargs_ex__(self) -> _Arguments: ...
    def __add__(self, other: Moments, /) -> Moments: ...
    def __radd__(self, other: Moments, /) -> Moments: ...
    @property
    def shape(self) -> Any:
        """An `engine.shape.Shape`."""
    @property
    def units(self) -> Floats: ...
    @property
    def rows(self) -> Floats: ...
    def estimates(self, formulas: Sequence[Any]) -> Estimates: ...
    def mean(self, terms: Sequence[int]) -> Floats: ...
    def standard_error(self, terms: Sequence[int]) -> Floats: ...
    def total_weight(self, terms: Sequence[int]) -> Floats: ...
    def weight_exponent(self, terms: Sequence[int]) -> Floats:
        """0, unless the total weight does not fit in a float; then, about its logarithm to base 2."""
    def effective_units(self, terms: Sequence[int]) -> Floats:
        """(Σw)²/Σw²."""
    def largest_share(self, terms: Sequence[int]) -> Floats: ...
    def heaviest_unit(self, terms: Sequence[int]) -> Floats: ...
    def least(self, extremes: Sequence[int]) -> Floats: ...
    def greatest(self, extremes: Sequence[int]) -> Floats: ...
    def range(self, extremes: int) -> Range:
        """Over all segments."""
    def outliers(self, place: int) -> Span:
        """(segments, ranks), the most extreme first. A rank that no value reached is infinite."""
    def typical_levers(self, lever: int) -> Levers: ...
    def heavy_residuals(self, list: int, formula: Any) -> Span:
        """By segment: among the heaviest clusters, the extremes of influence over lever."""
    def tail(self, tail: int) -> Floats:
        """(segments, ranks), falling."""
    def tail_index(self, tails: Sequence[int]) -> Floats:
        """Hill's estimate; NaN where the tail is too short."""

@final
class ClusterSums:
    """Each cluster's sum of each of these nodes."""

    def __new__(cls, nodes: Sequence[int]) -> Self: ...
    @property
    def bytes(self) -> int: ...
    @property
    def shards(self) -> int: ...
    def add(self, program: Program, inputs: Any, ids: NDArray[np.int64]) -> None:
        """Plain rows, each with its cluster's id."""
    def take(self, shard: int) -> tuple[Codes, list[Floats]]:
        """Empties a shard: its clusters' segments, and their sums for each node."""

@final
class Estimates:
    """Each is (segments, formulas)."""

    @property
    def value(self) -> Floats: ...
    @property
    def standard_error(self) -> Floats: ...
    @property
    def skew(self) -> Floats:
        """Σψ³/(Σψ²)^1.5, for the influence values ψ."""

@final
class Span:
    @property
    def least(self) -> Floats: ...
    @property
    def greatest(self) -> Floats: ...

@final
class Levers:
    """Σℓ³/Σℓ² of the levers' sizes, by segment."""

    @property
    def up(self) -> Floats: ...
    @property
    def down(self) -> Floats: ...
    @property
    def cluster(self) -> Floats: ...

@final
class Size:
    """How many units a resample draws."""

    @staticmethod
    def same() -> Size: ...
    @staticmethod
    def exactly(draws: int) -> Size: ...
    @staticmethod
    def poisson() -> Size:
        """Each unit a Poisson(1) number of times, so that parts of a log resample apart."""

@final
class Replicates:
    def __new__(cls, terms: Sequence[int], originals: _Table, replicates: _Table) -> Self: ...
    def parts(self) -> dict[str, Any]: ...
    def __getnewargs_ex__(self) -> _Arguments: ...
    def __add__(self, other: Replicates, /) -> Replicates: ...
    def __radd__(self, other: Replicates, /) -> Replicates: ...
    def values(self, formula: Any, segment: int, units: float) -> Floats:
        """The formula in each resample."""

@final
class Bca:
    def __new__(
        cls, estimate: float, replicates: Floats, squares: float, cubes: float, delta: float
    ) -> Self: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def is_corrected(self) -> bool: ...

@final
class Sketch:
    def __new__(cls, entries: _Table | None = None) -> Self: ...
    @property
    def entries(self) -> _Table:
        """A copy, with the fields `segment`, `term`, `value`, `weight` and `count`."""
    def parts(self) -> dict[str, Any]: ...
    def __getnewargs_ex__(self) -> _Arguments: ...
    def __add__(self, other: Sketch, /) -> Sketch: ...
    def __radd__(self, other: Sketch, /) -> Sketch: ...
    def lower_bounds(
        self, wanted: Flags, deltas: Sequence[float], largest_weight: float, anytime: bool
    ) -> Floats:
        """On each term's mean: (segments, terms), as is `wanted`. 0 where there is none."""

@final
class StepSums:
    def __new__(cls, sums: _Table, steps: int) -> Self: ...
    def __getnewargs__(self) -> tuple[_Table, int]: ...
    def __add__(self, other: StepSums, /) -> StepSums: ...
    def __radd__(self, other: StepSums, /) -> StepSums: ...
    def score_table(self) -> Floats:
        """The matrix that the operation `step_score` reads. Python only passes it on."""

@final
class Histogram:
    def __new__(cls, bins: _Table, cells: _Table) -> Self: ...
    @staticmethod
    def of(values: Floats, weights: Floats, edges: Floats, cap: float | None = None) -> Histogram: ...
    @staticmethod
    def of_zeros(values: Floats, weights: Floats, cap: float | None) -> Histogram:
        """One bin, of the rows whose value is 0."""
    @staticmethod
    def of_sorted(values: Floats, weights: Floats, edges: Floats, cap: float | None) -> Histogram: ...
    @property
    def bins(self) -> _Table:
        """With the fields `least`, `greatest`, `rows`, `mass`, `mean` and `spread`."""
    @property
    def cells(self) -> _Table:
        """For each `bin` and point of the grid of weights: its `weight`, `count` and `mean`."""
    def parts(self) -> dict[str, Any]: ...
    def __getnewargs_ex__(self) -> _Arguments: ...
    def __add__(self, other: Histogram, /) -> Histogram: ...
    def __radd__(self, other: Histogram, /) -> Histogram: ...

@final
class Statistic:
    @staticmethod
    def mean() -> Statistic: ...
    @staticmethod
    def variance() -> Statistic: ...
    @staticmethod
    def entropy() -> Statistic: ...
    @staticmethod
    def quantile(level: float) -> Statistic: ...
    @staticmethod
    def quantile_range(low: float, high: float) -> Statistic: ...
    @staticmethod
    def cvar(alpha: float, upper: bool) -> Statistic: ...

@final
class Cdf:
    """`membership` is a `risk.episodes.Membership`, or `None` where each value is a unit."""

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
    def statistic(self, statistic: Statistic) -> float: ...
    def probabilities(self, points: Floats) -> Floats: ...
    def quantiles(self, levels: Floats) -> Floats: ...
    def atoms(self) -> _Pair:
        """The distinct values that have mass, and their probabilities."""
    def replicates(self, membership: Any, statistics: Sequence[Statistic], count: int, seed: int) -> Floats:
        """(resamples, statistics)."""
    def influence(self, statistic: Statistic) -> Floats:
        """Of each row, in the order of the returns."""
    def power_sums(self, membership: Any, statistic: Statistic) -> Any:
        """One record of `squares`, `cubes` and `fourths`."""

@final
class BandEdges:
    @property
    def worst(self) -> Cdf: ...
    @property
    def best(self) -> Cdf: ...

@final
class Evidence:
    """`setting` is a `risk.grounds.Setting`."""

    @staticmethod
    def binned(histogram: Histogram) -> Evidence: ...
    @staticmethod
    def pooled(
        returns: Floats, masses: Floats, members: Codes, sizes: Floats, largest_size: float, edges: Floats
    ) -> Evidence:
        """For episodes in order of return, with each one's unit, and each unit's size."""
    def bounds(self, setting: Any, statistics: Sequence[Statistic]) -> list[Range]:
        """They share `setting.delta` equally."""
    def band(self, setting: Any) -> BandEdges: ...

_Reading: TypeAlias = tuple[Floats, dict[str, list[int]]]

@final
class Ranker:
    """`slates` is a `policies.slates.Slates`. Beside the values come the rows at fault, by fault."""

    def __new__(cls, temperature: float | None, epsilon: float) -> Self: ...
    def places(self, slates: Any) -> _Reading: ...
    def conditional(self, slates: Any) -> _Reading: ...
    def marginal(self, slates: Any) -> _Reading: ...
    def every_slot(self, slates: Any, slots: int) -> _Reading: ...
    def next_chances(self, scores: Floats, lists: Offsets) -> Floats:
        """A score of −∞ marks an item that is shown already."""

def get_threads() -> int: ...
def set_threads(count: int) -> None: ...
def factorize(keys: NDArray[np.int64]) -> tuple[Codes, Offsets]: ...
def factorize_text(frames: Sequence[Any]) -> tuple[Codes, Offsets]:
    """For consecutive Arrow streams, each of one column of string views."""

def recode(table: Codes, codes: Codes) -> None:
    """In place."""

def repeat_indices(counts: Codes) -> Offsets: ...
def group_rows(
    codes: Codes, groups: int, steps: Floats | None = None
) -> tuple[Offsets | None, Offsets, Offsets]:
    """The rows' order (`None` if they are in order), the groups' offsets, and the rows that repeat a step."""

def draw_counts(units: int, size: int, seed: int, id: int) -> Codes: ...
def softmax(scores: Floats, temperature: float) -> Floats: ...
def sort_pairs(values: Floats, payloads: Floats) -> _Pair: ...
def bins_of(edges: Floats, values: Floats) -> Codes:
    """How many of the rising edges lie at or below each finite value."""

def equal_count_edges(sorted: Floats, parts: int) -> Floats: ...
def bin_masses(episodes: Any, first: int, count: int, seed: int, size: Size) -> Floats:
    """(resamples, bins), for a `risk.episodes.BinnedEpisodes` and `count` resamples from number `first`."""

def normal_quantile(probability: float) -> float: ...
def skewed_quantiles(tail: float, degrees: Floats, skews: Floats) -> Floats:
    """Of a standardised gamma, at the normal level of Student's t."""

def per_test(delta: float, has_cap: bool) -> float: ...
def drift_deviations(regression: Any, replicates: int, seed: int) -> Floats:
    """For a `risk.forecast.Regression`."""

def band_bounds(worst: Cdf, best: Cdf, statistic: Statistic, support: Floats | None) -> Range: ...
def key_point_band(held_out: Cdf, kept: Cdf, setting: Any, keys: int, seed: int) -> BandEdges: ...

@final
class Course:
    """A policy's course through a count model."""

    @property
    def occupancy(self) -> Floats:
        """(steps, states + 1): γᵗ·P(state), with the pooled state last."""
    @property
    def rewards(self) -> Floats:
        """By step, γᵗ times the mean reward."""
    @property
    def left(self) -> float:
        """The discounted mass of the episodes that had not ended when it stopped."""

def count_course(model: Any, drained: float) -> Course:
    """For a `dynamics.count_model.CountModel`. It stops early once less than `drained` is left."""

def count_refits(model: Any, resampled: Any) -> Floats: ...
def count_action_values(model: Any) -> Floats:
    """(steps to go − 1, pairs), up to the horizon or until the values settle."""

def count_returns(model: Any, rewards: Floats, episodes: int, seed: int) -> Floats: ...
def resampled_sums(resampling: Any, units: Codes, codes: Codes, count: int, values: Floats) -> Floats:
    """(blocks, count, 16), for a `dynamics.counts.Resampling` and rows in order of unit."""
