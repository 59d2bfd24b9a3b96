"""A CSV file's cells as format version 1 read them, to know its checkpoints again."""

from __future__ import annotations

import re
from collections.abc import Sequence

import polars as pl

_FRACTION = re.compile(r"^-?\d+[.,]0*[1-9]\d*$", re.MULTILINE)
_WHOLE = re.compile(r"^ *-?\d+\.0 *$", re.MULTILINE)


def trimmed(cells: pl.Series, head: Sequence[Sequence[str]], column: int | None) -> pl.Series:
    """Without padding or a final `.0`, unless the file's `head` has fractions in this column."""
    if column is None or not head:
        return cells
    sample = "\n".join(row[column] for row in head if len(row) > column)
    if _FRACTION.search(sample):
        return cells
    cells = cells.str.strip_chars()
    return cells.str.replace(r"^(-?\d+)\.0$", "$1") if _WHOLE.search(sample) else cells
