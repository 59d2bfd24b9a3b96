"""A row of totals above or below a table. It could pass every other check."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from ...errors import InputError
from ..frames import batches_of
from .header import is_blank
from .table import Table

_SUMMARY_WORDS = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
#: A label is blank, or starts with a word that has no digits, as ids and times do.
_LABEL = re.compile(r"[^\d\s]+(\s.*)?|")
#: A total may be rounded, or be the sum of cells that were rounded later.
_TOLERANCE = 1e-3


def refuse_totals(table: Table, reward: int, to_numbers: Callable[[pl.Series], pl.Series]) -> None:
    """`reward` is the number of the reward's column, and `to_numbers` reads its cells."""
    for edge, row, neighbours in _edge_rows(table, reward):
        cells = [cell.strip() for cell in row]
        cells += [""] * (len(table.names) - len(cells))
        labels = [
            column
            for column, cell in enumerate(cells[: len(table.names)])
            if column != reward and _LABEL.fullmatch(cell) and _count(neighbours, column, cell) == 1
        ]
        first = next(column for column, cell in enumerate(cells) if cell)
        if first in labels and _SUMMARY_WORDS.fullmatch(cells[first]):
            labels = [first]
            cause = f"it starts with {cells[first]!r}"
        elif labels and _is_sum_of_others(table, reward, cells[reward], to_numbers):
            cause = f"its {table.names[reward]!r} of {cells[reward]} is the sum of the others"
        else:
            continue
        if any(_stands_once(table, column, cells[column]) for column in labels):
            raise InputError(f"The {edge} row of {table.path!r} is a totals row: {cause}. Remove it.")


def _edge_rows(table: Table, reward: int) -> Iterator[tuple[str, Sequence[str], list[Sequence[str]]]]:
    """The first and the last row that have a number for a reward, each with the rows around it."""
    for edge, rows in (("last", table.tail[::-1]), ("first", table.head)):
        neighbours = [row for row in rows if not is_blank(row)]
        numbered = [row for row in neighbours if len(row) > reward and re.search(r"\d", row[reward])]
        if len(numbered) > 1:
            yield edge, numbered[0], numbered


def _count(rows: list[Sequence[str]], column: int, cell: str) -> int:
    return sum((row[column].strip() if column < len(row) else "") == cell for row in rows)


def _is_sum_of_others(
    table: Table, reward: int, cell: str, to_numbers: Callable[[pl.Series], pl.Series]
) -> bool:
    total = to_numbers(pl.Series([cell])).item()
    if not total:
        return False
    others = -total
    non_zero = -1
    with table.reading():
        for batch in batches_of(table.frame.select(table.cells(reward))):
            rewards = to_numbers(batch.to_series()).fill_nan(None)
            others += rewards.sum()
            non_zero += int((rewards != 0).sum())
    return non_zero >= 2 and math.isclose(total, others, rel_tol=_TOLERANCE)


def _stands_once(table: Table, column: int, cell: str) -> bool:
    matches = pl.nth(column).str.strip_chars().fill_null("") == cell
    with table.reading():
        count = int(table.frame.select(matches.sum()).collect().item())
    return count - (0 if cell else len(table.blank_rows)) == 1
