"""Sources that this process reads a batch at a time, or whole if they are short."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from .._cached import cached_property
from .._types import Indices
from ..errors import InputError
from .batch import Batch, Origin
from .dialect import Dialect
from .field import Field, parts_of
from .frames import even_batches
from .grouped import Grouped
from .passes import CheckedSource, Tallied, reduce_batches
from .source import Merge, T, Work

#: Logs up to this long are read whole, once.
WHOLE_ROWS = 1 << 20
#: A row with lists takes about the room of this many plain ones.
_ROWS_PER_LIST_ROW = 8

#: Told the number of rows in each batch that is read.
on_progress: ContextVar[Callable[[int], None]] = ContextVar("on_progress", default=lambda rows: None)


class _Whole(NamedTuple):
    columns: dict[str, str]
    batch: Batch


class StreamSource(CheckedSource):
    streams_here = True

    def __init__(self, dialect: Dialect | None = None) -> None:
        self.dialect = dialect or Dialect(self.cells)
        self._whole: _Whole | None = None
        self._grouped: Grouped | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_whole": None, "_grouped": None}

    @abstractmethod
    def _frames(self, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        """All the rows in order, in frames of any length. `columns` are as `select` gives them."""

    @abstractmethod
    def _count_rows(self) -> int: ...

    @abstractmethod
    def _fits_in_memory(self) -> bool: ...

    def _has_lists(self) -> bool:
        """Whether any column holds lists."""
        return False

    def _records(self, batch: Batch) -> Batch:
        """For formats in which some rows are no records."""
        return batch

    def place(self, position: int) -> str:
        return f"row {position}"

    @cached_property
    def rows(self) -> int:
        return self._count_rows()

    @cached_property
    def is_small(self) -> bool:
        return self._fits_in_memory()

    def expected_rows(self) -> int:
        return self.rows

    def origin(self, part: int) -> Origin:
        return Origin(part, self.place, self.dialect)

    def cells(self, field: Field) -> list[pl.Series] | Iterator[pl.Series]:
        """All of a column, in pieces."""
        if (whole := self._whole) is not None and field.column in whole.columns:
            return [whole.batch.data[field.column]]
        return (frame.to_series() for frame in self._frames({"cells": self.resolve(field)}))

    def _columns(self, fields: Iterable[Field]) -> dict[str, str]:
        fields = parts_of(fields)
        columns = super()._columns(fields)
        for field in fields:
            if field.column is None and len(field.array) != self.rows:
                raise InputError(f"{field} has {len(field.array):,} rows, but the log has {self.rows:,}.")
        return columns

    def _batch(self, frame: pl.DataFrame, positions: slice | Indices, part: int) -> Batch:
        on_progress.get()(frame.height)
        return Batch(frame, (frame.height,), positions=positions, origin=self.origin(part))

    def whole(self, fields: Iterable[Field]) -> Batch | None:
        if not self.is_small:
            return None
        columns = self._columns(fields)
        if (whole := self._whole) is None or not columns.keys() <= whole.columns.keys():
            whole = self._whole = self._read_whole(columns | (whole.columns if whole else {}))
        return whole.batch

    def _read_whole(self, columns: dict[str, str]) -> _Whole:
        def run(work: Work[Tallied], merge: Merge[Tallied]) -> Tallied | None:
            frame = pl.concat(
                list(self._frames(columns)) or [pl.DataFrame(schema=list(columns))], rechunk=True
            )
            return work(self._batch(frame, slice(0, frame.height), 0))

        batch = self._checked(run, columns, (), self._records, lambda first, _: first)
        assert batch is not None
        return _Whole(columns, batch)

    def _reduce_batches(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        def on_records(batch: Batch) -> T | None:
            records = self._records(batch)
            return work(records) if records.rows else None

        return super()._reduce_batches(fields, keys, on_records, merge)

    def _run_pass(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[Tallied], merge: Merge[Tallied]
    ) -> Tallied | None:
        batches = self._in_groups(parts_of(fields), keys) if keys else self._in_order(self._columns(fields))
        return reduce_batches(batches, work, merge)

    def _in_order(self, columns: dict[str, str]) -> Iterator[Batch]:
        start = 0
        for part, frame in enumerate(even_batches(self._frames(columns))):
            yield self._batch(frame, slice(start, start + frame.height), part)
            start += frame.height

    def _in_groups(self, fields: list[Field], keys: Sequence[Field]) -> Iterator[Batch]:
        grouped = self._grouped
        if grouped is None or not grouped.serves(fields, keys):
            fields = fields + (grouped.fields if grouped else [])
            # The old copy goes first, to make room.
            grouped = self._grouped = None
            frames = partial(self._frames, self._columns(fields))
            # It goes by all the columns, so that the buckets stay the same whichever are read.
            load = self.rows * (_ROWS_PER_LIST_ROW if self._has_lists() else 1)
            grouped = self._grouped = Grouped(frames, load, fields, keys, self.dialect)
        for part, (frame, positions) in enumerate(grouped.spool):
            yield self._batch(frame, positions, part)
