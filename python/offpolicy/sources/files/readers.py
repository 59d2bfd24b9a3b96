"""Opening each file with the reader of its format."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from ...errors import InputError, one_of
from ..frames import explaining
from ..options import Files
from .delimited import open_delimited
from .formats import SUFFIXES, format_of
from .json_lines import JsonTable
from .lines import Scratch, Text
from .listing import is_remote
from .table import Table, explain
from .vowpal import open_vowpal
from .workbook import open_workbook

#: Remote files are opened this many at a time, since each waits for the network.
_OPENED_AT_ONCE = 16


def open_tables(paths: list[str], files: Files, anchor: str | None, scratch: Scratch) -> list[Table | None]:
    """A table for each path, or `None` if it holds nothing."""
    open_one = partial(_open_table, _common_format(paths, files.format), files, anchor, scratch)
    if not any(map(is_remote, paths)):
        tables = list(map(open_one, range(len(paths)), paths))
    else:
        with ThreadPoolExecutor(_OPENED_AT_ONCE) as pool:
            tables = list(pool.map(open_one, range(len(paths)), paths))
    keys = {name for table in tables if isinstance(table, JsonTable) for name in table.names}
    return [table.with_keys(keys) if isinstance(table, JsonTable) else table for table in tables]


def _common_format(paths: list[str], named: str | None) -> str:
    one_of("format", named, [None, *SUFFIXES])
    kind = named or format_of(paths[0])
    odd = next((path for path in paths if (named or format_of(path)) != kind), None)
    if kind is None or odd is not None:
        raise InputError(
            f"Cannot tell one format from {odd or paths[0]!r}. Narrow the path, or name the format with "
            f"Files(path, format=…) (--input-format on the command line): {', '.join(SUFFIXES)}."
        )
    return kind


def _open_table(
    kind: str, files: Files, anchor: str | None, scratch: Scratch, number: int, path: str
) -> Table | None:
    with explaining(partial(explain, path)):
        if kind in ("parquet", "ipc"):
            scan = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
            frame = scan(path, glob=False, hive_partitioning=False, storage_options=files.storage_options)
            return Table(path, frame)
        if kind == "excel":
            return open_workbook(path, files.sheet, anchor)
        text = Text(path, files, scratch)
        if kind == "csv":
            return open_delimited(text, files.separator, anchor)
        if kind == "jsonl":
            return JsonTable(text) if text.has_content else None
        return open_vowpal(text, kind, number)
