"""Lazy Polars frames, read in batches."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import polars as pl

from .._cached import cached_property
from ..errors import InputError
from .batch import Batch, Field
from .source import Merge, Source, T, Work, reduce_batches

BATCH_ROWS = 1 << 19
#: Logs up to this long are read whole, once.
WHOLE_ROWS = 1 << 20
#: Episodes and clusters are gathered in buckets of about this many rows.
BUCKET_ROWS = 1 << 22
ROW = "\0row"
_BUCKET = "offpolicy bucket"

#: Told the number of rows in each batch that is read.
on_progress: ContextVar[Callable[[int], None]] = ContextVar("on_progress", default=lambda rows: None)


def _batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The one call of Polars' unstable batch reader."""
    yield from frame.collect_batches(chunk_size=BATCH_ROWS, lazy=True)


class LazySource(Source):
    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        with self.reading():
            self.names = frame.collect_schema().names()
        self._whole: tuple[dict[str, str], Batch] | None = None
        self._buckets: tuple[tuple[str, ...], dict[str, str], tempfile.TemporaryDirectory[str]] | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_whole": None, "_buckets": None}

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(self.explain(error)) from error

    def explain(self, error: Exception) -> str:
        return f"The log cannot be read: {str(error).strip().splitlines()[0]}"

    def rows_to_keep(self, frame: pl.DataFrame, positions: slice | np.ndarray) -> np.ndarray | None:
        """For formats in which some rows are no records."""
        return None

    @cached_property
    def rows(self) -> int:
        with self.reading():
            return int(self.frame.select(pl.len()).collect().item())

    @cached_property
    def is_small(self) -> bool:
        with self.reading():
            return self.frame.select(pl.first()).head(WHOLE_ROWS + 1).collect().height <= WHOLE_ROWS

    def _columns(self, fields: Iterable[Field]) -> dict[str, str]:
        fields = list(fields)
        for field in fields:
            if field.column is None and len(field.array) != self.rows:
                raise InputError(f"{field} has {len(field.array):,} rows, but the log has {self.rows:,}.")
        return self.select(fields) or {self.names[0]: self.names[0]}

    def _select(self, columns: dict[str, str]) -> pl.LazyFrame:
        return self.frame.select(pl.nth(self.names.index(own)).alias(name) for name, own in columns.items())

    def _batch(self, frame: pl.DataFrame, positions: slice | np.ndarray, part: int) -> Batch:
        on_progress.get()(frame.height)
        batch = Batch(
            frame, (frame.height,), positions=positions, part=part, place=self.place, decimal=self.decimal
        )
        keep = self.rows_to_keep(frame, positions)
        return batch if keep is None else batch.take(keep)

    def glimpse(self, field: Field) -> pl.Series:
        return pl.Series(dtype=self.frame.collect_schema()[self.resolve(field)])

    def whole(self, fields: Iterable[Field]) -> Batch | None:
        if not self.is_small:
            return None
        columns = self._columns(fields)
        if self._whole is None or not columns.keys() <= self._whole[0].keys():
            columns |= self._whole[0] if self._whole else {}
            with self.reading():
                frame = self._select(columns).collect()
                self._whole = columns, self._batch(frame, slice(0, frame.height), 0)
        return self._whole[1]

    def reduce(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        if (whole := self.whole(fields)) is not None:
            batches: Iterable[Batch] = [whole]
        else:
            batches = self._grouped(fields, keys) if keys else self._in_order(self._columns(fields))
        return reduce_batches((batch for batch in batches if batch.rows), work, merge)

    def _in_order(self, columns: dict[str, str]) -> Iterator[Batch]:
        start = 0
        with self.reading():
            for part, frame in enumerate(_batches(self._select(columns))):
                yield self._batch(frame, slice(start, start + frame.height), part)
                start += frame.height

    def _grouped(self, fields: Sequence[Field], keys: Sequence[Field]) -> Iterator[Batch]:
        """Polars spreads the rows over files by the hash of their key, once; each file is then a batch."""
        if any(key.column is None for key in keys):
            raise InputError(f"In a log this large, {keys[0].role} must be a column, not an array.")
        columns, names = self._columns(fields), tuple(str(key.column) for key in keys)
        with self.reading():
            if (
                self._buckets is None
                or self._buckets[0] != names
                or not columns.keys() <= self._buckets[1].keys()
            ):
                columns |= self._buckets[1] if self._buckets else {}
                folder = tempfile.TemporaryDirectory(prefix="offpolicy-")
                key = pl.struct(pl.nth(list(columns).index(name)) for name in names)
                bucket = key.hash(0) % -(-self.rows // BUCKET_ROWS)
                rows = self._select(columns).with_columns(bucket.alias(_BUCKET)).with_row_index(ROW)
                target = pl.PartitionBy(folder.name, key=_BUCKET, include_key=False)
                rows.sink_ipc(target, compression="uncompressed", mkdir=True)
                self._buckets = names, columns, folder
            for part, bucket_folder in enumerate(sorted(Path(self._buckets[2].name).iterdir())):
                frame = pl.scan_ipc(
                    sorted(bucket_folder.iterdir()), hive_partitioning=False, glob=False
                ).collect()
                yield self._batch(frame.drop(ROW), frame[ROW].to_numpy().astype(np.intp), part)
