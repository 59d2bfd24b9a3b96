"""A finished plan, which runs on one batch at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Array, Flags, Floats
from ..sources import Batch, Field
from .expr import STEP, Expr
from .inputs import Input
from .layout import Layout
from .shape import Operation, Shape


class Term(NamedTuple):
    """The mean of one node, weighted by another."""

    value: int
    weight: int | None


class Checked(NamedTuple):
    """An expression made by `Expr.checked`, its node, and that node's place among the extremes."""

    expr: Expr
    node: int
    extremes: int

    def allows(self, least: float, greatest: float) -> bool:
        return not (least < self.expr.data.low or greatest > self.expr.data.high)


class Inputs(NamedTuple):
    """One batch, as the core reads it."""

    #: Each is an array, or a list of its pieces.
    columns: Sequence[Array | list[Floats]]
    matrices: list[Floats]
    layout: Layout


#: The kernels look for a block's piece one by one.
_MOST_PIECES = 32


def _pieces(source: Input, batch: Batch) -> list[Floats] | None:
    """A column of floats that a reader left in pieces, which spares copying them together."""
    if not source.stored or type(batch) is not Batch or not hasattr(batch.data, "n_chunks"):
        return None
    series = batch.raw(source.stored[0], per_episode=True)
    if isinstance(series, np.ndarray) or not 1 < series.n_chunks() <= _MOST_PIECES:
        return None
    if str(series.dtype) != "Float64" or series.has_nulls():
        return None
    return [piece.to_numpy() for piece in series.get_chunks()]


@dataclass(eq=False)
class Program:
    operations: list[Operation]
    terms: list[Term]
    #: The node that says how many episodes each one stands for.
    sample_weight: int | None
    shape: Shape
    columns: list[Input]
    matrices: list[Input]
    checks: list[Checked]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def core(self) -> _core.Program:
        return _core.Program(self.operations, self.terms, self.sample_weight)

    @property
    def fields(self) -> list[Field]:
        return [field for source in (*self.columns, *self.matrices) for field in source.fields]

    @property
    def is_row_wise(self) -> bool:
        """Whether each input is known to be the same however the rows are cut into batches."""
        tables = {step.operands[0] for step in self.operations if step.name == "segment_constant"}
        matrices = [matrix for place, matrix in enumerate(self.matrices) if place not in tables]
        return all(each.stored or each.is_lookup for each in (*self.columns, *matrices))

    def inputs(self, batch: Batch, layout: Layout) -> Inputs:
        is_in_order = layout.order is None and layout.segments is None
        columns = [(is_in_order and _pieces(source, batch)) or source(batch) for source in self.columns]
        return Inputs(columns, [load(batch) for load in self.matrices], layout)

    def summarize(self, batch: Batch, layout: Layout) -> _core.Moments:
        """The batch's sums. The same pass checks its rows."""
        moments = self.core.summarize(self.inputs(batch, layout), self.shape)
        for checked in self.checks:
            if not checked.allows(*moments.range(checked.extremes)):
                self._refuse(checked, batch, layout._replace(segments=None))
        return moments

    def sketch(self, wanted: Flags, batch: Batch, layout: Layout) -> _core.Sketch:
        return self.core.sketch(self.inputs(batch, layout), wanted)

    def values(self, node: int, level: int, batch: Batch, layout: Layout, exponent: float = 0.0) -> Floats:
        """A node's values, unchecked, in the layout's order and in units of `2**exponent`."""
        operation = self.operations[node]
        if operation.name == "column" and layout.order is None:
            return np.ascontiguousarray(self.columns[operation.operands[0]](batch), np.float64)
        length = layout.rows if level == STEP else layout.episode_count
        return self.core.values(self.inputs(batch, layout), node, length, exponent)

    def _refuse(self, checked: Checked, batch: Batch, layout: Layout) -> None:
        check = checked.expr.data
        values = self.values(checked.node, checked.expr.level, batch, layout)
        places = np.flatnonzero(~((values >= check.low) & (values <= check.high)))
        rows = layout.stored(places) if checked.expr.level == STEP else layout.first_rows()[places]
        shown = None
        if check.derived or not isinstance(check.what, Field):
            shown = np.zeros(batch.rows)
            shown[rows] = values[places]
        raise batch.refusal(np.unique(rows), check.what, check.problem, shown)
