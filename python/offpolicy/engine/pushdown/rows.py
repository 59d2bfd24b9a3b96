"""A program's nodes as an engine's own expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

import numpy as np
import polars as pl

from ..._types import Floats
from ...sources import Batch, Field, Source
from ...sources.field import ActionField, JointField, parts_of
from ...sources.relation import Relation, Value
from ..inputs import Input
from ..program import Program

SEGMENT = "segment"

_OPERATORS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_FUNCTIONS = ("divide", "minimum", "maximum", "abs", "exp", "log1p", "sqrt", "cos")
_OTHERS = (
    "column",
    "constant",
    "ones",
    "segment_constant",
    "at_most",
    "divide_or_zero",
    "pick",
    "dot",
    "mass",
)


def are_stored(fields: Iterable[Field]) -> bool:
    """Whether they are columns of the table as it stands."""
    fields = list(fields)
    are_plain = all(type(field) in (Field, ActionField, JointField) for field in fields)
    return are_plain and all(field.column is not None for field in parts_of(fields))


def is_translatable(program: Program, source: Source, cluster: Sequence[Field]) -> bool:
    if not all(step.name in (*_OPERATORS, *_FUNCTIONS, *_OTHERS) for step in program.operations):
        return False
    if not (program.is_row_wise and are_stored([*program.fields, *cluster])):
        return False
    stored = [field for each in (*program.columns, *program.matrices) for field in each.stored]
    numbers = (source.glimpse(field).dtype for field in stored)
    ids = (source.glimpse(field).dtype for field in cluster)
    are_numbers = all(kind.is_numeric() or kind == pl.Boolean for kind in numbers)
    return are_numbers and all(kind.is_integer() or kind.is_temporal() or kind == pl.String for kind in ids)


def renamed(source: Source, fields: Iterable[Field]) -> tuple[Relation, dict[str, str]]:
    """The fields' columns, and the name that each has there."""
    names = {column: f"c{place}" for place, column in enumerate(source.select(fields))}
    return source.relation({name: column for column, name in names.items()}), names


class Rows:
    """The log's rows, joined to whatever the program looks up.

    Args:
        distinct: Gives the distinct rows of some fields.
        segments: Gives each row's segment.
        by_segment: More columns, each with a number for every segment.
    """

    def __init__(
        self,
        program: Program,
        source: Source,
        distinct: Callable[[Sequence[Field]], Batch],
        cluster: Sequence[Field],
        segments: Input | None,
        by_segment: Mapping[str, Floats],
    ) -> None:
        self.program = program
        fields = [*program.fields, *cluster, *(segments.fields if segments else ())]
        self.relation, self._names = renamed(source, fields)
        self.unit_keys = [self._names[str(field.column)] for field in cluster]
        self.text_keys = [
            self._names[str(key.column)] for key in cluster if source.glimpse(key).dtype == pl.String
        ]
        self.segment_keys = [SEGMENT] if segments else []
        self._nodes: dict[int, Value] = {}

        self._by_segment = dict(by_segment)
        for place, table in enumerate(program.matrices):
            if not table.fields:
                self._by_segment[f"table{place}"] = table.load(Batch({}, (0,)))[:, 0]
        for place, column in enumerate(program.columns):
            if not column.stored:
                keys = distinct(column.fields)
                self._join(keys, column.fields, {f"lookup{place}": np.asarray(column.load(keys), np.float64)})
        if segments:
            keys = distinct(segments.fields)
            codes, _ = segments.load(keys)
            numbers = {name: values[codes] for name, values in self._by_segment.items()}
            self._join(keys, segments.fields, {SEGMENT: codes.astype(np.int64), **numbers})

    def _join(self, keys: Batch, fields: Sequence[Field], values: Mapping[str, Floats]) -> None:
        columns = {self._names[str(key.column)]: keys.data[key.column] for key in parts_of(fields)}
        self.relation = self.relation.join(pl.DataFrame({**columns, **values}), list(columns))

    def columns(self, names: Iterable[str]) -> dict[str, Value]:
        return {name: self.relation[name] for name in names}

    def of_segment(self, name: str) -> Value:
        return self.relation[name] if self.segment_keys else self.relation.number(self._by_segment[name][0])

    def node(self, node: int) -> Value:
        if node not in self._nodes:
            self._nodes[node] = self._translated(node)
        return self._nodes[node]

    def _stored(self, source: Input) -> list[Value]:
        relation = self.relation
        return [relation.as_number(relation[self._names[str(field.column)]]) for field in source.stored]

    def _translated(self, node: int) -> Value:
        """As in `rust/core/src/scores`, but with null in place of NaN."""
        name, operands, number = self.program.operations[node]
        relation = self.relation
        zero = relation.number(0)
        match name:
            case "column":
                stored = self._stored(self.program.columns[operands[0]])
                return stored[0] if stored else relation[f"lookup{operands[0]}"]
            case "constant":
                return relation.number(number)
            case "ones":
                return relation.number(1)
            case "segment_constant":
                return self.of_segment(f"table{operands[0]}")
            case "pick" | "dot" | "mass":
                return self._across_actions(name, operands)
        arguments = [self.node(operand) for operand in operands]
        if name == "at_most":
            return relation.when(arguments[0] <= arguments[1], relation.number(1), zero)
        if name == "divide_or_zero":
            return relation.when(arguments[1] == zero, zero, relation.call("divide", *arguments))
        return _OPERATORS[name](*arguments) if name in _OPERATORS else relation.call(name, *arguments)

    def _across_actions(self, name: str, operands: tuple[int, ...]) -> Value:
        relation = self.relation
        line = self._stored(self.program.matrices[operands[0]])
        if name == "dot":
            return total(map(operator.mul, line, self._stored(self.program.matrices[operands[1]])))
        if name == "mass":
            least = relation.call("minimum", *line)
            return relation.when(least < relation.number(0), least, total(line))
        picked = None
        for place, entry in enumerate(line):
            picked = relation.when(self.node(operands[1]) == relation.number(place), entry, picked)
        return picked

    def probe(self) -> Value:
        """Null wherever an input or a step is. Aggregates would skip such a row in silence."""
        program = self.program
        positive = {checked.node for checked in program.checks if checked.expr.data.low > 0}
        values = [value for matrix in program.matrices for value in self._stored(matrix)]
        for node, (name, operands, _) in enumerate(program.operations):
            if name in ("column", "pick", "log1p", "sqrt") or (
                name == "divide" and operands[1] not in positive
            ):
                values.append(self.node(node))
        return total(values)


def total(values: Iterable[Value]) -> Value:
    return reduce(operator.add, values)
