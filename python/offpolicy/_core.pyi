"""The Rust core. Arrays must be C-contiguous; results are flat unless a shape is given."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ._types import Codes, Flags, Floats, Offsets, Range

_Instruction: TypeAlias = tuple[str, int, int, int, float]
#: The fields of `Shape`.
_Sums: TypeAlias = tuple[
    list[tuple[int, int | None]],
    list[tuple[int, int]],
    list[int],
    list[int],
    int,
    list[tuple[list[int], list[int], list[_Instruction]]],
]
_Operand: TypeAlias = Expr | float
_Named: TypeAlias = tuple[str, float, float]
_Pair: TypeAlias = tuple[Floats, Floats]
_Membership: TypeAlias = tuple[Codes, int] | None

__all__ = [
    "FEWEST_EFFECTIVE",
    "MOST_CONCENTRATION",
    "VERSION",
    "Cdf",
    "Evidence",
    "Expr",
    "Graph",
    "Plan",
    "assess",
    "band_bounds",
    "bca",
    "bin_masses",
    "bins_of",
    "constant",
    "draw_counts",
    "drift_deviations",
    "equal_count_edges",
    "factorize",
    "factorize_text",
    "fit_steps",
    "get_threads",
    "group_rows",
    "histogram",
    "key_point_band",
    "merge_histograms",
    "merge_sketches",
    "merge_steps",
    "normal_quantile",
    "normality",
    "recode",
    "repeat_indices",
    "set_threads",
    "sketch_bounds",
    "softmax",
    "sort_pairs",
    "spread",
    "verdicts",
]

VERSION: str
FEWEST_EFFECTIVE: float
MOST_CONCENTRATION: float

@final
class Expr:
    """A number for each step, for each episode, or for the whole log."""

    op: str
    args: tuple[Expr, ...]
    level: int
    data: Any
    __array_ufunc__: None
    def __new__(
        cls, op: str | None = None, args: tuple[Expr, ...] | None = None, level: int = ..., data: Any = None
    ) -> Self: ...
    def __bool__(self) -> bool: ...
    def __neg__(self) -> Expr: ...
    def __abs__(self) -> Expr: ...
    def __add__(self, other: _Operand, /) -> Expr: ...
    def __radd__(self, other: _Operand, /) -> Expr: ...
    def __sub__(self, other: _Operand, /) -> Expr: ...
    def __rsub__(self, other: _Operand, /) -> Expr: ...
    def __mul__(self, other: _Operand, /) -> Expr: ...
    def __rmul__(self, other: _Operand, /) -> Expr: ...
    def __truediv__(self, other: _Operand, /) -> Expr: ...
    def __rtruediv__(self, other: _Operand, /) -> Expr: ...
    def __le__(self, other: _Operand, /) -> Expr: ...
    def __ge__(self, other: _Operand, /) -> Expr: ...
    def minimum(self, other: _Operand) -> Expr: ...
    def maximum(self, other: _Operand) -> Expr: ...
    def divide_or_zero(self, other: _Operand) -> Expr: ...
    def exp(self) -> Expr: ...
    def log1p(self) -> Expr: ...
    def sqrt(self) -> Expr: ...
    def cos(self) -> Expr: ...
    def checked(self, low: float, high: float, what: Any, problem: str, derived: bool = False) -> Expr: ...
    def after(self, check: Expr) -> Expr: ...

def constant(value: _Operand) -> Expr: ...
def spread(value: _Operand, level: int) -> Expr: ...

@disjoint_base
class Graph:
    """`node`, `term`, `watch`, `tail` and `formula` each add one, unless it is there, and return its
    place."""

    kept: int
    def __new__(cls, sample_weight: Expr | None = None) -> Self: ...
    @property
    def weight_node(self) -> int | None: ...
    def node(self, expr: Expr) -> int: ...
    def term(self, mean: Expr, is_shared: bool = True) -> int: ...
    def watch(self, expr: Expr) -> int: ...
    def tail(self, expr: Expr) -> int: ...
    def formula(self, formula: Expr, with_error: bool = True) -> int: ...
    def sources(self) -> list[list[Any]]: ...
    def ranges(self) -> dict[tuple[int, float, float], tuple[Expr, int]]: ...
    def operations(self) -> list[_Instruction]: ...
    def sums(self) -> _Sums: ...
    def compile(self) -> Plan: ...

@final
class Plan:
    """`arrays` is (columns, matrices, *layout). Moments hold a line for each segment."""

    def __new__(cls, ops: Sequence[_Instruction], sample_weight: int | None, sums: _Sums) -> Self: ...
    @property
    def lengths(self) -> list[int]:
        """Of a line's five parts: counts, terms, pairs, extremes and tails."""
    def summarize(self, arrays: Any) -> Floats: ...
    def merge(self, first: Floats, second: Floats) -> Floats: ...
    def estimates(self, lines: Floats, errors: float | None = None) -> Floats:
        """Value, low, high, standard error and a bound on the concentration: (5, segments, formulas).

        The interval is the normal one, of this many `errors`; NaN without them.
        """
    def extremes(self, lines: Floats) -> list[Range]:
        """Of each watched node, over all segments."""
    def values(self, arrays: Any, node: int, length: int, exponent: float) -> Floats: ...
    def power_sums(
        self, arrays: Any, whole: Floats, formulas: Sequence[int], segments: Flags | None
    ) -> Floats: ...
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

def assess(plan: Plan, lines: Floats, weightings: Sequence[Any]) -> tuple[Floats, Flags]:
    """Mean, its error, effective size and tail index; centred, heavy and reliable.

    By segment and weighting.
    """

def normality(
    plan: Plan,
    lines: Floats,
    weightings: Sequence[Any],
    cells: Sequence[Any],
    numbers: Floats,
    measured: Floats | None = None,
) -> NDArray[np.int8]:
    """By segment and cell. `numbers` is from `Plan.estimates`, and `measured` from `weight_spread`."""

def verdicts(
    plan: Plan,
    lines: Floats,
    weightings: Sequence[Any],
    cells: Sequence[Any],
    numbers: Floats,
    reliable: Flags,
) -> tuple[Floats, Flags]:
    """By segment and cell: the limits of its value; whether it keeps to them, and whether it is reliable."""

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
