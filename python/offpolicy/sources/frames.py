"""Running Polars queries a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from ..errors import InputError

BATCH_ROWS = 1 << 19


def batches_of(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The one call of Polars' unstable batch reader. After a panic it ends early, with no error."""
    yield from frame.collect_batches(chunk_size=BATCH_ROWS, lazy=True)


def even_batches(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows in batches of one length, however the files or the engine cut them."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for frame in frames:
        waiting.append(frame)
        rows += frame.height
        while rows >= BATCH_ROWS:
            joined = pl.concat(waiting)
            yield joined.head(BATCH_ROWS)
            rows -= BATCH_ROWS
            waiting = [joined.tail(rows)] if rows else []
    if rows:
        yield pl.concat(waiting)


def count_rows(frame: pl.LazyFrame) -> int:
    return int(frame.select(pl.len()).collect().item())


@contextmanager
def explaining(explain: Callable[[str], str]) -> Iterator[None]:
    """Turns a reader's failure into an `InputError`. `explain` makes a message of its cause."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        if "maximum length reached" in cause:
            cause = "it has more than 2³² rows. Split it into files, or install polars[rt64]."
        raise InputError(explain(cause)) from error
