"""Expressions: what to compute, written with ordinary operators and run in Rust."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._types import Array
from ..sources import Batch, Field

# What an expression has one value for.
CONSTANT, STEP, EPISODE, LOG = range(4)
_LEVELS = ("constant", "step", "episode", "log")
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

    def __reduce__(self) -> tuple[Any, ...]:
        return Input, (self.load, self.fields)


class Check(NamedTuple):
    """A range that values must keep to, and what to say if they do not."""

    low: float
    high: float
    what: Field | str
    problem: str
    #: Quote the checked value, not the field's own.
    derived: bool = False


class Expr:
    """A number for each step, for each episode, or for the whole log."""

    __slots__ = ("args", "data", "level", "op")

    def __init__(self, op: str, args: tuple[Expr, ...], level: int, data: Any = 0.0) -> None:
        self.op = op
        self.args = args
        self.level = level
        self.data = data

    def __add__(self, other: Operand) -> Expr:
        return self if other == 0 else _binary("add", self, other)

    def __sub__(self, other: Operand) -> Expr:
        return self if other == 0 else _binary("subtract", self, other)

    def __rsub__(self, other: float) -> Expr:
        return _binary("subtract", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return self if other == 1 else _binary("multiply", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return self if other == 1 else _binary("divide", self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return _binary("divide", other, self)

    def __neg__(self) -> Expr:
        return 0.0 - self

    def __abs__(self) -> Expr:
        return Expr("abs", (self,), self.level)

    def __le__(self, other: Operand) -> Expr:
        """1 where it holds, else 0."""
        return _binary("at_most", self, other)

    def __ge__(self, other: Operand) -> Expr:
        return _binary("at_most", other, self)

    def __bool__(self) -> bool:
        raise TypeError("An expression has no truth value; multiply by a comparison instead.")

    __radd__, __rmul__ = __add__, __mul__
    # Makes NumPy scalars defer to the operators above.
    __array_ufunc__ = None

    def minimum(self, other: Operand) -> Expr:
        return self if other == float("inf") else _binary("minimum", self, other)

    def maximum(self, other: Operand) -> Expr:
        return _binary("maximum", self, other)

    def divide_or_zero(self, other: Operand) -> Expr:
        return _binary("divide_or_zero", self, other)

    def exp(self) -> Expr:
        return Expr("exp", (self,), self.level)

    def log1p(self) -> Expr:
        return Expr("log1p", (self,), self.level)

    def sqrt(self) -> Expr:
        return Expr("sqrt", (self,), self.level)

    def cos(self) -> Expr:
        return Expr("cos", (self,), self.level)

    def checked(
        self, low: float, high: float, what: Field | str, problem: str, derived: bool = False
    ) -> Expr:
        """The same values. A pass that meets one outside `[low, high]` refuses the log."""
        return Expr(
            "checked",
            (self,),
            self.level,
            Check(max(low, -LARGEST), min(high, LARGEST), what, problem, derived),
        )

    def after(self, check: Expr) -> Expr:
        """The same values, for a pass that also makes another expression's checks, first."""
        return Expr("after", (check, self), self.level)


def constant(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else Expr("constant", (), CONSTANT, float(value))


def _binary(op: str, first: Operand, second: Operand) -> Expr:
    a = first if type(first) is Expr else constant(first)
    b = second if type(second) is Expr else constant(second)
    if a.level != b.level and a.level and b.level:
        raise TypeError(
            f"Cannot {op} a value for each {_LEVELS[a.level]} and one for each {_LEVELS[b.level]}."
        )
    return Expr(op, (a, b), a.level or b.level)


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


def spread(value: Operand, level: int) -> Expr:
    """Repeats a constant for each step or episode."""
    if type(value) is Expr and value.level == level:
        return value
    value = constant(value)
    if value.level == CONSTANT:
        ones = Expr("ones", (), level, float(level == STEP))
        return ones if value.op == "constant" and value.data == 1 else ones * value
    raise TypeError(f"Expected a value for each {_LEVELS[level]}, not for each {_LEVELS[value.level]}.")
