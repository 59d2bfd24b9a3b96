"""Cheap digests of a log's contents. They tell two parts of a log apart where their sums do not."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from .values import adopt, flattened, to_numbers

#: A column shows in about this many evenly spaced cells; a column of numbers in more.
SAMPLED_CELLS = 1 << 10
_SAMPLED_NUMBERS = 1 << 16
#: A file shows in its size, and in this many bytes at each end.
_END_BYTES = 1 << 16


def marks_of(columns: Iterable[tuple[str, Any]]) -> dict[str, str]:
    """A column that is empty, or of a type that cannot be read, leaves no mark."""
    marks = {}
    for key, column in columns:
        # These may be columns that the log never uses, so nothing in them is an error.
        with suppress(Exception):
            if len(column):
                marks[key] = f"{zlib.crc32(_sampled(column)):x}"
    return marks


def _sampled(column: Any) -> bytes:
    """The same whichever library holds the column."""
    cells = _spaced(column, SAMPLED_CELLS)
    if to_numbers(cells) is None:
        series = flattened(cells)
        # An object's text may be its address.
        return b"" if series.dtype.is_object() else repr(series.to_list()).encode()
    width = int(np.prod(cells.shape[1:]))
    numbers = to_numbers(_spaced(column, max(_SAMPLED_NUMBERS // width, 1)))
    return np.asarray(numbers, np.float64).tobytes()


def _spaced(column: Any, count: int) -> Any:
    return adopt(getattr(column, "iloc", column)[:: 1 + len(column) // count])


def mark_of_file(path: str) -> str:
    with open(path, "rb") as file:
        start = file.read(_END_BYTES)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _END_BYTES, 0))
        return f"{size} {zlib.crc32(start + file.read()):x}"
