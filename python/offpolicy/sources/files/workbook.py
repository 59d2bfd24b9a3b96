"""A sheet of a workbook, as text like a CSV file's."""

from __future__ import annotations

from typing import Any

import polars as pl

from ...errors import InputError, one_of
from .header import column_names, find_header, is_blank
from .listing import is_remote
from .table import Table

#: A spreadsheet keeps 15 digits, so a whole number from here on may have lost some.
_LEAST_ROUNDED = 1e15
_EDGE_ROWS = 200


def _as_text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= _LEAST_ROUNDED:
        return f"{value:.16e}"
    return str(int(value)) if value.is_integer() else repr(value)


def _read_sheets(path: str, chosen: str | None) -> dict[str, list[list[str]]]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(f"To read the workbook {path!r}, install offpolicy[excel].") from None
    if is_remote(path):
        raise InputError(f"A workbook must be a local file. Download {path!r}.")
    try:
        with open(path, "rb") as file:
            book = calamine.load_workbook(file)
        one_of("sheet", chosen, [None, *book.sheet_names])
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = {}
        for name in [chosen] if chosen else shown:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            sheets[name] = [list(map(_as_text, row)) for row in rows]
        return sheets
    except calamine.CalamineError as error:
        raise InputError(f"Cannot read the workbook {path!r}: {error}.") from None


def open_workbook(path: str, sheet: str | None, anchor: str | None) -> Table | None:
    """`None` for a workbook of empty sheets."""
    sheets = _read_sheets(path, sheet)
    headers = {
        name: header for name, rows in sheets.items() if (header := find_header(rows[:_EDGE_ROWS], anchor))
    }
    names = [name for name, header in headers.items() if header.is_anchored] or list(headers)
    if len(names) > 1:
        raise InputError(
            f"The table in {path!r} could be on any of the sheets {names}. "
            "Name one with Files(path, sheet=…) (--sheet on the command line)."
        )
    return _Sheet(path, sheets[names[0]], headers[names[0]].rows_above) if names else None


class _Sheet(Table):
    is_untyped = True

    def __init__(self, path: str, rows: list[list[str]], rows_above: int) -> None:
        self._lines = [
            line for line, row in enumerate(rows, 1) if line > rows_above + 1 and not is_blank(row)
        ]
        records = [rows[line - 1] for line in self._lines]
        self.head = records[:_EDGE_ROWS]
        self.tail = records[-_EDGE_ROWS:]
        schema = dict.fromkeys(column_names(rows[rows_above]), pl.String)
        cells = {name: [row[column] or None for row in records] for column, name in enumerate(schema)}
        super().__init__(path, pl.LazyFrame(cells, schema))

    def place(self, row: int) -> str:
        return f"row {row} (line {self._lines[row]}) of {self.path}"
