"""CSV and its relatives, as people save them. Every cell is read as text, so no type is guessed."""

from __future__ import annotations

import csv
import gzip
import os
import re
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import starmap
from typing import IO, Any

import numpy as np
import polars as pl

from .._cached import cached_property
from ..errors import InputError
from .batch import Field
from .files import FileSource, is_remote, scan_each
from .options import Files
from .source import plain_name
from .text import decimal_mark

LONGEST_LINE = 1 << 22
_HEAD_LINES = 200
_SURPLUS = "\0surplus"
_RAGGED = "(a row with more cells than the header)"
_FRACTION = re.compile(r"^-?\d+[.,]0*[1-9]\d*$", re.MULTILINE)
_WHOLE = re.compile(r"^ *-?\d+\.0 *$", re.MULTILINE)
_TOTALS = re.compile(r"(grand |sub)?totals?|sum|average|mean", re.IGNORECASE)
_NOT_UTF8 = (
    "is not UTF-8 text. Name its encoding with Files(path, encoding=…) (--encoding on the command line)."
)


@dataclass(frozen=True)
class _Header:
    lines_above: int
    separator: str
    names: list[str]
    rows_below: list[list[str]]


def _open_text(path: str, encoding: str) -> IO[str]:
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    return opener(path, "rt", encoding=encoding, newline="")  # type: ignore[no-any-return]


def _head(path: str, files: Files) -> list[str]:
    if is_remote(path):
        return (
            pl.scan_lines(path, storage_options=files.storage_options)
            .head(_HEAD_LINES)
            .collect()["line"]
            .to_list()
        )
    with _open_text(path, "utf-8-sig") as file:
        lines = [line for _ in range(_HEAD_LINES) if (line := file.readline(LONGEST_LINE))]
    if any(len(line) == LONGEST_LINE for line in lines):
        raise InputError(f"{path!r} has a line longer than the limit of {LONGEST_LINE:,} characters.")
    if any("\0" in line for line in lines):
        raise InputError(f"{path!r} {_NOT_UTF8}")
    return lines


def _find_header(path: str, lines: list[str], separators: str, anchor: str | None) -> _Header:
    """The first line that names the anchor among other columns; else the first as wide as most lines."""
    tables = {mark: [next(csv.reader([line], delimiter=mark), []) for line in lines] for mark in separators}
    candidates, last = [], len(lines)
    for mark, rows in tables.items():
        widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
        usual = widths.most_common(1)[0][0] if widths else 0
        for number, row in enumerate(rows[: last + 1]):
            named = sum(bool(cell.strip()) for cell in row)
            anchored = anchor is not None and plain_name(anchor) in map(plain_name, row)
            if named and (anchored or (len(row) == usual and 2 * named > usual)):
                candidates.append((anchored and named > 1, named > 1, -number, named, mark))
            if anchored and named > 1:
                last = number
                break
    if not candidates:
        raise InputError(f"The log is empty: {path!r} has no header.")
    *_, negated, _, mark = max(candidates)
    rows = tables[mark][-negated:]
    return _Header(-negated, mark, [name.strip() for name in rows[0]], rows[1:])


class DelimitedSource(FileSource):
    def __init__(self, paths: list[str], files: Files, anchor: str | None) -> None:
        if files.separator is not None and len(files.separator.encode()) != 1:
            raise InputError(f"separator must be one character, not {files.separator!r}.")
        self._folder = tempfile.TemporaryDirectory(prefix="offpolicy-") if files.encoding else None
        self._headers: dict[str, _Header] = {}
        self._spelling: dict[str, str] = {}
        self._in_files: set[str] = set()
        super().__init__(paths, lambda: scan_each(paths, lambda path: self._scan(path, files, anchor)))
        cells = ([cell for row in header.rows_below for cell in row] for header in self._headers.values())
        marks = {decimal_mark(pl.Series(own, dtype=pl.String)) for own in cells} - {None}
        if len(marks) > 1 and files.decimal is None:
            raise InputError(
                "Some of these files have decimal commas and others decimal points. Read them apart."
            )
        self.decimal = files.decimal or next(iter(marks), None)

    def _scan(self, path: str, files: Files, anchor: str | None) -> pl.LazyFrame:
        readable = path
        try:
            if self._folder is not None and files.encoding is not None:
                readable = os.path.join(self._folder.name, f"{len(self._headers)}.csv")
                with (
                    _open_text(path, files.encoding) as original,
                    open(readable, "w", encoding="utf-8", newline="") as copy,
                ):
                    shutil.copyfileobj(original, copy)
            lines = _head(readable, files)
            header = self._headers[path] = _find_header(path, lines, files.separator or ",;\t|", anchor)
        except UnicodeError:
            raise InputError(
                f"{path!r} " + (f"is not {files.encoding} text." if files.encoding else _NOT_UTF8)
            ) from None
        except (LookupError, EOFError, csv.Error) as error:
            raise InputError(f"Cannot read {path!r}: {error}.") from None
        if not is_remote(readable):
            _refuse_totals(path, readable, header)
        names = self._unique(header.names)
        self._in_files.update(names)
        frame = pl.scan_csv(
            readable,
            has_header=False,
            schema=dict.fromkeys([*names, _SURPLUS], pl.String),
            truncate_ragged_lines=True,
            skip_lines=header.lines_above + 1,
            separator=header.separator,
            eol_char="\r" if lines[0].endswith("\r") else "\n",
            missing_columns="insert",
            raise_if_empty=False,
            glob=is_remote(readable),
            storage_options=files.storage_options,
        )

        def cleaned(place: int, name: str) -> pl.Expr:
            # Neither padding nor a ".0" may split an id. Fractions are no ids, and trimming would cost time.
            sample = "\n".join(cell for row in header.rows_below for cell in row[place : place + 1])
            cell = pl.nth(place)
            if not _FRACTION.search(sample):
                cell = cell.str.strip_chars()
                cell = cell.str.replace(r"^(-?\d+)\.0$", "$1") if _WHOLE.search(sample) else cell
            if plain_name(name) == plain_name(anchor or names[0]):
                # An unquoted separator shifts the cells after it. Spoiling the anchor makes that a bad row.
                cell = pl.when(pl.nth(len(names)).fill_null("") == "").then(cell).otherwise(pl.lit(_RAGGED))
            return cell.alias(name)

        return frame.select(starmap(cleaned, enumerate(names)))

    def _unique(self, names: list[str]) -> list[str]:
        """Spells each column as the first file does.

        A repeated name is marked, so that using it is an error.
        """
        counts = Counter(names)
        alike = Counter(map(plain_name, names))
        names = [
            self._spelling.setdefault(plain_name(name), name) if alike[plain_name(name)] == 1 else name
            for name in names
        ]
        return [
            f"{name} (column {number})" if counts[name] > 1 or not name else name
            for number, name in enumerate(names, 1)
        ]

    def resolve(self, field: Field) -> str:
        if field.column not in self.names and any(
            name.startswith(f"{field.column} (column ") for name in self.names
        ):
            raise InputError(f"The header of {self.paths[0]!r} names {field.column!r} more than once.")
        return super().resolve(field)

    def explain(self, error: Exception) -> str:
        if re.search("utf-?8", str(error), re.IGNORECASE):
            return f"{' or '.join(map(repr, self.paths[:3]))} {_NOT_UTF8}"
        return super().explain(error)

    def place(self, position: int) -> str:
        path, row = self.file_and_row(position)
        above = self._headers.get(path, self._headers[self.paths[0]]).lines_above
        return f"row {row} (line {row + above + 2}) of {path}"

    @cached_property
    def _blank_rows(self) -> np.ndarray:
        own = [self.names.index(name) for name in self._in_files]
        blank = pl.all_horizontal(pl.nth(own).str.strip_chars().fill_null("") == "")
        return self.frame.select(pl.arg_where(blank)).collect().to_series().to_numpy()

    def rows_to_keep(self, frame: pl.DataFrame, positions: slice | np.ndarray) -> np.ndarray | None:
        # Only a row that is empty in every column, read or not, is no record.
        if not any(column.has_nulls() for column in frame) or not len(self._blank_rows):
            return None
        rows = np.arange(positions.start, positions.stop) if isinstance(positions, slice) else positions
        return np.flatnonzero(~np.isin(rows, self._blank_rows))


def _refuse_totals(path: str, readable: str, header: _Header) -> None:
    """A totals row could pass every other check."""
    if readable.lower().endswith(".gz"):
        return
    with open(readable, "rb") as file:
        file.seek(max(0, os.path.getsize(readable) - 65536))
        lines = [
            line
            for line in file.read().decode(errors="replace").splitlines()
            if line.strip(header.separator + ' "')
        ]
    cells = (
        [cell.strip(' ":') for cell in lines[-1].split(header.separator) if cell.strip(' "')]
        if lines
        else [""]
    )
    # An id that happens to be such a word also stands in other rows.
    if _TOTALS.fullmatch(cells[0]) and len(lines) > 1 and sum(cells[0] in line for line in lines) == 1:
        raise InputError(f"The last row of {path!r} is a totals row: it starts with {cells[0]!r}. Remove it.")
