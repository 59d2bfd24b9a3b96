"""How a user says which files to read, and how."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Files:
    """A path, glob, folder or URL (or a list of them), with options for reading it.

    Args:
        path: The files. Below a folder or a wildcard, names that start with `.` or `_` are passed over.
        format: `"parquet"`, `"csv"`, `"jsonl"`, `"ipc"`, `"excel"`, `"vw"` or `"dsjson"`; by default, from
            the suffix. `"vw-lines"` and `"vw-blocks"` say whether a decision is a line or a block of them.
        encoding: Of text files that are not UTF-8.
        separator: Of CSV files; by default, the one that fits the header.
        decimal: `"."` or `","`; by default, the one that each column's numbers prove.
        sheet: Of a workbook; by default, the one that has the columns.
        storage_options: For object stores, as Polars takes them.
    """

    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    _: KW_ONLY
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    storage_options: dict[str, Any] | None = None
