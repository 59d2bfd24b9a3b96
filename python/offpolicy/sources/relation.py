"""The few operations that an engine must offer for a plan to run inside it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

if TYPE_CHECKING:
    import polars as pl

#: An engine's own expression. It has Python's operators for arithmetic, comparisons and logic.
Value: TypeAlias = Any

#: Text that Unicode may also spell in another way has a character outside these.
NOT_PLAIN_TEXT = "[^ -~]"


class EngineError(Exception):
    """The engine did not answer a query."""


class Aggregate(NamedTuple):
    #: `sum`, `min`, `max`, `count`; or `rows`, which takes no value.
    kind: str
    value: Value


class Relation(ABC):
    """A query that has not run yet. Its columns have our own names, so no user's text becomes SQL."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def __getitem__(self, name: str) -> Value:
        return self.table[name]

    @abstractmethod
    def number(self, value: float) -> Value:
        """A float, to its last bit."""

    @abstractmethod
    def as_number(self, value: Value) -> Value:
        """Any number or truth value as a float."""

    @abstractmethod
    def when(self, condition: Value, then: Value, otherwise: Value = None) -> Value:
        """Null by default."""

    @abstractmethod
    def call(self, function: str, *arguments: Value) -> Value:
        """`divide`, `minimum`, `maximum`, `abs`, `exp`, `log1p`, `log2`, `power`, `floor`, `sqrt` or `cos`,
        of floats; `single`, which rounds to single precision; `is_null`; `is_not_plain`, for text that
        matches `NOT_PLAIN_TEXT`; or `append`, which takes a text and a string to put after it.
        """

    @abstractmethod
    def select(self, columns: Mapping[str, Value]) -> Self: ...

    @abstractmethod
    def aggregate(self, keys: Mapping[str, Value], aggregates: Mapping[str, Aggregate]) -> Self: ...

    @abstractmethod
    def join(self, lookup: pl.DataFrame, keys: Sequence[str]) -> Self:
        """With the `lookup`'s other columns, which are null where it lacks a row's keys."""

    @abstractmethod
    def top(self, name: str, count: int, within: Sequence[str], with_ties: bool = False) -> Self:
        """The rows with the greatest values of a column, in each group."""

    @abstractmethod
    def sample(self, share: float) -> Self: ...

    @abstractmethod
    def _arrow(self, are_numbers: bool) -> Any: ...

    def filter(self, condition: Value) -> Self:
        return type(self)(self.table.filter(condition))

    def distinct(self) -> Self:
        return type(self)(self.table.distinct())

    def head(self, rows: int) -> Self:
        return type(self)(self.table.limit(rows))

    def fetch(self, are_numbers: bool = True) -> pl.DataFrame:
        """If its columns `are_numbers` that floats can hold, NaN may come back as null."""
        import polars as pl

        try:
            return pl.DataFrame(self._arrow(are_numbers))
        except Exception as error:  # Each database's driver has errors of its own.
            raise EngineError(first_line(error)) from error


def first_line(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0]
