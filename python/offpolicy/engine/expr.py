"""Expressions: what to compute, written with ordinary operators and run in Rust."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._core import Expr as Expr
from .._core import constant as constant
from .._core import spread as spread
from .._types import Array
from ..sources import Batch, Field

# What an expression has one value for.
CONSTANT, STEP, EPISODE, LOG = range(4)
LARGEST = sys.float_info.max
SMALLEST = sys.float_info.min

Operand: TypeAlias = "Expr | float"


class Input:
    """A column or matrix that `load` works out for each batch, from these `fields`."""

    __slots__ = ("_last", "fields", "load")

    def __init__(self, load: Callable[[Batch], Any], fields: Sequence[Field] = ()) -> None:
        self.load, self.fields = load, tuple(fields)
        self._last: tuple[Batch, Any] | None = None

    def __call__(self, batch: Batch) -> Any:
        """The loaded value. The last is kept, so that later passes over a log in memory are free."""
        last = self._last
        if last is None or last[0] is not batch:
            last = self._last = batch, self.load(batch)
        return last[1]

    def take(self, batch: Batch) -> Any:
        """The same, for a caller that will change it."""
        value, self._last = self(batch), None
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Input, (self.load, self.fields)


class Check(NamedTuple):
    """The data of `Expr.checked`: a range that values must keep to, and what to say if they do not."""

    low: float
    high: float
    what: Field | str
    problem: str
    #: Quote the checked value, not the field's own.
    derived: bool = False


def column(load: Callable[[Batch], Array], fields: Sequence[Field]) -> Expr:
    return Expr("column", (), STEP, Input(load, fields))


def field_column(field: Field, per_episode: bool = False) -> Expr:
    return column(lambda batch: batch.numbers(field, per_episode), [field])


def finite(value: Expr, what: Field | str) -> Expr:
    return value.checked(-LARGEST, LARGEST, what, "must be a finite number")


def matrix(source: Input) -> Expr:
    """An operand of `pick`, `dot` and `mass`, or a table with a line for each segment."""
    return Expr("matrix", (), CONSTANT, source)


def table(lines: Array) -> Expr:
    return matrix(Input(lambda batch: lines))
