"""Compiling expressions for the core, and running them on one batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from dataclasses import field as default
from itertools import combinations
from typing import Any

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Floats
from ..sources import Batch, Field
from .expr import STEP, Check, Expr, Input
from .layout import Layout

Instruction = tuple[str, int, int, int, float]
#: These add no operation of their own.
_TRANSPARENT = frozenset(("checked", "after", "matrix"))

# The numbers that the core keeps for each term.
MANTISSA, EXPONENT, MEAN, EE, _, _, DD, PEAK_INFLUENCE, PEAK_SHARE = range(9)


@dataclass
class Shape:
    """What a summary holds and how estimates follow from it. Plain data, so that it can be saved."""

    terms: list[tuple[int, int | None]] = default(default_factory=list)
    pairs: list[tuple[int, int]] = default(default_factory=list)
    watched: list[int] = default(default_factory=list)
    tails: list[int] = default(default_factory=list)
    kept: int = 0
    formulas: list[tuple[list[int], list[int], list[Instruction]]] = default(default_factory=list)

    @property
    def estimated_terms(self) -> list[int]:
        """The terms that some formula uses; the others only feed diagnostics."""
        return sorted({term for own, _, _ in self.formulas for term in own})

    def compile(self, ops: Sequence[Instruction] = (), sample_weight: int | None = None) -> _core.Plan:
        return _core.Plan(
            ops, self.terms, sample_weight, self.pairs, self.watched, self.tails, self.kept, self.formulas
        )


class Moments:
    """A summary's sums, a line for each segment."""

    def __init__(self, core: _core.Plan, lines: Floats) -> None:
        _, terms, pairs, extremes, tails = lengths = core.lengths
        self.core, self.lines = core, lines.reshape(-1, sum(lengths))
        segments, start = len(self.lines), 2 + terms + pairs
        self.units, self.rows = self.lines[:, 0], self.lines[:, 1]
        self.terms = self.lines[:, 2 : 2 + terms].reshape(segments, terms // 9, 9)
        self.extremes = self.lines[:, start : start + extremes].reshape(segments, extremes // 2, 2)
        self.tails = self.lines[:, start + extremes : start + extremes + tails]

    def estimates(self) -> Floats:
        """Value, standard error and a bound on the influence's concentration: (3, segments, formulas)."""
        return self.core.estimates(self.lines).reshape(len(self.lines), -1, 3).transpose(2, 0, 1)


class Plan:
    """Collects expressions into one pass. What they have in common is computed once."""

    def __init__(self, sample_weight: Expr | None = None) -> None:
        self.shape = Shape()
        self.ops: list[Instruction] = []
        self.inputs: dict[str, list[Input]] = {"column": [], "matrix": []}
        self.checks: dict[tuple[int, float, float], tuple[Expr, int]] = {}
        self._nodes: dict[Expr, int] = {}
        self._places: dict[Any, int] = {}
        self.sample_weight = None if sample_weight is None else self.node(sample_weight)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "core"}

    def _place(self, items: list[Any], kind: str, item: Any) -> int:
        place = self._places.setdefault((kind, item), len(items))
        if place == len(items):
            items.append(item)
        return place

    def node(self, expr: Expr) -> int:
        # Small calls spend most of their time here, hence the unrolled look-ups.
        nodes = self._nodes
        if expr in nodes:
            return nodes[expr]
        op, args, data = expr.op, expr.args, expr.data
        a = b = c = 0
        if args:
            a = nodes[args[0]] if args[0] in nodes else self.node(args[0])
            if len(args) > 1:
                b = nodes[args[1]] if args[1] in nodes else self.node(args[1])
                c = self.node(args[2]) if len(args) > 2 else 0
        elif op in self.inputs:
            a, data = self._place(self.inputs[op], op, data), 0.0
        if op == "checked":
            self.checks.setdefault(
                (a, data.low, data.high), (expr, self._place(self.shape.watched, "watched", a))
            )
        if op in _TRANSPARENT:
            node = b if op == "after" else a
        elif (node := self._places.setdefault(step := (op, a, b, c, data), len(self.ops))) == len(self.ops):
            self.ops.append(step)
        nodes[expr] = node
        return node

    def term(self, mean: Expr, is_shared: bool = True) -> int:
        args = mean.args
        nodes = self.node(args[0]), self.node(args[1]) if len(args) > 1 else None
        return self._place(self.shape.terms, "term" if is_shared else f"term {len(self.shape.terms)}", nodes)

    def watch(self, expr: Expr) -> int:
        return self._place(self.shape.watched, "watched", self.node(expr))

    def tail(self, expr: Expr) -> int:
        return self._place(self.shape.tails, "tail", self.node(expr))

    def formula(self, formula: Expr, with_error: bool = True) -> int:
        """Adds a function of means, and the covariances that its standard error needs."""
        steps: list[Instruction] = []
        terms: dict[int, int] = {}
        self._tape(formula, steps, terms, {})
        pairs = combinations(terms, 2) if with_error else ()
        places = [self._place(self.shape.pairs, "pair", (min(pair), max(pair))) for pair in pairs]
        self.shape.formulas.append((list(terms), places, steps))
        return len(self.shape.formulas) - 1

    def _tape(
        self, expr: Expr, steps: list[Instruction], terms: dict[int, int], places: dict[Expr, int]
    ) -> int:
        if expr not in places:
            if expr.op == "mean":
                steps.append(("mean", terms.setdefault(self.term(expr), len(terms)), 0, 0, 0.0))
            else:
                a, b, *_ = *[self._tape(arg, steps, terms, places) for arg in expr.args], 0, 0
                steps.append((expr.op, a, b, 0, expr.data))
            places[expr] = len(steps) - 1
        return places[expr]

    @cached_property
    def core(self) -> _core.Plan:
        """The finished plan. Nothing may be added after this."""
        return self.shape.compile(self.ops, self.sample_weight)

    @property
    def fields(self) -> list[Field]:
        return [field for inputs in self.inputs.values() for source in inputs for field in source.fields]

    def arrays(self, batch: Batch, layout: Layout) -> Any:
        return (
            [load(batch) for load in self.inputs["column"]],
            [load(batch) for load in self.inputs["matrix"]],
            *layout,
        )

    def summarize(self, batch: Batch, layout: Layout) -> Floats:
        """The batch's moments. The same pass checks its rows."""
        lines = self.core.summarize(self.arrays(batch, layout))
        if self.checks:
            *before, width, after = self.core.lengths
            table = lines.reshape(-1, sum(before) + width + after)
            seen = table[:, sum(before) :][:, :width]
            if len(table) > 1:
                seen = seen[table[:, 0] > 0]
                seen = np.where(np.arange(width) % 2, seen.max(0), seen.min(0))[None]
            ends = seen[0].tolist()
            for (_, low, high), (expr, watch) in self.checks.items():
                if not low <= ends[2 * watch] <= ends[2 * watch + 1] <= high:
                    _refuse(expr, batch, layout._replace(segments=None))
        return lines


def values(expr: Expr, batch: Batch, layout: Layout | None = None, exponent: float = 0.0) -> Floats:
    """An expression's values, unchecked, in the layout's order and in units of `2**exponent`."""
    plan, layout = Plan(), layout or Layout(batch.rows)
    node = plan.node(expr)
    if plan.ops[node][0] == "column" and layout.order is None:
        return np.ascontiguousarray(plan.inputs["column"][plan.ops[node][1]](batch), np.float64)
    length = layout.rows if expr.level == STEP else layout.episode_count
    return plan.core.values(plan.arrays(batch, layout), node, length, exponent)


def checker(exprs: Iterable[Expr]) -> Plan:
    """A plan that only checks the rows that these expressions read."""
    plan = Plan()
    for expr in exprs:
        plan.node(expr)
    return plan


def _refuse(expr: Expr, batch: Batch, layout: Layout) -> None:
    check: Check = expr.data
    found = values(expr.args[0], batch, layout)
    places = np.flatnonzero(~((found >= check.low) & (found <= check.high)))
    rows = layout.stored(places) if expr.level == STEP else layout.first_rows()[places]
    shown = None
    if check.derived or not isinstance(check.what, Field):
        shown = np.zeros(batch.rows)
        shown[rows] = found[places]
    raise batch.refusal(np.unique(rows), check.what, check.problem, shown)
