"""Which sums a pass keeps, and the formulas over them. Plain data, which the core reads by name."""

from __future__ import annotations

from typing import NamedTuple

from .._core import Moments
from ..storage import stored


@stored
class Operation(NamedTuple):
    name: str
    #: Earlier operations; for `column` and `mean`, which input or term.
    operands: tuple[int, ...]
    number: float


@stored
class Formula(NamedTuple):
    """A function of means. Its last step is the result."""

    steps: tuple[Operation, ...]

    @property
    def terms(self) -> list[int]:
        """The terms whose means it uses, in order of appearance."""
        return list(dict.fromkeys([step.operands[0] for step in self.steps if step.name == "mean"]))


@stored
class Shape(NamedTuple):
    """A node is an operation's place in its program. A term is a weighted mean of a node."""

    terms: int
    #: The terms whose covariances are kept.
    pairs: tuple[tuple[int, int], ...]
    #: The nodes whose least and greatest value is kept.
    extremes: tuple[int, ...]
    #: The nodes whose `tail_length` greatest values are kept.
    tails: tuple[int, ...]
    tail_length: int

    @property
    def sums_per_segment(self) -> int:
        """Roughly, for limits on memory."""
        return (
            9 * self.terms + 4 * len(self.pairs) + 2 * len(self.extremes) + self.tail_length * len(self.tails)
        )


stored(Moments)
