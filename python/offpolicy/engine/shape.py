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
class HeavyList(NamedTuple):
    """The clusters with the most of one lever, each with its own part of these terms."""

    lever: int
    terms: tuple[int, ...]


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
    #: The terms whose third co-moments are kept.
    triples: tuple[tuple[int, ...], ...] = ()
    #: The places among `extremes` whose next few ranks are kept too.
    outliers: tuple[int, ...] = ()
    #: The nodes that say how far each episode's reward moves an estimate.
    levers: tuple[int, ...] = ()
    heaviest: tuple[HeavyList, ...] = ()

    @property
    def sums_per_segment(self) -> int:
        """Roughly, for limits on memory."""
        products = 9 * self.terms + 4 * len(self.pairs) + 8 * len(self.triples) + 6 * len(self.levers)
        ranks = 2 * len(self.extremes) + 10 * len(self.outliers) + self.tail_length * len(self.tails)
        return products + ranks + 80 * sum(len(clusters.terms) for clusters in self.heaviest)


stored(Moments)
