"""Lazy Polars frames, read in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import polars as pl

from .._cached import cached_property
from ..errors import InputError
from .batch import Batch, Field
from .source import Merge, Source, T, Work, reduce_batches
from .spool import ROW, Spool, has_room, numeric_columns

BATCH_ROWS = 1 << 19
#: Logs up to this long are read whole, once.
WHOLE_ROWS = 1 << 20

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
        #: The last spool with keys, and the last without.
        self._spools: dict[bool, Spool] = {}
        #: The text columns that have been parsed in a pass, and those that no spool could hold as floats.
        self._parsed: set[str] = set()
        self._as_text: set[str] = set()

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_whole": None, "_spools": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state, _spools={}, _parsed=set(), _as_text=set())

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

    def _has_at_most(self, rows: int) -> bool:
        with self.reading():
            return bool(self.frame.head(rows + 1).select(pl.len()).collect().item() <= rows)

    @property
    def is_one_batch(self) -> bool:
        return self._has_at_most(BATCH_ROWS)

    @cached_property
    def is_small(self) -> bool:
        return self._has_at_most(WHOLE_ROWS)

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

    def refresh(self, kept: set[str | None]) -> None:
        self._spools.pop(False, None)
        self._parsed = set()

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
            batches = self._grouped(fields, keys) if keys else self._in_order(fields)
        return reduce_batches((batch for batch in batches if batch.rows), work, merge)

    def _to_parse(self, numeric: set[str]) -> set[str]:
        """Those of these columns that a spool could hold as floats in place of text."""
        schema = self.frame.collect_schema()
        text = {name for name in numeric if schema[self.resolve(Field(name, ""))] == pl.String}
        return set() if self.decimal == "," or text & self._as_text else text

    def _spool(self, columns: dict[str, str], keys: tuple[str, ...], parsed: set[str]) -> Spool | None:
        self._spools.pop(bool(keys), None)
        spool = Spool(self._select(columns), self.rows, keys, parsed)
        if not spool.is_whole:
            self._as_text |= parsed
            return None
        self._spools[bool(keys)] = spool
        return spool

    def _parsed_copy(self, fields: Sequence[Field], columns: dict[str, str]) -> Spool | None:
        """Text that is parsed a second time is kept, since more passes are then likely."""
        (numeric, others), spool = numeric_columns(fields), self._spools.get(False)
        if spool is not None and spool.serves((), columns, others):
            return spool
        parsed = self._to_parse(numeric)
        if not parsed <= self._parsed or not parsed:
            self._parsed |= parsed
            return None
        try:
            return self._spool(columns, (), parsed) if has_room(16 * self.rows * len(columns)) else None
        except (pl.exceptions.PolarsError, OSError):
            # The copy only saves time. If the fault is the log's, reading it will say so.
            self._as_text |= parsed
            return None

    def _in_order(self, fields: Sequence[Field]) -> Iterator[Batch]:
        columns, start = self._columns(fields), 0
        with self.reading():
            spool = self._parsed_copy(fields, columns)
            rows = self._select(columns) if spool is None else spool.buckets()[0]
            for part, frame in enumerate(_batches(rows)):
                yield self._batch(frame, slice(start, start + frame.height), part)
                start += frame.height

    def _grouped(self, fields: Sequence[Field], keys: Sequence[Field]) -> Iterator[Batch]:
        """Each of a spool's buckets is a batch."""
        if any(key.column is None for key in keys):
            raise InputError(f"In a log this large, {keys[0].role} must be a column, not an array.")
        columns, names = self._columns(fields), tuple(str(key.column) for key in keys)
        (numeric, others), spool = numeric_columns(fields), self._spools.get(True)
        with self.reading():
            if spool is None or not spool.serves(names, columns, others):
                if spool is not None:
                    columns |= self.select(Field(name, "") for name in spool.names)
                    numeric |= spool.parsed - others
                spool = self._spool(columns, names, self._to_parse(numeric)) or self._spool(
                    columns, names, set()
                )
            assert spool is not None
            for part, bucket in enumerate(spool.buckets()):
                frame = bucket.collect()
                yield self._batch(frame.drop(ROW), frame[ROW].to_numpy().astype(np.intp), part)
