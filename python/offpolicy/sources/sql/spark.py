"""Queries of a Spark frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import polars as pl
from pyspark.sql import Window, functions

from ..relation import NOT_PLAIN_TEXT, Aggregate, Relation, Value

_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "divide": functions.try_divide,
    "minimum": functions.least,
    "maximum": functions.greatest,
    "floor": lambda value: functions.floor(value).cast("double"),
    "single": lambda value: value.cast("float"),
    "is_null": functions.isnull,
    "append": lambda text, ending: functions.concat(text, functions.lit(ending)),
    "is_not_plain": lambda text: text.rlike(NOT_PLAIN_TEXT),
}


def _named(columns: Mapping[str, Value]) -> list[Value]:
    return [value.alias(name) for name, value in columns.items()]


def _reduced(aggregate: Aggregate) -> Value:
    if aggregate.kind == "rows":
        return functions.count(functions.lit(1))
    return getattr(functions, aggregate.kind)(aggregate.value)


class SparkRelation(Relation):
    def __getitem__(self, name: str) -> Value:
        return functions.col(name)

    def number(self, value: float) -> Value:
        return functions.lit(float(value))

    def as_number(self, value: Value) -> Value:
        return value.cast("double")

    def when(self, condition: Value, then: Value, otherwise: Value = None) -> Value:
        return functions.when(condition, then).otherwise(otherwise)

    def call(self, function: str, *arguments: Value) -> Value:
        return (_FUNCTIONS.get(function) or getattr(functions, function))(*arguments)

    def select(self, columns: Mapping[str, Value]) -> Self:
        return type(self)(self.table.select(*_named(columns)))

    def aggregate(self, keys: Mapping[str, Value], aggregates: Mapping[str, Aggregate]) -> Self:
        columns = {name: _reduced(each) for name, each in aggregates.items()}
        return type(self)(self.table.groupBy(*_named(keys)).agg(*_named(columns)))

    def join(self, lookup: pl.DataFrame, keys: Sequence[str]) -> Self:
        known = {key: f"known_{key}" for key in keys}
        small = self.table.sparkSession.createDataFrame(lookup.rename(known).to_arrow())
        matches = [self[key].eqNullSafe(self[name]) for key, name in known.items()]
        return type(self)(self.table.join(functions.broadcast(small), matches, "left").drop(*known.values()))

    def top(self, name: str, count: int, within: Sequence[str], with_ties: bool = False) -> Self:
        falling = self[name].desc()
        if not within and not with_ties:
            return type(self)(self.table.orderBy(falling).limit(count))
        place = functions.rank() if with_ties else functions.row_number()
        ranked = self.table.withColumn("place", place.over(Window.partitionBy(*within).orderBy(falling)))
        return type(self)(ranked.filter(self["place"] <= count))

    def sample(self, share: float) -> Self:
        return type(self)(self.table.sample(fraction=share, seed=0))

    def _arrow(self, are_numbers: bool) -> Any:
        return self.table.toArrow()
