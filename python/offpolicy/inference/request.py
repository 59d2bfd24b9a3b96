"""What a call asks for, as plain data that a saved summary can carry.

Its integers are places among the sums of the call's `Moments`, or among its own lists.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from .._types import Range
from ..engine.shape import Formula
from ..estimators.fit import Doubt
from ..results.estimate import Stakes
from ..storage import stored
from .arithmetic import Bound


@stored
class Weighting(NamedTuple):
    """One set of weights with its returns: where its sums lie, and what was declared about it."""

    key: dict[str, Any]
    #: The term that is the plain mean of the weights.
    mean_weight: int
    #: The term that is the weighted mean of the returns.
    mean_return: int
    return_extremes: int
    weight_tail: int
    #: By step, a term that is weighted by the weights up to that step.
    step_terms: dict[int, int]
    cap: float | None
    is_exact: bool
    is_estimated: bool
    #: How far below 0 a weight can be.
    floor: float
    declared_range: Range | None


@stored
class LiftSums(NamedTuple):
    """What a lift reports besides itself."""

    stakes: Stakes
    baseline: Formula
    #: The term that is the mean number of rewards other than 0.
    events: int


@stored
class Quantity(NamedTuple):
    """A number to estimate in each segment: a policy's value, a ratio of two, or a lift."""

    key: dict[str, Any]
    formula: Formula
    #: The weightings that it rests on. The first is the target's.
    weightings: list[int]
    #: How its betting interval is put together.
    bound: Bound
    bias: str | None
    #: Whether it is a policy's value, and so must lie within the range of returns.
    is_value: bool
    #: What was picked from the data, by segment.
    tuned: dict[str, list[float]]
    doubts: tuple[Doubt, ...] = ()
    #: If not, it rests on a model of the environment, and poor weights do not count against it.
    rests_on_weights: bool = True
    lift: LiftSums | None = None


@stored
class Request(NamedTuple):
    quantities: list[Quantity]
    weightings: list[Weighting]
    #: Whether its quantities are lifts.
    compares: bool
    #: Whether units are clusters or carry sample weights.
    is_pooled: bool
    #: The most episodes, or sample weight, that a unit is declared to hold.
    largest_unit: float | None
    #: Whether its segments are periods.
    is_trend: bool = False

    @property
    def formulas(self) -> list[Formula]:
        return [quantity.formula for quantity in self.quantities]
