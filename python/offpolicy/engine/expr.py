"""Expressions: what to compute, written with ordinary operators and run in Rust."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._types import Array
from ..sources import Batch, Field
from .inputs import Input as Input

# What an expression has one value for.
CONSTANT, STEP, EPISODE, LOG = range(4)
_LEVEL_NAMES = {CONSTANT: "constant", STEP: "step", EPISODE: "episode", LOG: "log"}

LARGEST = sys.float_info.max
SMALLEST = sys.float_info.min

Operand: TypeAlias = "Expr | float"


class Check(NamedTuple):
    """A range that values must keep to, and what to say if they do not."""

    low: float
    high: float
    what: Field | str
    problem: str
    #: Quote the checked value, not the field's own.
    derived: bool


class Expr:
    """A number for each step, for each episode, or for the whole log.

    `op` names an operation of `rust/core/src/scores`. `data` is its number, `Input` or `Check`.
    """

    __slots__ = ("args", "data", "level", "op")
    #: Makes NumPy scalars defer to the operators here.
    __array_ufunc__ = None

    def __init__(self, op: str, args: tuple[Expr, ...], level: int, data: Any = 0.0) -> None:
        self.op = op
        self.args = args
        self.level = level
        self.data = data

    def __bool__(self) -> bool:
        raise TypeError("An expression has no truth value; multiply by a comparison instead.")

    def __add__(self, other: Operand) -> Expr:
        return self if other == 0 else _binary("add", self, other)

    def __sub__(self, other: Operand) -> Expr:
        return self if other == 0 else _binary("subtract", self, other)

    def __mul__(self, other: Operand) -> Expr:
        return self if other == 1 else _binary("multiply", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return self if other == 1 else _binary("divide", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Operand) -> Expr:
        return _binary("subtract", other, self)

    def __rtruediv__(self, other: Operand) -> Expr:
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

    def minimum(self, other: Operand) -> Expr:
        return self if other == math.inf else _binary("minimum", self, other)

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
        check = Check(max(low, -LARGEST), min(high, LARGEST), what, problem, derived)
        return Expr("checked", (self,), self.level, check)

    def after(self, check: Expr) -> Expr:
        """The same values, for a pass that first makes another expression's checks."""
        return Expr("after", (check, self), self.level)


def constant(value: Operand) -> Expr:
    if isinstance(value, Expr):
        return value
    if not hasattr(value, "__float__"):
        raise TypeError(f"An expression has an unsupported operand: {value!r}.")
    return Expr("constant", (), CONSTANT, float(value))


def _binary(op: str, first: Operand, second: Operand) -> Expr:
    left = first if isinstance(first, Expr) else constant(first)
    right = second if isinstance(second, Expr) else constant(second)
    if left.level == right.level or right.level == CONSTANT:
        return Expr(op, (left, right), left.level)
    if left.level == CONSTANT:
        return Expr(op, (left, right), right.level)
    one = _LEVEL_NAMES[left.level]
    other = _LEVEL_NAMES[right.level]
    raise TypeError(f"Cannot {op} a value for each {one} and one for each {other}.")


def spread(value: Operand, level: int) -> Expr:
    """Repeats a constant for each step or episode."""
    if not isinstance(value, Expr) or value.level == CONSTANT:
        return Expr("ones", (), level, float(level == STEP)) * value
    if value.level != level:
        raise TypeError(
            f"Expected a value for each {_LEVEL_NAMES[level]}, not for each {_LEVEL_NAMES[value.level]}."
        )
    return value


def arguments_first(expr: Expr, done: Container[Expr]) -> Iterator[Expr]:
    """`expr` and its parts that are not `done`, each after its arguments. A mean is not taken apart.

    The caller adds each part to `done` before it asks for the next.
    """
    waiting = [expr]
    while waiting:
        part = waiting[-1]
        for argument in part.args:
            if argument not in done and part.op != "mean":
                waiting.append(argument)
                break
        else:
            yield waiting.pop()


def parts_of(expr: Expr) -> set[Expr]:
    """`expr` and all that it is made of."""
    parts: set[Expr] = set()
    waiting = [expr]
    while waiting:
        part = waiting.pop()
        parts.add(part)
        waiting += [argument for argument in part.args if argument not in parts]
    return parts


def column(load: Callable[[Batch], Array], fields: Sequence[Field]) -> Expr:
    return Expr("column", (), STEP, Input(load, fields))


def field_column(field: Field, per_episode: bool = False) -> Expr:
    return Expr("column", (), STEP, Input(lambda batch: batch.numbers(field, per_episode), [field], [field]))


def lookup(load: Callable[[Batch], Array], fields: Sequence[Field]) -> Expr:
    """A `column` whose value follows from a row's ids alone, so that a database can join it to its rows."""
    return Expr("column", (), STEP, Input(load, fields, is_lookup=True))


def finite(value: Expr, what: Field | str) -> Expr:
    return value.checked(-LARGEST, LARGEST, what, "must be a finite number")


def matrix(source: Input) -> Expr:
    """An operand of `pick`, `dot` and `mass`, or a table with a line for each segment."""
    return Expr("matrix", (), CONSTANT, source)


def table(lines: Array) -> Expr:
    return matrix(Input(lambda batch: lines))
