"""Collecting expressions into one pass. What they have in common is computed once."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations, combinations_with_replacement
from typing import Any

from .._types import Floats
from ..sources import Batch
from .expr import Expr, arguments_first
from .inputs import Input
from .layout import Layout
from .program import Checked, Program, Term
from .shape import Formula, HeavyList, Operation, Shape


def _place(places: dict[Any, int], item: Any) -> int:
    """The item's place, which is the next one if it is new."""
    return places.setdefault(item, len(places))


class Plan:
    """Each method adds something unless it is there, and returns its place. `program` finishes the plan."""

    def __init__(self, sample_weight: Expr | None = None, tail_length: int = 0) -> None:
        self._nodes: dict[Expr, int] = {}
        self._operations: dict[Operation, int] = {}
        self._columns: dict[Input, int] = {}
        self._matrices: dict[Input, int] = {}
        self._checks: dict[tuple[int, float, float], Checked] = {}
        self._terms: list[Term] = []
        self._shared_terms: dict[Term, int] = {}
        self._pairs: dict[tuple[int, int], int] = {}
        self._extremes: dict[int, int] = {}
        self._tails: dict[int, int] = {}
        self._triples: dict[tuple[int, ...], int] = {}
        self._outliers: dict[int, int] = {}
        self._levers: dict[int, int] = {}
        self._heaviest: dict[HeavyList, int] = {}
        self._tail_length = tail_length
        self._sample_weight = None if sample_weight is None else self.node(sample_weight)

    def node(self, expr: Expr) -> int:
        nodes = self._nodes
        if expr not in nodes:
            for part in arguments_first(expr, nodes):
                nodes[part] = self._add(part, tuple(map(nodes.__getitem__, part.args)))
        return nodes[expr]

    def _add(self, expr: Expr, operands: tuple[int, ...]) -> int:
        match expr.op:
            case "after":
                return operands[-1]
            case "matrix":
                return _place(self._matrices, expr.data)
            case "checked":
                (node,) = operands
                checked = Checked(expr, node, _place(self._extremes, node))
                self._checks.setdefault((node, expr.data.low, expr.data.high), checked)
                return node
            case "column":
                return _place(self._operations, Operation("column", (_place(self._columns, expr.data),), 0.0))
        return _place(self._operations, Operation(expr.op, operands, expr.data))

    def term(self, mean: Expr, is_shared: bool = True) -> int:
        """Keeps a mean with its variance. One that is not shared gets the next place, even if it is there."""
        value = self.node(mean.args[0])
        weight = self.node(mean.args[1]) if len(mean.args) > 1 else None
        term = Term(value, weight)
        if is_shared and term in self._shared_terms:
            return self._shared_terms[term]
        self._terms.append(term)
        place = self._shared_terms[term] = len(self._terms) - 1
        return place

    def extremes(self, expr: Expr) -> int:
        """Keeps the least and the greatest value."""
        return _place(self._extremes, self.node(expr))

    def tail(self, expr: Expr) -> int:
        """Keeps the `tail_length` greatest values."""
        return _place(self._tails, self.node(expr))

    def outliers(self, expr: Expr) -> int:
        """Keeps the few least and greatest values."""
        return _place(self._outliers, self.extremes(expr))

    def lever(self, expr: Expr) -> int:
        """Keeps the typical size of a value for each episode, by its sign."""
        return _place(self._levers, self.node(expr))

    def heaviest(self, lever: int, formula: Formula) -> int:
        """Keeps what the influence of the clusters with the most of this lever follows from."""
        return _place(self._heaviest, HeavyList(lever, tuple(formula.terms)))

    def skew(self, formula: Formula) -> None:
        """Keeps the third co-moments that a formula's skew needs."""
        for triple in combinations_with_replacement(sorted(formula.terms), 3):
            _place(self._triples, triple)

    def formula(self, expr: Expr, with_error: bool = True) -> Formula:
        """Keeps the means that a function uses, and the covariances that its standard error needs."""
        places: dict[Expr, int] = {}
        steps: list[Operation] = []
        for part in arguments_first(expr, places):
            if part.op == "mean":
                operands: tuple[int, ...] = (self.term(part),)
            else:
                operands = tuple([places[argument] for argument in part.args])
            places[part] = len(steps)
            steps.append(Operation(part.op, operands, part.data))
        formula = Formula(tuple(steps))
        if with_error and len(steps) > 1:
            for pair in combinations(sorted(formula.terms), 2):
                _place(self._pairs, pair)
        return formula

    def program(self) -> Program:
        shape = Shape(
            terms=len(self._terms),
            pairs=tuple(self._pairs),
            extremes=tuple(self._extremes),
            tails=tuple(self._tails),
            tail_length=self._tail_length,
            triples=tuple(self._triples),
            outliers=tuple(self._outliers),
            levers=tuple(self._levers),
            heaviest=tuple(self._heaviest),
        )
        return Program(
            operations=list(self._operations),
            terms=list(self._terms),
            sample_weight=self._sample_weight,
            shape=shape,
            columns=list(self._columns),
            matrices=list(self._matrices),
            checks=list(self._checks.values()),
        )


def values(expr: Expr, batch: Batch, layout: Layout | None = None, exponent: float = 0.0) -> Floats:
    """An expression's values, unchecked, in the layout's order and in units of `2**exponent`."""
    plan = Plan()
    node = plan.node(expr)
    return plan.program().values(node, expr.level, batch, layout or Layout(batch.rows), exponent)


def checker(exprs: Iterable[Expr]) -> Program:
    """A program that only checks the rows that these expressions read."""
    plan = Plan()
    for expr in exprs:
        plan.node(expr)
    return plan.program()
