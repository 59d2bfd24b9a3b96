"""Rows held in memory, and the fields that name their columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._types import Array, Column, Flags, Floats, Indices, Values
from ..errors import BadRows, InputError
from .values import (
    adopt_column,
    contiguous,
    describe,
    is_text,
    missing,
    row_labels,
    to_ids,
    to_numbers,
    to_series,
)


class Field:
    """A column name or an array, with the role that it plays."""

    __slots__ = ("array", "column", "headers", "index", "name", "role")

    def __init__(self, spec: Column, role: str) -> None:
        self.role = role
        self.column: str | None = spec if isinstance(spec, str) else None
        #: A series' name, a frame's column labels, and a pandas object's row labels.
        self.name = self.column
        self.headers: list[Any] | None = None
        self.index: Any = None
        self.array: Values = None
        if self.column is None:
            self.array = adopt_column(spec)
            if type(spec) is not np.ndarray:
                self.name, self.index = getattr(spec, "name", None) or None, row_labels(spec)
                self.headers = list(spec.columns) if hasattr(spec, "columns") else None
            if not getattr(self.array, "shape", None):
                raise InputError(f"{role} must be an array, or the name of a column as text, not {spec!r}.")

    @classmethod
    def each(cls, specs: Any, role: str, split: bool = False) -> tuple[Field, ...]:
        """One field for each name in a list; with `split`, also for a frame's columns or a list's series."""
        if specs is None or type(specs) is np.ndarray:
            return () if specs is None else (cls(specs, role),)
        if split and hasattr(specs, "columns"):
            return tuple(cls(specs[name], role) for name in specs.columns)
        listed = list(specs) if isinstance(specs, list | tuple) or type(specs).__name__ == "Index" else []
        if listed and all(isinstance(own, str) or (split and hasattr(own, "name")) for own in listed):
            return tuple(cls(spec, role) for spec in listed)
        return (cls(specs, role),)

    def __str__(self) -> str:
        return self.role if self.column is None else f"{self.role} column {self.column!r}"


def _row_number(position: int) -> str:
    return f"row {position}"


class Batch:
    """Some rows of a log. Arrays of shape (episodes, steps) are read row by row."""

    #: Whether the work on it goes on in other rows, which a refusal then leaves uncounted.
    is_chunk = False

    def __init__(
        self,
        data: Any,
        shape: tuple[int, ...],
        *,
        positions: slice | Indices | None = None,
        part: int = 0,
        place: Callable[[int], str] = _row_number,
        decimal: str | None = None,
    ) -> None:
        self.data, self.shape, self.rows = data, shape, math.prod(shape)
        #: Where the rows lie in the whole log, if they are only part of it.
        self._positions = positions
        #: Numbers a source's batches, for independent random streams.
        self.part = part
        self.place, self.decimal = place, decimal
        #: What was worked out from these rows once, by whatever key its owner chose.
        self.cache: dict[Any, Any] = {}

    @property
    def positions(self) -> Indices:
        found = self._positions if self._positions is not None else slice(0, self.rows)
        return np.arange(found.start, found.stop) if isinstance(found, slice) else found

    def raw(self, field: Field, per_episode: bool = False) -> Values:
        """The field with one leading axis, of rows. `per_episode` allows one value for each episode."""
        if field.index is not None:
            self._require_aligned(field)
        if field.column is None:
            values = field.array if self._positions is None else field.array[self._positions]
        elif (values := self.cache.get(field.column)) is None:
            values = self.cache[field.column] = adopt_column(self.data[field.column])
        if len(self.shape) == 2 or len(values) != self.rows:
            return adopt_column(self._by_row(values, field, per_episode))
        return values

    def _by_row(self, values: Values, field: Field, per_episode: bool) -> Values:
        if len(self.shape) == 2 and values.shape[:2] == self.shape:
            return values.reshape(self.rows, *values.shape[2:])
        if len(self.shape) == 2 and per_episode and len(values) == self.shape[0]:
            return values[np.repeat(np.arange(self.shape[0]), self.shape[1])]
        raise InputError(f"{field} has shape {values.shape}, but the rewards have shape {self.shape}.")

    def _require_aligned(self, field: Field) -> None:
        """Rows match by position, so the same labels in another order are a mistake."""
        known = self.cache.setdefault(
            row_labels, field.index if (own := row_labels(self.data)) is None else own
        )
        if not known.equals(field.index) and len(known) == len(field.index) and known.isin(field.index).all():
            raise InputError(
                f"{field} has the log's index in another order. Use .reindex(), "
                "or .to_numpy() to match by position."
            )

    def numbers(self, field: Field, per_episode: bool = False) -> Array:
        """One number for each row, with NaN where there is none."""
        values = self._single(field, per_episode)
        if (numbers := self.cache.get((field.column, "numbers"))) is None:
            if (numbers := to_numbers(values, self.decimal)) is None:
                raise InputError(f"{field} must hold numbers, not {values.dtype}.")
            if field.column is not None and is_text(values):
                self.cache[field.column, "numbers"] = numbers
        return numbers

    def moments(self, field: Field, per_episode: bool = False, relative: bool = False) -> Floats:
        """Numbers or dates, as numbers that keep their order: if `relative`, only within this batch."""
        numbers = self.numbers(field, per_episode)
        if not abs(numbers[0]) < 2**53 and is_text(values := self.raw(field, per_episode)):
            from .text import parse_times

            numbers = parse_times(values).to_numpy()
        problem = "must be a number, or a date whose day and month cannot be mixed up, such as 2027-01-31"
        self.require(np.isfinite(numbers), field, problem)
        # Nanoseconds since 1970 need more digits than a float has; their differences do not.
        huge = relative and numbers.dtype == np.int64 and abs(numbers[0]) > 2**53
        return np.ascontiguousarray(numbers - numbers.min() if huge else numbers, np.float64)

    def keys(self, field: Field, per_episode: bool = False) -> Values:
        """One id for each row. None may be missing."""
        values = self._single(field, per_episode)
        if (absent := missing(values)) is not None:
            self.require(
                ~absent,
                field,
                "must have a value (fill the gaps with a label of their own)"
                if field.role == "by"
                else "must have a value",
            )
        return to_ids(values, field)

    def matrix(self, fields: tuple[Field, ...]) -> Floats:
        """A line of numbers for each row: from several columns, a column of lists, or an array."""
        if len(fields) > 1:
            return np.column_stack([self.numbers(field) for field in fields]).astype(np.float64, copy=False)
        values = self.raw(fields[0])
        if not isinstance(values, np.ndarray) and hasattr(values.dtype, "inner"):
            lists = values.arr.to_list() if hasattr(values.dtype, "size") else values
            lengths = lists.list.len().fill_null(0).to_numpy()
            self.require(lengths == lengths[0], fields[0], f"must have {lengths[0]} entries in every row")
            values = lists.explode().cast(float).to_numpy().reshape(self.rows, -1)
        if not isinstance(values, np.ndarray) or values.ndim < 2 or not values.size:
            raise InputError(f"{fields[0]} must have a value for every action in each row.")
        try:
            return contiguous(values.astype(np.float64, copy=False))
        except (TypeError, ValueError) as error:
            raise InputError(f"{fields[0]} must hold numbers: {error}.") from None

    def _single(self, field: Field, per_episode: bool) -> Values:
        values = self.raw(field, per_episode)
        if len(values.shape) == 1:
            return values
        if values.shape[1:] != (1,):
            raise InputError(f"{field} must have one value in each row, but has shape {values.shape}.")
        return values[:, 0]

    def require(self, good: Flags, what: Field | str, problem: str, shown: Values = None) -> None:
        """Refuses the rows that are not `good`, quoting the field or the `shown` values."""
        if not good.all():
            raise self.refusal(np.flatnonzero(~good), what, problem, shown)

    def refusal(self, rows: Indices, what: Field | str, problem: str, shown: Values = None) -> BadRows:
        first = int(rows.min())
        if shown is None and isinstance(what, Field):
            shown = self.raw(what, per_episode=True)
        value = shown[first]
        value = (
            value.to_list()
            if hasattr(value, "to_list")
            else value.tolist()
            if hasattr(value, "tolist")
            else value
        )
        positions = self.positions[rows]
        error = BadRows(str(what), problem, describe(value), self.place(int(positions.min())), positions)
        error.counted_all = not self.is_chunk
        return error

    def take(self, rows: slice | Indices) -> Batch:
        return _Selection(self, rows)

    def chunks(self, size: int) -> Iterator[tuple[slice, Batch]]:
        for start in range(0, self.rows, max(size, 1)):
            rows = slice(start, min(start + max(size, 1), self.rows))
            yield rows, self if size >= self.rows else self.take(rows)

    def frame(self, columns: Iterable[str]) -> Any:
        import polars as pl

        return pl.DataFrame({column: to_series(self.raw(Field(column, "the"), True)) for column in columns})


class _Selection(Batch):
    """A view of some of another batch's rows."""

    def __init__(self, parent: Batch, rows: slice | Indices) -> None:
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        super().__init__(parent.data, (count,), part=parent.part, place=parent.place, decimal=parent.decimal)
        self._parent, self._rows = parent, rows
        self.is_chunk = isinstance(rows, slice) and count < parent.rows
        if parent._positions is None:
            self._positions = rows
        else:
            self._positions = parent._positions = parent.positions
            self._positions = self._positions[rows]

    def take(self, rows: slice | Indices) -> Batch:
        own = self._rows
        if not isinstance(own, slice):
            return _Selection(self._parent, own[rows])
        if isinstance(rows, slice):
            return _Selection(self._parent, slice(own.start + rows.start, own.start + rows.stop))
        return _Selection(self._parent, own.start + rows)

    def raw(self, field: Field, per_episode: bool = False) -> Values:
        return self._parent.raw(field, per_episode)[self._rows]
