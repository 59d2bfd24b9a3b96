"""Files as one source of rows."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from ..._cached import cached_property
from ..._types import Indices, Values
from ...errors import InputError, one_of
from .. import frames, stream
from ..batch import Batch
from ..dialect import Dialect
from ..field import Field
from ..marks import mark_of_file, marks_of
from ..options import Files
from ..source import plain_name
from ..values import flattened, is_list, is_text
from .columns import Columns
from .formats import compression_of, format_of
from .lines import Scratch
from .listing import is_remote, list_files
from .readers import open_tables
from .totals import refuse_totals
from .version1 import trimmed
from .vowpal import roles_of

#: Files up to this size are read whole, once.
WHOLE_BYTES = 16 << 20
#: So are files up to this size that fill just one batch.
ONE_BATCH_BYTES = 512 << 20
#: A query reads this many files, which stays far below any limit on open files.
FILES_AT_ONCE = 32


def _version(path: str) -> tuple[int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns


class FileSource(stream.StreamSource):
    """Names each bad row's file, and forgives the case and spacing of headers."""

    def __init__(self, files: Files, anchor: Field) -> None:
        one_of("decimal", files.decimal, [None, ".", ","])
        listed = list_files(files)
        paths = [file.path for file in listed]
        self._versions = {path: _version(path) for path in paths if not is_remote(path)}
        self.has_versions = len(self._versions) == len(paths)

        self._scratch = Scratch()
        tables = open_tables(paths, files, anchor.column, self._scratch)
        self.tables = [table for table in tables if table is not None]
        if not self.tables:
            what = "labelled decisions" if (files.format or "").startswith(("vw", "dsjson")) else "rows"
            raise InputError(f"The log is empty: {paths[0]!r} has no {what}.")
        self._files = [file for file, table in zip(listed, tables, strict=True) if table is not None]
        self._joined = Columns(self.tables, self._files)
        self.names = self._joined.names
        self.untyped = self.tables[0].is_untyped
        self.roles = roles_of(self.tables)
        self._alike: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            self._alike[plain_name(name)].append(name)

        points_may_group = any(table.points_may_group for table in self.tables)
        super().__init__(Dialect(self.cells, self._is_untyped, files.decimal, points_may_group))
        if anchor.role == "reward" and anchor.column is not None and self.has(anchor.column):
            self._refuse_totals(anchor)

    def _refuse_totals(self, reward: Field) -> None:
        name = self.resolve(reward)
        for table, places in zip(self.tables, self._joined.places, strict=True):
            if name in places:
                refuse_totals(table, places[name], partial(self.dialect.numbers, reward))

    def _is_untyped(self, field: Field) -> bool:
        return self._joined.is_untyped(self.resolve(field))

    def resolve(self, field: Field) -> str:
        alike = self._alike.get(plain_name(str(field.column)), [])
        if len(alike) == 1:
            return alike[0]
        if not alike and any(name.startswith(f"{field.column} (column ") for name in self.names):
            raise InputError(f"The header of {self.tables[0].path!r} names {field.column!r} more than once.")
        return super().resolve(field)

    def require_unchanged(self) -> None:
        for path, version in self._versions.items():
            if _version(path) != version:
                raise InputError(f"The files have changed since this Log was made: {path!r}. Make a new one.")

    def marks(self) -> dict[str, str]:
        contents = [file.path if is_remote(file.path) else mark_of_file(file.path) for file in self._files]
        partitions = sorted({str(file.partition) for file in self._files if file.partition})
        # The same rows in another format have other bytes, so only files of one kind are compared.
        first = self._files[0].path
        kind = f"{format_of(first)}{compression_of(first) or ''} {'URLs' if is_remote(first) else 'files'}"
        return super().marks() | marks_of([(kind, sorted(contents)), ("partitions", partitions)])

    def glimpse(self, field: Field) -> Values:
        if field.column is None:
            return field.array
        values = pl.Series(dtype=self._joined.type_of(self.resolve(field)))
        if is_text(flattened(values)) and self.dialect.is_boolean(field, self._first_cells(field)):
            return pl.Series(dtype=pl.List(pl.Boolean) if is_list(values) else pl.Boolean)
        return values

    def _first_cells(self, field: Field) -> pl.Series:
        table = self.tables[0]
        name = self.resolve(field)
        if (column := self._joined.places[0].get(name)) is not None and table.head:
            return pl.Series([row[column] for row in table.head[:10] if len(row) > column], dtype=pl.String)
        with table.reading():
            return self._joined.scan(0, {"cells": name}).head(10).collect().to_series()

    @cached_property
    def _starts(self) -> Indices:
        """The position of each table's first row, and then the number of rows."""
        return np.cumsum([0, *(table.rows for table in self.tables)])

    def _has_lists(self) -> bool:
        return self._joined.has_lists()

    def _count_rows(self) -> int:
        return int(self._starts[-1])

    def _fits_in_memory(self) -> bool:
        if not self.has_versions:
            return False
        size = sum(version[0] for version in self._versions.values() if version)
        if size <= WHOLE_BYTES:
            return self.rows <= stream.WHOLE_ROWS
        return size <= ONE_BATCH_BYTES and self.rows <= frames.BATCH_ROWS

    def _frames(self, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        for first in range(0, len(self.tables), FILES_AT_ONCE):
            numbers = range(first, min(first + FILES_AT_ONCE, len(self.tables)))
            scans = {number: self._joined.scan(number, columns) for number in numbers}
            with frames.explaining(partial(self._explain, scans)):
                yield from frames.batches_of(pl.concat(scans.values()))

    def _explain(self, scans: dict[int, pl.LazyFrame], cause: str) -> str:
        """Polars does not say which file failed, so each is read by itself."""
        *others, last = scans
        for number in others:
            with self.tables[number].reading():
                scans[number].select(pl.all().null_count()).collect()
        return self.tables[last].explain(cause)

    def _table_of(self, positions: Indices | int) -> Indices:
        return np.atleast_1d(np.searchsorted(self._starts, positions, side="right") - 1)

    def place(self, position: int) -> str:
        number = int(self._table_of(position)[0])
        return self.tables[number].place(position - int(self._starts[number]))

    def as_version_1(self, batch: Batch, field: Field) -> Values:
        cells = super().as_version_1(batch, field)
        if field.column is None or format_of(self._files[0].path) in ("excel", "jsonl") or not is_text(cells):
            return cells
        name = self.resolve(field)
        numbers = self._table_of(batch.positions)
        return pl.concat(
            trimmed(cells.filter(numbers == number), self.tables[number].head, places.get(name))
            for number, places in enumerate(self._joined.places)
        )

    def _records(self, batch: Batch) -> Batch:
        """Only a row that is empty in every column, read or not, is no record."""
        stored = [name for name in batch.data.columns if self.resolve(Field(name, "")) in self._joined.stored]
        if not self.untyped or not any(batch.data[name].has_nulls() for name in stored):
            return batch
        is_empty = np.ones(batch.rows, bool)
        for cells in (batch.data[name] for name in stored):
            is_blank = cells.str.strip_chars().fill_null("") == "" if is_text(cells) else cells.is_null()
            is_empty &= is_blank.to_numpy()
        numbers = np.unique(self._table_of(batch.positions[is_empty]))
        blank = [self._starts[number] + self.tables[number].blank_rows for number in numbers]
        if not any(map(len, blank)):
            return batch
        return batch.take(np.flatnonzero(~np.isin(batch.positions, np.concatenate(blank))))
