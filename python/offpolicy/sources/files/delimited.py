"""CSV and its relatives, as people save them. Every cell is read as text, so no type is guessed."""

from __future__ import annotations

import csv
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._cached import cached_property
from ..._types import Indices
from ...errors import InputError
from ..frames import count_rows
from ..source import plain_name
from .header import Header, column_names, find_header
from .lines import LONGEST_LINE, Text
from .quotes import Rewriter, survey_lines
from .table import Table

_SEPARATORS = ",;\t|"
_RAGGED = "(a row with more cells than the header)"


class _Layout(NamedTuple):
    header: Header
    separator: str
    rows: list[list[str]]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Each line by itself, so that a stray quote in a title does no harm."""
    lines = [line.strip() for line in lines] if separator == " " else lines
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if '"' in line or separator == " "
        else line.split(separator)
        for line in lines
    ]


def _best_layout(lines: list[str], separators: str, anchor: str | None) -> _Layout | None:
    headers = []
    searched = lines
    for separator in separators:
        if (header := find_header(_split(searched, separator), anchor)) is not None:
            headers.append((header, separator))
            if header.is_anchored:
                # No other separator can do better with a header further down.
                searched = lines[: header.rows_above + 1]
    if not headers:
        return None
    header, separator = max(headers, key=lambda pair: pair[0])
    return _Layout(header, separator, _split(lines[header.rows_above :], separator))


def open_delimited(text: Text, separator: str | None, anchor: str | None) -> Table | None:
    """`None` for a file of blank lines."""
    if separator is not None and len(separator.encode()) != 1:
        raise InputError(f"separator must be one character, not {separator!r}.")
    if any(len(line) >= LONGEST_LINE for line in text.head):
        raise InputError(f"{text.path!r} has a line longer than the limit of {LONGEST_LINE:,} characters.")
    try:
        layout = _best_layout(text.head, separator or _SEPARATORS, anchor)
        # Titles and names have spaces too, so they part the cells only if nothing else does.
        if layout is not None and separator is None and not layout.header.has_several:
            spaced = _best_layout(text.head, " ", anchor)
            if spaced is not None and spaced.header.is_anchored and not _names_only(layout, anchor):
                layout = spaced
        return None if layout is None else _DelimitedTable(text, layout, anchor)
    except csv.Error as error:
        raise InputError(f"Cannot read {text.path!r}: {error}.") from None


def _names_only(layout: _Layout, anchor: str | None) -> bool:
    return any(list(map(plain_name, row)) == [plain_name(anchor or "")] for row in layout.rows)


class _DelimitedTable(Table):
    is_untyped = True

    def __init__(self, text: Text, layout: _Layout, anchor: str | None) -> None:
        names = column_names(layout.rows[0])
        plain = list(map(plain_name, names))
        self._anchor = plain.index(plain_name(anchor)) if anchor and plain_name(anchor) in plain else None
        self._lines_above = layout.header.rows_above + 1
        self._long_rows: list[tuple[int, int]] = []
        separator = layout.separator
        self.points_may_group = separator not in ", "

        lines = survey_lines(text, separator)
        self.head = layout.rows[1:]
        self.tail = _split(lines.tail, separator)
        has_padded_quote = any(f'{separator} "' in line for line in text.head)
        if lines.has_open_quote or has_padded_quote or separator == " ":
            rewriter = Rewriter(text, separator, self._lines_above, len(names), self._anchor)
            text.replace(rewriter.lines())
            self._long_rows = rewriter.long_rows
            frame = _scan(text, len(names), ",", 0)
            self.rows = count_rows(frame)
        else:
            frame = _scan(text, len(names), separator, self._lines_above)
            self.rows = lines.total - self._lines_above
        super().__init__(text.path, frame, dict.fromkeys(names, pl.String()))

    def cells(self, column: int) -> pl.Expr:
        if column != (self._anchor or 0):
            return pl.nth(column)
        # An unquoted separator shifts the cells after it. Spoiling the anchor makes that a bad row.
        surplus = pl.nth(len(self.names)).str.len_bytes().fill_null(0)
        return pl.when(surplus == 0).then(pl.nth(column)).otherwise(pl.lit(_RAGGED))

    def place(self, row: int) -> str:
        more_lines = sum(more for long_row, more in self._long_rows if long_row < row)
        return f"row {row} (line {self._lines_above + row + more_lines + 1}) of {self.path}"

    @cached_property
    def blank_rows(self) -> Indices:
        is_blank = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        with self.reading():
            rows = self.frame.select(pl.arg_where(is_blank)).collect()
        return rows.to_series().to_numpy().astype(np.intp)


def _scan(text: Text, width: int, separator: str, lines_above: int) -> pl.LazyFrame:
    """One more column than the header has shows which rows are too long."""
    return pl.scan_csv(
        text.readable,
        has_header=False,
        schema={str(column): pl.String for column in range(width + 1)},
        truncate_ragged_lines=True,
        skip_lines=lines_above,
        separator=separator,
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
        storage_options=text.storage_options,
    )
