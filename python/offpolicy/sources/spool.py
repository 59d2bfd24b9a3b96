"""A streamed log's columns on disk, in a file that has no name and so cannot outlive the process."""

from __future__ import annotations

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

from .._types import Indices
from ..errors import InputError

#: Episodes and clusters are gathered in buckets of about this many rows.
BUCKET_ROWS = 1 << 22
_POSITION = "\0position"


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write a working copy of the log under {tempfile.tempdir or 'TMPDIR'}: "
            f"{error.strerror or error}. Free some space there, or set TMPDIR to a larger disk."
        ) from error


class Span(NamedTuple):
    start: int
    length: int


class Shelf:
    """Frames on disk."""

    def __init__(self) -> None:
        with writing_scratch():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()

    def put(self, frame: pl.DataFrame) -> Span:
        buffer = io.BytesIO()
        frame.write_ipc_stream(buffer)
        unwritten = buffer.getbuffer()
        with self._lock, writing_scratch():
            span = Span(self._file.seek(0, os.SEEK_END), len(unwritten))
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        return span

    def get(self, span: Span) -> pl.DataFrame:
        with self._lock:
            self._file.seek(span.start)
            stored = self._file.read(span.length)
        return pl.read_ipc_stream(stored)


class Spool:
    """The rows of these frames, in buckets. Rows with equal `ids(frame)` share one, and keep their order."""

    def __init__(
        self, frames: Iterable[pl.DataFrame], rows: int, ids: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> None:
        self._shelf = Shelf()
        self._buckets: list[list[Span]] = [[] for _ in range(-(-rows // BUCKET_ROWS))]
        start = 0
        for frame in frames:
            bucket = ids(frame).hash_rows() % len(self._buckets)
            positions = pl.Series(_POSITION, np.arange(start, start + frame.height))
            numbered = frame.with_columns(positions, bucket.alias("\0bucket"))
            for (number,), part in numbered.partition_by("\0bucket", as_dict=True, include_key=False).items():
                self._buckets[number].append(self._shelf.put(part))
            start += frame.height

    def __iter__(self) -> Iterator[tuple[pl.DataFrame, Indices]]:
        """Each bucket's rows, with their positions in the log."""
        for spans in filter(None, self._buckets):
            frame = pl.concat(map(self._shelf.get, spans))
            positions = frame.drop_in_place(_POSITION)
            yield frame, positions.to_numpy()
