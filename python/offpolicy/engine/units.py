"""Units that are known only by their sums, such as users or buckets, as input for the usual kernels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Array, Codes, Floats
from .layout import Layout
from .program import Inputs, Term
from .shape import Operation, Shape


class TermSums(NamedTuple):
    """Σw and Σwx within each unit."""

    weight: Floats
    total: Floats


class Units(NamedTuple):
    """A program with the terms of the one that the sums come from, and its input."""

    program: _core.Program
    inputs: Inputs
    #: The node of each lever, which holds its size in each unit.
    levers: tuple[int, ...]

    @classmethod
    def of(
        cls, terms: Sequence[TermSums], lever_sizes: Sequence[Floats], segments: tuple[Codes, int] | None
    ) -> Units:
        columns: list[Array] = [*lever_sizes, *(column for sums in terms for column in sums)]
        operations = [Operation("column", (place,), 0.0) for place in range(len(columns))]
        means = []
        for weight in range(len(lever_sizes), len(columns), 2):
            means.append(Term(value=len(operations), weight=weight))
            operations.append(Operation("divide_or_zero", (weight + 1, weight), 0.0))
        count = len(columns[0])
        # Only clusters have sizes and heavy lists, so each unit is a cluster of one row.
        clusters = np.arange(count + 1, dtype=np.uintp) if lever_sizes else None
        inputs = Inputs(columns, [], Layout(count, clusters=clusters, segments=segments))
        return cls(_core.Program(operations, means, None), inputs, tuple(range(len(lever_sizes))))

    def summarize(self, shape: Shape) -> _core.Moments:
        """Those of the shape's sums that go by unit."""
        by_unit = shape._replace(extremes=(), tails=(), outliers=(), levers=self.levers)
        return self.program.summarize(self.inputs, by_unit)


@cache
def _record_types() -> dict[str, np.dtype[np.void]]:
    nothing = _core.Program([], [], None).summarize(Inputs([], [], Layout(0)), Shape(0, (), (), (), 0))
    return {name: table.dtype for name, table in nothing.parts().items() if name != "shape"}


def blank(table: str, *shape: int) -> Array:
    """Zeros, with the fields of one of the tables of `Moments`."""
    return np.zeros(shape, _record_types()[table])
