"""What Spark and Dask have in common."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...errors import BadRows, InputError
from ..batch import Batch, Origin
from ..dialect import Dialect
from ..field import Field
from ..passes import CheckedSource, merge_present, reduce_batches
from ..source import Merge, T, Work
from ..text import composed
from ..values import is_text

#: A row's position is its partition's number times this, plus its place there.
_STRIDE = 1 << 40


def _place(position: int) -> str:
    return f"row {position % _STRIDE} of partition {position // _STRIDE}"


def _origin(part: int) -> Origin:
    return Origin(part, _place, Dialect(None))


def _require_one_spelling(batch: Batch, key: Field) -> None:
    """The engine groups rows by their bytes, and so would split a unit whose id has two spellings."""
    if is_text(ids := batch.raw(key)):
        text: pl.Series = ids.cast(pl.String)
        if (rows := np.flatnonzero(composed(text).ne_missing(text).to_numpy())).size:
            raise InputError(str(batch.refusal(rows, key, "must be in Unicode's composed form (NFC)")))


def summarize(
    frames: Iterable[Any], partition: int, keys: Sequence[Field], work: Work[T], merge: Merge[T]
) -> T | InputError | None:
    """A user's mistake comes back as a value, since the engines would wrap it in their own errors."""

    def batches() -> Iterator[Batch]:
        start = partition * _STRIDE
        for frame in frames:
            if rows := len(frame):
                batch = Batch(frame, (rows,), positions=slice(start, start + rows), origin=_origin(start))
                for key in keys:
                    _require_one_spelling(batch, key)
                yield batch
                start += rows

    try:
        return reduce_batches(batches(), work, merge)
    except InputError as error:
        return error


def combine(merge: Merge[Any], *parts: Any) -> Any:
    """Merges what `summarize` returned."""
    errors = [part for part in parts if isinstance(part, InputError)]
    if errors:
        if isinstance(first := errors[0], BadRows):
            same = [error for error in errors if isinstance(error, BadRows) and error.same_check(first)]
            first.counted_all = len(same) == len(errors) and all(error.counted_all for error in same)
            first.count = sum(error.count for error in same)
        return first
    result = None
    for part in parts:
        result = merge_present(merge, result, part)
    return result


def unwrap(result: T | InputError | None) -> T | None:
    if isinstance(result, InputError):
        raise result
    return result


class ClusterSource(CheckedSource):
    is_ordered = False

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.names = list(frame.columns)

    def origin(self, part: int) -> Origin:
        return _origin(part)
