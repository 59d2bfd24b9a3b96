"""Lazy Polars frames."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from . import frames, stream
from .field import Field
from .frames import batches_of, count_rows, explaining
from .marks import SAMPLED_CELLS, marks_of
from .spool import Shelf, Span

#: The steps of a query plan after which Polars promises no order. Should one be missing here, the
#: contract still refuses a frame whose order changes.
_UNORDERED = re.compile(
    r"^\s*(?!ASOF)[A-Z]+ JOIN|maintain_order: false|\.(unique|value_counts|sample|shuffle)\(", re.MULTILINE
)


def _reading() -> AbstractContextManager[None]:
    return explaining(lambda cause: f"The log cannot be read: {cause}")


class _OneRun:
    """All the rows and columns of one run of a query: in memory if they are few, or else on disk."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self.rows = 0
        self._held: list[pl.DataFrame] = []
        self._shelved: list[dict[str, Span]] = []
        self.shelf: Shelf | None = None
        # Unlike the batch reader, a sink reports every failure.
        frame.sink_batches(self._add, chunk_size=frames.BATCH_ROWS)

    def _add(self, frame: pl.DataFrame) -> None:
        self.rows += frame.height
        if self.rows <= stream.WHOLE_ROWS:
            self._held.append(frame)
        else:
            shelf = self.shelf = self.shelf or Shelf()
            self._shelved.append({column.name: shelf.put(column.to_frame()) for column in frame})

    def read(self, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        for frame in self._held:
            yield pl.DataFrame({name: frame[stored] for name, stored in columns.items()})
        for spans in self._shelved:
            assert self.shelf is not None
            yield pl.DataFrame(
                {name: self.shelf.get(spans[stored])[stored] for name, stored in columns.items()}
            )


class LazySource(stream.StreamSource):
    """A query that promises no order is run just once, so that folds and resamples can go by position."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        super().__init__()
        self.frame = frame
        with _reading():
            self._schema = frame.collect_schema()
            self.is_ordered = not _UNORDERED.search(frame.explain(optimized=False))
        self.names = self._schema.names()
        self.has_versions = not self.is_ordered
        self._run: _OneRun | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        is_on_disk = self._run is not None and self._run.shelf is not None
        return {**super().__getstate__(), "_lock": None, "_run": None if is_on_disk else self._run}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def _only_run(self) -> _OneRun:
        with self._lock, _reading():
            self._run = self._run or _OneRun(self.frame)
        return self._run

    def glimpse(self, field: Field) -> Any:
        return field.array if field.column is None else pl.Series(dtype=self._schema[self.resolve(field)])

    def marks(self) -> dict[str, str]:
        if self.is_ordered:
            with _reading():
                first = self.frame.head(SAMPLED_CELLS).collect()
            return super().marks() | marks_of((f"first of {column.name}", column) for column in first)
        # The least and the greatest id or time are the same in any order.
        plain = {
            name: name
            for name, kind in self._schema.items()
            if kind.is_integer() or kind.is_temporal() or kind == pl.String
        }
        if not plain:
            return {}
        ends = pl.concat(part for frame in self._frames(plain) for part in (frame.min(), frame.max()))
        return marks_of((f"ends of {column.name}", column) for column in pl.concat([ends.min(), ends.max()]))

    def _has_lists(self) -> bool:
        return any(kind.is_nested() for kind in self._schema.dtypes())

    def _count_rows(self) -> int:
        with _reading():
            return count_rows(self.frame) if self.is_ordered else self._only_run().rows

    def _fits_in_memory(self) -> bool:
        return self.rows <= stream.WHOLE_ROWS

    def _frames(self, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        if not self.is_ordered:
            yield from self._only_run().read(columns)
            return
        chosen = (pl.nth(self.names.index(stored)).alias(name) for name, stored in columns.items())
        with _reading():
            # In one piece, a column is read in place by both the kernels and the contract.
            yield from map(pl.DataFrame.rechunk, batches_of(self.frame.select(chosen)))
