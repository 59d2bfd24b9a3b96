"""Telling a file's format from its name."""

from __future__ import annotations

import os

SUFFIXES = {
    "parquet": (".parquet", ".pq"),
    "csv": (".csv", ".tsv", ".txt", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "ipc": (".arrow", ".ipc", ".feather"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "vw": (".vw", ".ldf", ".dat"),
    "vw-lines": (),
    "vw-blocks": (),
    "dsjson": (".dsjson",),
}
_COMPRESSIONS = (".gz", ".zst", ".bz2", ".xz")


def compression_of(path: str) -> str | None:
    suffix = os.path.splitext(path)[1].lower()
    return suffix if suffix in _COMPRESSIONS else None


def format_of(path: str) -> str | None:
    name = path.lower().removesuffix(compression_of(path) or "")
    return next((kind for kind, suffixes in SUFFIXES.items() if name.endswith(suffixes)), None)
