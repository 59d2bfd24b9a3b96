"""Ibis tables, in any database."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import ibis
import polars as pl
import pyarrow as pa

from ..._types import Values
from ...errors import InputError
from .. import frames
from ..field import Field
from ..relation import NOT_PLAIN_TEXT, Aggregate, Relation, Value
from .source import DatabaseSource, reading


def _log1p(value: Value) -> Value:
    """Without the loss of digits in 1 + x (Goldberg 1991, theorem 4)."""
    shifted = 1 + value
    return (shifted == 1).ifelse(value, value * shifted.ln() / (shifted - 1))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "divide": lambda numerator, denominator: numerator / denominator,
    "minimum": ibis.least,
    "maximum": ibis.greatest,
    "log1p": _log1p,
    # PostgreSQL has logarithms to a base only for its slow decimals.
    "log2": lambda value: value.ln() * (1 / math.log(2)),
    "power": lambda base, exponent: base**exponent,
    "floor": lambda value: value.floor().cast("float64"),
    "single": lambda value: value.cast("float32"),
    "is_null": lambda value: value.isnull(),
    "append": lambda text, ending: text.concat(ending),
    "is_not_plain": lambda text: text.re_search(NOT_PLAIN_TEXT),
}


class IbisRelation(Relation):
    def number(self, value: float) -> Value:
        # Databases read a bare 0.1 as a decimal, and not all of them round that to the nearest float.
        return ibis.literal(repr(float(value))).cast("float64")

    def as_number(self, value: Value) -> Value:
        return (value.cast("int32") if value.type().is_boolean() else value).cast("float64")

    def when(self, condition: Value, then: Value, otherwise: Value = None) -> Value:
        return ibis.cases((condition, then), else_=otherwise)

    def call(self, function: str, *arguments: Value) -> Value:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*arguments)
        return getattr(arguments[0], function)()

    def select(self, columns: Mapping[str, Value]) -> Self:
        return type(self)(self.table.select(**columns))

    def aggregate(self, keys: Mapping[str, Value], aggregates: Mapping[str, Aggregate]) -> Self:
        columns = {name: self._reduced(each).name(name) for name, each in aggregates.items()}
        by = [value.name(name) for name, value in keys.items()]
        return type(self)(self.table.aggregate(list(columns.values()), by=by))

    def _reduced(self, aggregate: Aggregate) -> Value:
        if aggregate.kind == "rows":
            return self.table.count()
        return getattr(self._in_each_row(aggregate.value), aggregate.kind)()

    def _in_each_row(self, value: Value) -> Value:
        """Ibis aggregates no constant, unless it seems to depend on a column."""
        if not isinstance(value, ibis.Scalar):
            return value
        return self.when(self[self.table.columns[0]].isnull(), value, value)

    def join(self, lookup: pl.DataFrame, keys: Sequence[str]) -> Self:
        small = ibis.memtable(lookup.to_arrow())
        matches = []
        for key in keys:
            known = small[key].cast(self[key].type())
            # PostgreSQL hashes only a plain equality.
            matches.append(self[key].identical_to(known) if lookup[key].has_nulls() else self[key] == known)
        looked_up = [small[name] for name in lookup.columns if name not in keys]
        return type(self)(self.table.left_join(small, matches).select(*self.table.columns, *looked_up))

    def top(self, name: str, count: int, within: Sequence[str], with_ties: bool = False) -> Self:
        falling = ibis.desc(name)
        if not within and not with_ties:
            return type(self)(self.table.order_by(falling).limit(count))
        place = ibis.rank() if with_ties else ibis.row_number()
        ranked = self.table.mutate(place=place.over(ibis.window(group_by=list(within), order_by=falling)))
        return type(self)(ranked.filter(ranked["place"] < count))

    def sample(self, share: float) -> Self:
        return type(self)(self.table.sample(share))

    def _arrow(self, are_numbers: bool) -> Any:
        if are_numbers and ibis.get_backend(self.table).name == "postgres":
            # Arrow would come through a cursor, for which PostgreSQL uses no parallel workers.
            return pa.Table.from_pandas(self.table.execute(limit=None), preserve_index=False)
        return self.table.to_pyarrow()


class IbisSource(DatabaseSource):
    computes = True

    def __init__(self, table: Any) -> None:
        if not isinstance(table, ibis.Table):
            raise InputError(f"data must be a whole Ibis table, not {type(table).__name__}.")
        super().__init__(list(table.columns))
        self.table = table

    def glimpse(self, field: Field) -> Values:
        (name,) = self.select([field])
        return pl.DataFrame(ibis.schema({"c": self.table[name].type()}).to_pyarrow().empty_table())["c"]

    def relation(self, columns: Mapping[str, str]) -> Relation:
        chosen = self.table.select(*(self.table[stored].name(name) for name, stored in columns.items()))
        return IbisRelation(chosen)

    def _count_rows(self) -> int:
        with reading():
            return int(self.table.count().to_pyarrow().as_py())

    def _arrow_batches(self, columns: list[str]) -> Iterator[Any]:
        chosen = self.relation({f"c{place}": name for place, name in enumerate(columns)})
        yield from chosen.table.to_pyarrow_batches(chunk_size=frames.BATCH_ROWS // 4)
