"""A pass over clusters whose rows come in any order, which keeps a few sums for each in memory."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Array, Values
from ..sources import Batch, Field, Source
from ..sources.values import is_text
from .inputs import Input
from .layout import Layout
from .program import Program
from .shape import Operation
from .side_work import SideWork, together
from .units import TermSums, Units

#: Past this, the rows are grouped on disk instead.
MOST_BYTES = 1 << 30


class _TooLarge(Exception):
    pass


class _Summands(NamedTuple):
    """A program with more nodes: those that are summed within each cluster."""

    program: _core.Program
    #: For each term, the nodes w and w·x.
    terms: list[tuple[int, int]]
    lever_sizes: list[int]

    @classmethod
    def of(cls, program: Program) -> _Summands:
        operations = list(program.operations)

        def node(name: str, *operands: int, number: float = 0.0) -> int:
            if (operation := Operation(name, operands, number)) not in operations:
                operations.append(operation)
            return operations.index(operation)

        one = node("ones", number=1.0)

        def times(first: int | None, second: int | None) -> int:
            factors = [factor for factor in (first, second) if factor is not None and factor != one]
            return node("multiply", *factors) if len(factors) == 2 else next(iter(factors), one)

        weights = [times(term.weight, program.sample_weight) for term in program.terms]
        totals = [times(weight, term.value) for weight, term in zip(weights, program.terms, strict=True)]
        sizes = [node("abs", times(lever, program.sample_weight)) for lever in program.shape.levers]
        return cls(_core.Program(operations, [], None), list(zip(weights, totals, strict=True)), sizes)

    @property
    def nodes(self) -> list[int]:
        return list(dict.fromkeys([*(node for pair in self.terms for node in pair), *self.lever_sizes]))


def _numbered(ids: Values) -> Array:
    """64 bits for each id, which are the same in every batch."""
    if not isinstance(ids, np.ndarray):
        ids = (ids.cast(str) if is_text(ids) else ids).hash().to_numpy()
    elif ids.dtype.kind == "f":
        ids = (ids + np.float64(0)).view(np.int64)
    return np.ascontiguousarray(ids.view(np.int64) if ids.itemsize == 8 else ids, np.int64)


def _ids(batch: Batch, cluster: Sequence[Field]) -> Array:
    columns = [_numbered(batch.keys(field, per_episode=True)) for field in cluster]
    if len(columns) == 1:
        return columns[0]
    import polars as pl

    return _numbered(pl.DataFrame(columns, orient="col").hash_rows().to_numpy())


def suits(program: Program, source: Source, cluster: Sequence[Field]) -> bool:
    """For a log of one-step rows."""
    needs_segment = any(operation.name == "segment_constant" for operation in program.operations)
    are_columns = all(field.column is not None for field in cluster)
    return (
        source.streams_here
        and program.is_row_wise
        and are_columns
        and not needs_segment
        and bool(program.terms)
    )


def summarize(
    program: Program, source: Source, cluster: Sequence[Field], segments: Input | None, side: SideWork[Any]
) -> list[Any] | None:
    """The moments, and the result of the `side` work. `None` if the table would outgrow its budget."""
    shape = program.shape
    summands = _Summands.of(program)
    nodes = summands.nodes
    table = _core.ClusterSums(nodes)
    by_row = shape._replace(terms=0, pairs=(), triples=(), heaviest=())
    row_program = dataclasses.replace(program, terms=[], shape=by_row)

    def add(batch: Batch, layout: Layout) -> _core.Moments:
        ids = _ids(batch, cluster)
        moments = row_program.summarize(batch, layout)
        table.add(summands.program, program.inputs(batch, layout), ids)
        if table.bytes > MOST_BYTES:
            raise _TooLarge
        return moments

    fields = [*program.fields, *cluster, *(segments.fields if segments else ())]
    both = together([SideWork(fields, add, operator.add), side])

    def read(batch: Batch) -> list[Any]:
        return both.work(batch, Layout(batch.rows, segments=segments(batch) if segments else None))

    try:
        outcome = source.reduce(both.fields, (), read, both.merge)
    except _TooLarge:
        return None
    if outcome is None:
        return None
    of_rows, side_result = outcome

    def of_shard(shard: int) -> _core.Moments:
        codes, columns = table.take(shard)
        sums = dict(zip(nodes, columns, strict=True))
        terms = [TermSums(sums[weight], sums[total]) for weight, total in summands.terms]
        sizes = [sums[node] for node in summands.lever_sizes]
        return Units.of(terms, sizes, (codes, len(of_rows.rows)) if segments else None).summarize(shape)

    of_units = reduce(operator.add, map(of_shard, range(table.shards)))
    return [_joined(program, of_rows, of_units), side_result]


def _joined(program: Program, of_rows: _core.Moments, of_units: _core.Moments) -> _core.Moments:
    by_unit = of_units.parts()
    tables = of_rows.parts() | {name: by_unit[name] for name in ("terms", "pairs", "triples", "heaviest")}
    tables["shape"] = program.shape
    tables["counts"]["units"] = of_units.units
    for name in ("clusters.squares", "clusters.cubes"):
        tables["levers"][name] = by_unit["levers"][name]
    return _core.Moments(**tables)
