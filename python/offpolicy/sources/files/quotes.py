"""CSV files in which a quote is left open at the end of a line.

Polars would take such a line and the next for one row, even if the quote is an inch mark or a slip.
"""

from __future__ import annotations

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from ...errors import InputError
from ..frames import batches_of, count_rows
from .lines import Text

_TAIL_LINES = 20
_BLOCK_BYTES = 1 << 20
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?%?|true|false", re.IGNORECASE)


class Lines(NamedTuple):
    total: int
    has_open_quote: bool
    #: The last few that are not blank.
    tail: list[str]


def survey_lines(text: Text, separator: str) -> Lines:
    if text.is_plain:
        return _survey_bytes(text.readable, separator)
    count = 0
    has_open_quote = False
    tail: deque[str] = deque(maxlen=_TAIL_LINES)
    for batch in batches_of(text.scan()):
        lines = batch.to_series()
        count += len(lines)
        has_open_quote |= (lines.str.count_matches('"', literal=True) % 2 == 1).any()
        tail.extend(_not_blank(lines.tail(10_000).to_list(), separator))
    return Lines(count, has_open_quote, list(tail))


def _not_blank(lines: list[str], separator: str) -> list[str]:
    return [line for line in lines if line.strip(separator + ' "\r')][-_TAIL_LINES:]


def _survey_bytes(path: str, separator: str) -> Lines:
    count = 0
    has_quote = False
    before = last = b""
    with open(path, "rb") as file:
        while block := file.read(_BLOCK_BYTES):
            count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            has_quote = has_quote or b'"' in block
            before = last
            last = block
    if last and not last.endswith(b"\n"):
        count += 1
    tail = _not_blank((before[-65536:] + last)[-65536:].decode(errors="replace").split("\n")[1:], separator)
    if not has_quote:
        return Lines(count, False, tail)
    # Polars counts rows by the line feeds that stand outside quotes. A last line may have none.
    rows = count_rows(pl.scan_csv(path, has_header=False, schema={"line": pl.String}, glob=False))
    return Lines(count, rows != count or any(line.count('"') % 2 for line in tail), tail)


class Rewriter:
    """Writes a file's rows again with a line for each, so that no quote stays open.

    Args:
        above: The number of lines above the first row.
        width: The number of columns.
        anchor: The column that holds a number in every row, if one is known.
    """

    def __init__(self, text: Text, separator: str, above: int, width: int, anchor: int | None) -> None:
        self._text = text
        self._separator = separator
        self._above = above
        self._width = width
        self._anchor = anchor
        #: For each row that spans several lines: its number, and how many more lines than one it has.
        self.long_rows: list[tuple[int, int]] = []

    def lines(self) -> Iterator[str]:
        spanned: list[str] = []

        def feed() -> Iterator[str]:
            for line in islice(self._text.lines(), self._above, None):
                spanned.append(line)
                yield (line.strip() if self._separator == " " else line) + "\n"

        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        line = self._above + 1
        try:
            reader = csv.reader(feed(), delimiter=self._separator, strict=True, skipinitialspace=True)
            for row, cells in enumerate(reader):
                if len(spanned) > 1:
                    self._refuse_swallowed_rows(spanned, line)
                    self.long_rows.append((row, len(spanned) - 1))
                if self._separator == " " and 0 < len(cells) < self._width:
                    raise self._lost_cell(line, len(cells))
                line += len(spanned)
                spanned.clear()
                writer.writerow(cells)
                if buffer.tell() > _BLOCK_BYTES:
                    yield buffer.getvalue()
                    buffer.seek(0)
                    buffer.truncate()
        except csv.Error as error:
            raise self._stray_quote(line, f"is not closed at the end of a cell ({error})") from None
        yield buffer.getvalue()

    def _refuse_swallowed_rows(self, lines: list[str], first: int) -> None:
        """A cell may hold line breaks, but not lines that would be rows by themselves."""
        if 2 * sum(map(self._is_row, lines)) > len(lines):
            raise self._stray_quote(first, f"joins the rows down to line {first + len(lines) - 1} into one")

    def _is_row(self, line: str) -> bool:
        cells = line.replace('"', "").split(self._separator)
        if len(cells) != self._width:
            return False
        return self._anchor is None or _NUMBER.fullmatch(cells[self._anchor].strip()) is not None

    def _stray_quote(self, line: int, problem: str) -> InputError:
        return InputError(
            f'A quote (") in line {line} of {self._text.path!r} {problem}. '
            "Remove it, or put its cell in quotes and double it."
        )

    def _lost_cell(self, line: int, count: int) -> InputError:
        return InputError(
            f"Line {line} of {self._text.path!r} has {count} of {self._width} cells, and between spaces "
            "nothing shows which is empty. Write NA in empty cells, or save the file with commas or tabs."
        )
