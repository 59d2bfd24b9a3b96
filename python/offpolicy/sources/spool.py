"""A streamed log's columns on disk, in a file that has no name and so cannot outlive the process."""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

from .._types import Indices
from ..errors import InputError

#: Episodes and clusters are gathered in buckets of about this many rows.
BUCKET_ROWS = 1 << 22
#: Up to this many buckets, a filter for each is quicker than one partition.
_FEW_BUCKETS = 4
_MOST_WRITERS = 8
_POSITION = "\0position"
_BUCKET = "\0bucket"

Prepare = Callable[[pl.DataFrame], tuple[pl.DataFrame, pl.DataFrame]]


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
        with self._lock, writing_scratch():
            start = self._file.seek(0, os.SEEK_END)
            frame.write_ipc_stream(self._file)
            return Span(start, self._file.seek(0, os.SEEK_END) - start)

    def get(self, span: Span) -> pl.DataFrame:
        with self._lock:
            self._file.seek(span.start)
            stored = self._file.read(span.length)
        return pl.read_ipc_stream(stored)


class Spool:
    """The rows of some frames, in buckets. Rows with equal ids share one, and keep their order.

    Args:
        rows: How many there are in all, with wide ones counted several times.
        prepare: For each frame, gives what to store of it, and its rows' ids.
    """

    def __init__(self, frames: Iterable[pl.DataFrame], rows: int, prepare: Prepare) -> None:
        self._shelf = Shelf()
        self._buckets: list[list[Span]] = [[] for _ in range(-(-rows // BUCKET_ROWS))]
        pending: deque[Future[dict[int, Span]]] = deque()
        writers = min(pl.thread_pool_size(), _MOST_WRITERS)
        start = 0
        with ThreadPoolExecutor(writers) as pool:
            for frame in frames:
                pending.append(pool.submit(self._store, prepare, frame, start))
                start += frame.height
                if len(pending) > writers:
                    self._file_away(pending.popleft().result())
            for stored in pending:
                self._file_away(stored.result())

    def _store(self, prepare: Prepare, frame: pl.DataFrame, start: int) -> dict[int, Span]:
        frame, ids = prepare(frame)
        frame = frame.hstack([pl.Series(_POSITION, np.arange(start, start + frame.height))])
        count = len(self._buckets)
        buckets = ids.hash_rows() % count
        if count <= _FEW_BUCKETS:
            parts = {(number,): frame.filter(buckets == number) for number in range(count)}
        else:
            parts = frame.hstack([buckets.alias(_BUCKET)]).partition_by(
                _BUCKET, as_dict=True, include_key=False
            )
        return {number: self._shelf.put(part) for (number,), part in parts.items() if part.height}

    def _file_away(self, spans: dict[int, Span]) -> None:
        for number, span in spans.items():
            self._buckets[number].append(span)

    def __iter__(self) -> Iterator[tuple[pl.DataFrame, Indices]]:
        """Each bucket's rows, with their positions in the log."""
        for spans in filter(None, self._buckets):
            frame = pl.concat(map(self._shelf.get, spans))
            positions = frame.drop_in_place(_POSITION)
            yield frame, positions.to_numpy()
