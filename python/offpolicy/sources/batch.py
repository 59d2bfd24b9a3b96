"""Rows held in memory, read by the role of each column."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._cached import cached_property
from .._types import Array, Codes, Flags, Floats, Indices, Values
from ..errors import BadRows, InputError
from .field import ActionField, DerivedField, Field, JointField
from .ids import factorize, joint_ids
from .values import (
    adopt_column,
    components_of,
    contiguous,
    describe,
    is_list,
    is_temporal,
    is_text,
    list_entries,
    list_lengths,
    missing,
    row_labels,
    to_ids,
    to_numbers,
    to_series,
)

if TYPE_CHECKING:
    from .dialect import Dialect


def _row_number(position: int) -> str:
    return f"row {position}"


def _whole_column(data: Any, field: Field) -> list[Values]:
    return [adopt_column(data[field.column])]


@dataclass
class Origin:
    """Where a batch comes from. Views of the batch share it."""

    #: The batch's number among its source's.
    part: int = 0
    place: Callable[[int], str] = _row_number
    #: `None` if the batch is the whole log, and so can speak for its own columns.
    dialect: Dialect | None = None
    #: Whether some result rests on which rows the batch holds, and in what order.
    order_matters: bool = False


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
        origin: Origin | None = None,
    ) -> None:
        self.data = data
        self.shape = shape
        self.rows = math.prod(shape)
        #: Where the rows lie in the whole log, if they are only part of it.
        self._positions = positions
        self.origin = origin or Origin()
        #: What was worked out from these rows once, by whatever key its owner chose.
        self.cache: dict[Any, Any] = {}

    @property
    def part(self) -> int:
        """Numbers a source's batches, for random streams. Passes that read it must get the same batches."""
        self.origin.order_matters = True
        return self.origin.part

    @property
    def positions(self) -> Indices:
        where = self._positions if self._positions is not None else slice(0, self.rows)
        return np.arange(where.start, where.stop) if isinstance(where, slice) else where

    @cached_property
    def dialect(self) -> Dialect:
        if self.origin.dialect is None:
            from .dialect import Dialect

            self.origin.dialect = Dialect(partial(_whole_column, self.data))
        return self.origin.dialect

    def raw(self, field: Field, per_episode: bool = False) -> Values:
        """The field with one leading axis, of rows. `per_episode` allows one value for each episode."""
        if not isinstance(field, JointField):
            return self._stored(field, per_episode)
        import polars as pl

        parts = [to_series(self._single(part, per_episode)) for part in field.parts]
        return pl.DataFrame({str(place): part for place, part in enumerate(parts)}).to_struct()

    def of_episodes(self, field: Field, rows: Indices) -> Values:
        """Where each episode is stored as one row: the cells of these rows' episodes, lists left whole."""
        values = self._unshaped(field)
        if len(values) != self.shape[0]:
            raise InputError(f"{field} has shape {values.shape}, but the rewards have shape {self.shape}.")
        return cells_at(values, rows // self.shape[1])

    def _unshaped(self, field: Field) -> Values:
        if field.index is not None:
            self._require_aligned(field)
        if field.column is None:
            return field.array if self._positions is None else field.array[self._positions]
        if (values := self.cache.get(field.column)) is None:
            values = self.cache[field.column] = adopt_column(self.data[field.column])
        return values

    def _stored(self, field: Field, per_episode: bool) -> Values:
        if isinstance(field, DerivedField):
            return field.compute(self)
        values = self._unshaped(field)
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
        labels = row_labels(self.data)
        known = self.cache.setdefault(row_labels, field.index if labels is None else labels)
        if not known.equals(field.index) and len(known) == len(field.index) and known.isin(field.index).all():
            raise InputError(
                f"{field} has the log's index in another order. Use .reindex(), "
                "or .to_numpy() to match by position."
            )

    def _single(self, field: Field, per_episode: bool) -> Values:
        values = self.raw(field, per_episode)
        if len(values.shape) == 1:
            return values
        if values.shape[1:] != (1,):
            raise InputError(f"{field} must have one value in each row, but has shape {values.shape}.")
        return adopt_column(values[:, 0])

    def numbers(self, field: Field, per_episode: bool = False) -> Array:
        """One number for each row, with NaN where there is none."""
        values = self._single(field, per_episode)
        if (numbers := self.cache.get((field.column, "numbers"))) is None:
            numbers = self.as_numbers(field, values)
            if field.column is not None and is_text(values):
                self.cache[field.column, "numbers"] = numbers
        return numbers

    def as_numbers(self, field: Field, values: Values) -> Array:
        """The same for any of the field's values, such as the entries of its lists."""
        if is_text(values):
            values = self.dialect.numbers(field, values.cast(str))
        if (numbers := to_numbers(values)) is not None:
            return numbers
        advice = ""
        if is_temporal(values):
            advice = " Turn it into a number in the unit that you mean, such as seconds."
        elif isinstance(field, ActionField | JointField):
            advice = " For other ids, pass actions= to Log."
        raise InputError(f"{field} must hold numbers, not {values.dtype}.{advice}")

    def moments(self, field: Field, per_episode: bool = False, relative: bool = False) -> Floats:
        """Numbers or dates, as numbers that keep their order: if `relative`, only within this batch."""
        values = self._single(field, per_episode)
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and not _is_long(values):
            numbers = np.ascontiguousarray(values, np.float64)
        else:
            from .order import in_order

            numbers = in_order(field, values, self.dialect, relative)
        problem = "must be a number, or a date whose day and month cannot be mixed up, such as 2027-01-31"
        self.require(np.isfinite(numbers), field, problem)
        return numbers

    def keys(self, field: Field, per_episode: bool = False) -> Values:
        """One id for each row. None may be missing."""
        if (ids := self.cache.get((field.column, "ids"))) is not None:
            return ids
        if isinstance(field, ActionField | JointField):
            components = self._components(field, per_episode)
        else:
            components = [(field, self._single(field, per_episode))]
        ids = joint_ids([self.as_ids(part, values) for part, values in components])
        if field.column is not None and len(self.shape) == 1 and is_text(self.raw(field, per_episode)):
            self.cache[field.column, "ids"] = ids
        return ids

    def numbered(self, fields: Iterable[Field], per_episode: bool = False) -> tuple[Codes, Indices]:
        """Numbers the rows' distinct ids in order of appearance, and finds each one's first row."""
        fields = list(fields)
        columns = [self.raw(field, per_episode) for field in fields]
        if all(map(is_text, columns)):
            # Reading each spelling once is much quicker. If one is bad, the refusal must count all its rows.
            spellings, firsts = factorize(columns)
            with suppress(BadRows):
                distinct = self.take(firsts)
                codes, kept = factorize([distinct.keys(field, per_episode) for field in fields])
                return (spellings, firsts) if len(kept) == len(firsts) else (codes[spellings], firsts[kept])
        return factorize([self.keys(field, per_episode) for field in fields])

    def lacks(self, field: Field, per_episode: bool = False) -> Flags:
        """The rows that have no id."""
        values = self._single(field, per_episode)
        absent = missing(self.dialect.ids(field, values) if is_text(values) else values)
        if absent is None:
            return np.zeros(self.rows, bool)
        if is_text(values):
            # An id that lost its digits is a fault, and no gap.
            return absent & ~values.cast(str).str.contains(r"\d").fill_null(False).to_numpy()  # type: ignore[no-any-return]
        return absent

    def as_ids(self, field: Field, values: Values, rows: Indices | None = None) -> Values:
        """The same for any of the field's values, which lie in these `rows`; by default, one in each."""

        def refuse(is_bad: Flags, problem: str) -> BadRows:
            return self.refusal(np.flatnonzero(is_bad) if rows is None else rows[is_bad], field, problem)

        ids = self.dialect.ids(field, values) if is_text(values) else values
        if (absent := missing(ids)) is not None:
            if is_text(values) and values.filter(absent).head(1).cast(str).str.contains(r"\d").any():
                raise refuse(absent, "must be written with all its digits")
            raise refuse(absent, "must have a value")
        ids = to_ids(ids, field)
        if isinstance(ids, np.ndarray) and ids.dtype.kind == "f":
            is_rounded = abs(ids) >= 2.0 ** (np.finfo(ids.dtype).nmant + 1)
            if is_rounded.any():
                raise refuse(
                    is_rounded, "must hold ids this long as integers or text, since floats round them"
                )
        return ids

    def _components(self, field: Field, per_episode: bool) -> list[tuple[Field, Values]]:
        """The values of each component of an action, with the field that holds them."""
        if isinstance(field, JointField):
            return [(part, self._single(part, per_episode)) for part in field.parts]
        values = self.raw(field, per_episode)
        if isinstance(values, np.ndarray):
            return [(field, adopt_column(column)) for column in values.reshape(self.rows, -1).T]
        if is_list(values):
            self._common_length(field, values)
        return [(field, column) for column in components_of(values)]

    def coordinates(self, field: Field) -> Floats:
        """A continuous action: (rows, components)."""
        columns = [self.as_numbers(part, values) for part, values in self._components(field, False)]
        return np.column_stack(columns).astype(np.float64, copy=False)

    def points(self, field: Field) -> Array:
        """The same as one value for each row: a number, or a record of several."""
        lines = self.coordinates(field)
        width = lines.shape[1]
        return lines[:, 0] if width == 1 else lines.view([("", np.float64)] * width)[:, 0]

    def matrix(self, fields: tuple[Field, ...]) -> Floats:
        """A line of numbers for each row: from several columns, a column of lists, or an array."""
        if len(fields) > 1:
            return np.column_stack([self.numbers(field) for field in fields]).astype(np.float64, copy=False)
        field = fields[0]
        values = self.raw(field)
        if is_list(values):
            width = self._common_length(field, values)
            values = self.as_numbers(field, list_entries(values)).reshape(self.rows, width)
        if not isinstance(values, np.ndarray) or values.ndim < 2 or not values.size:
            raise InputError(f"{field} must have a value for every action in each row.")
        try:
            return contiguous(values.astype(np.float64, copy=False))
        except (TypeError, ValueError) as error:
            raise InputError(f"{field} must hold numbers: {error}.") from None

    def _common_length(self, field: Field, lists: Values) -> int:
        lengths = list_lengths(lists)
        self.require(lengths > 0, field, "must have a value")
        usual = int(np.bincount(lengths).argmax())
        self.require(lengths == usual, field, f"must have {usual} entries in every row")
        return usual

    def require(self, good: Flags, what: Field | str, problem: str, shown: Values = None) -> None:
        """Refuses the rows that are not `good`, quoting the field or the `shown` values."""
        if not good.all():
            raise self.refusal(np.flatnonzero(~good), what, problem, shown)

    def refusal(self, rows: Indices, what: Field | str, problem: str, shown: Values = None) -> BadRows:
        if shown is None and isinstance(what, Field):
            shown = self.raw(what, per_episode=True)
        value = shown[int(rows.min())]
        if isinstance(what, JointField) and isinstance(value, dict):
            value = tuple(value.values())
        positions = self.positions[rows]
        place = self.origin.place(int(self.positions[rows.min()]))
        error = BadRows(str(what), problem, describe(value), place, positions)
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


def cells_at(values: Values, rows: Indices) -> Values:
    """Rows that follow each other are not copied."""
    is_run = len(rows) and bool(np.all(np.diff(rows) == 1))
    return values[int(rows[0]) : int(rows[-1]) + 1] if is_run else values[rows]


def _is_long(numbers: Array) -> bool:
    """Whether these are whole numbers that floats would round."""
    return numbers.dtype.kind in "iu" and max(int(numbers.max()), -int(numbers.min())) >= 2**53


class _Selection(Batch):
    """A view of some of another batch's rows."""

    def __init__(self, parent: Batch, rows: slice | Indices) -> None:
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        super().__init__(parent.data, (count,), origin=parent.origin)
        self._parent = parent
        self._rows = rows
        self.is_chunk = isinstance(rows, slice) and count < parent.rows
        if parent._positions is None:
            self._positions = rows
        elif isinstance(parent._positions, slice) and not isinstance(rows, slice):
            self._positions = parent._positions.start + rows
        else:
            parent._positions = parent.positions
            self._positions = parent._positions[rows]

    def take(self, rows: slice | Indices) -> Batch:
        held = self._rows
        if not isinstance(held, slice):
            return _Selection(self._parent, held[rows])
        if isinstance(rows, slice):
            return _Selection(self._parent, slice(held.start + rows.start, held.start + rows.stop))
        return _Selection(self._parent, held.start + rows)

    def of_episodes(self, field: Field, rows: Indices) -> Values:
        held = self._rows
        return self._parent.of_episodes(field, held.start + rows if isinstance(held, slice) else held[rows])

    def _stored(self, field: Field, per_episode: bool) -> Values:
        if isinstance(field, DerivedField) and field.compute_alone is not None:
            # The parent may hold the very rows that were skipped because of this field.
            if field not in self.cache:
                self.cache[field] = field.compute_alone(self)
            return self.cache[field]
        return self._parent.raw(field, per_episode)[self._rows]
