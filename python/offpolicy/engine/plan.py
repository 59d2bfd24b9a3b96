"""Compiling expressions for the core, and running them on one batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from dataclasses import field as default
from typing import Any

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Floats
from ..sources import Batch, Field
from .expr import STEP, Check, Expr, Input
from .layout import Layout

Instruction = tuple[str, int, int, int, float]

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
        sums = self.terms, self.pairs, self.watched, self.tails, self.kept, self.formulas
        return _core.Plan(ops, sample_weight, sums)


class Moments:
    """A summary's sums, a line for each segment."""

    def __init__(self, core: _core.Plan, lines: Floats) -> None:
        _, terms, pairs, extremes, _ = lengths = core.lengths
        self.core, self.lines = core, lines.reshape(-1, sum(lengths))
        self.units, self.rows = self.lines[:, 0], self.lines[:, 1]
        self.terms = self.lines[:, 2 : 2 + terms].reshape(len(self.lines), terms // 9, 9)
        self._extremes = slice(2 + terms + pairs, 2 + terms + pairs + extremes)

    @property
    def extremes(self) -> Floats:
        return self.lines[:, self._extremes].reshape(len(self.lines), -1, 2)

    @property
    def tails(self) -> Floats:
        return self.lines[:, self._extremes.stop :]

    def estimates(self) -> Floats:
        """Value and standard error: (2, segments, formulas)."""
        return self.core.estimates(self.lines)[::3]


class Plan(_core.Graph):
    """Collects expressions into one pass. Nothing may be added once any of its properties is read."""

    @cached_property
    def core(self) -> _core.Plan:
        return self.compile()

    @cached_property
    def shape(self) -> Shape:
        return Shape(*self.sums())

    @cached_property
    def inputs(self) -> dict[str, list[Input]]:
        columns, matrices = self.sources()
        return {"column": columns, "matrix": matrices}

    @cached_property
    def checks(self) -> dict[tuple[int, float, float], tuple[Expr, int]]:
        return self.ranges()

    @cached_property
    def _program(self) -> dict[str, Any]:
        return {"ops": self.operations(), "sample_weight": self.weight_node}

    def __getstate__(self) -> dict[str, Any]:
        return {"shape": self.shape, "inputs": self.inputs, "checks": self.checks, **self._program}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.shape, self.inputs, self.checks = state["shape"], state["inputs"], state["checks"]
        self._program = {name: state[name] for name in ("ops", "sample_weight")}
        self.core = self.shape.compile(**self._program)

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
        seen = self.core.extremes(lines)
        for (_, low, high), (expr, watch) in self.checks.items():
            if seen[watch][0] < low or seen[watch][1] > high:
                _refuse(expr, batch, layout._replace(segments=None))
        return lines


def values(expr: Expr, batch: Batch, layout: Layout | None = None, exponent: float = 0.0) -> Floats:
    """An expression's values, unchecked, in the layout's order and in units of `2**exponent`."""
    plan, layout = Plan(), layout or Layout(batch.rows)
    node = plan.node(expr)
    op, place, *_ = plan.operations()[node]
    if op == "column" and layout.order is None:
        return np.ascontiguousarray(plan.inputs["column"][place](batch), np.float64)
    length = layout.rows if expr.level == STEP else layout.episode_count
    return plan.core.values(plan.arrays(batch, layout), node, length, exponent)


def checker(exprs: Iterable[Expr]) -> Plan:
    """A plan that only checks the rows that these expressions read."""
    plan = Plan()
    for expr in exprs:
        plan.node(expr)
    return plan


def _refuse(expr: Expr, batch: Batch, layout: Layout) -> None:
    check = Check(*expr.data)
    found = values(expr.args[0], batch, layout)
    places = np.flatnonzero(~((found >= check.low) & (found <= check.high)))
    rows = layout.stored(places) if expr.level == STEP else layout.first_rows()[places]
    shown = None
    if check.derived or not isinstance(check.what, Field):
        shown = np.zeros(batch.rows)
        shown[rows] = found[places]
    raise batch.refusal(np.unique(rows), check.what, check.problem, shown)
