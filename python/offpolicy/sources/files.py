"""Logs in files: finding them, and choosing their reader."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from .._cached import cached_property
from ..errors import InputError, one_of
from .batch import Field
from .options import Files
from .source import Source, plain_name
from .stream import LazySource

FILE = "\0file"
_SUFFIXES = {
    "parquet": (".parquet", ".pq"),
    "csv": (".csv", ".tsv", ".txt", ".tab"),
    "jsonl": (".jsonl", ".ndjson"),
    "ipc": (".arrow", ".ipc", ".feather"),
    "vw": (".vw", ".ldf", ".dat"),
    "dsjson": (".dsjson",),
}
#: Files up to this size are read whole, once.
WHOLE_BYTES = 16 << 20
#: So are files up to this size that fill just one batch, if their rows are quick to count.
_COUNTED_BYTES = 512 << 20


def open_files(files: Files, anchor: str | None) -> Source:
    one_of("format", files.format, [None, *_SUFFIXES])
    one_of("decimal", files.decimal, [None, ".", ","])
    given: Any = files.path if isinstance(files.path, list | tuple) else [files.path]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("A list given as data must hold paths.")
    # A file that is named twice, as by a path and a glob, is read once.
    named = (found for path in given for found in _expand(os.fspath(path)))
    paths = list({path if is_remote(path) else os.path.realpath(path): path for path in named}.values())
    kinds = {files.format or _format_of(path) for path in paths}
    if len(kinds) > 1 or None in kinds:
        odd = next((path for path in paths if _format_of(path) != _format_of(paths[0])), paths[0])
        raise InputError(
            f"Cannot tell one format from {odd!r}. Narrow the path, or name the format with "
            f"Files(path, format=…) (--input-format on the command line): {', '.join(_SUFFIXES)}."
        )
    kind = kinds.pop()
    if kind == "csv":
        from .delimited import DelimitedSource

        return DelimitedSource(paths, files, anchor)
    if kind in ("vw", "dsjson"):
        from . import vowpal

        scan_one = vowpal.scan_text if kind == "vw" else vowpal.scan_dsjson
        return FileSource(paths, lambda: scan_each(paths, scan_one))
    if kind == "jsonl":
        return FileSource(paths, lambda: scan_each(paths, lambda path: _scan_json_lines(path, files)))
    options = {
        "storage_options": files.storage_options,
        "include_file_paths": FILE,
        "glob": is_remote(paths[0]),
        "hive_partitioning": any("=" in Path(path).parent.name for path in paths) or None,
    }
    scan = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
    return FileSource(paths, lambda: _scan_typed(scan, paths, options))


def _scan_typed(scan: Callable[..., pl.LazyFrame], paths: list[str], options: dict[str, Any]) -> pl.LazyFrame:
    if is_remote(paths[0]) or len(paths) == 1:
        return scan(paths[0] if len(paths) == 1 else paths, **options)
    # Days of a log often differ in a column's type, or gain a column.
    scans = [scan(path, **options) for path in paths]
    schemas = [each.collect_schema() for each in scans]
    return (
        scan(paths, **options)
        if all(schema == schemas[0] for schema in schemas)
        else pl.concat(scans, how="diagonal_relaxed")
    )


def scan_each(paths: list[str], scan: Callable[[str], pl.LazyFrame]) -> pl.LazyFrame:
    """Text files, each with its name and the columns that its `key=value` folders stand for."""

    def labelled(path: str) -> pl.LazyFrame:
        frame = scan(path)
        keys = dict(unquote(folder).split("=", 1) for folder in Path(path).parent.parts if "=" in folder)
        keys = {key: value for key, value in keys.items() if key not in frame.collect_schema()}
        return frame.with_columns(pl.lit(value).alias(key) for key, value in {**keys, FILE: path}.items())

    return pl.concat(map(labelled, paths), how="diagonal_relaxed")


def _scan_json_lines(path: str, files: Files) -> pl.LazyFrame:
    """Scalars are read as text, since a type guessed from the first lines may not fit the later ones."""
    source = path if is_remote(path) else glob.escape(path)
    scan = partial(pl.scan_ndjson, source, storage_options=files.storage_options)
    schema = scan(infer_schema_length=10_000).collect_schema()
    lists = {
        name: pl.List(pl.Float64) if kind == pl.List(pl.Int64) else kind
        for name, kind in schema.items()
        if kind.is_nested()
    }
    return scan(schema={name: lists.get(name, pl.String) for name in schema})


def is_remote(path: str) -> bool:
    return "://" in path


def _expand(path: str) -> list[str]:
    if is_remote(path):
        return [path]
    path = os.path.expanduser(path)
    # A name that exists is never a pattern, whatever brackets it has.
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    found: list[str] = []
    for match in matches:
        if os.path.isdir(match):
            inside = (file for file in sorted(Path(match).rglob("*")) if file.is_file())
            found += [
                str(file)
                for file in inside
                if not any(part[0] in "._" for part in file.relative_to(match).parts)
            ]
        elif match == path or Path(match).name[0] not in "._":
            found.append(match)
    if not found:
        raise InputError(f"No file matches {path!r}.")
    return found


def _format_of(path: str) -> str | None:
    name = path.lower().removesuffix(".gz")
    return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), None)


class FileSource(LazySource):
    """Names each bad row's file, and forgives the case and spacing of headers."""

    def __init__(self, paths: list[str], scan: Callable[[], pl.LazyFrame]) -> None:
        self.paths = paths
        with self.reading():
            self.with_files, self._versions = scan(), self._current_versions()
        super().__init__(self.with_files.drop(FILE))
        self.untyped = all(
            kind == pl.String or kind.is_nested() for kind in self.frame.collect_schema().values()
        )

    def _current_versions(self) -> list[tuple[int, int]]:
        return [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, filterfalse(is_remote, self.paths))]

    def refresh(self, kept: set[str | None]) -> None:
        if any(map(is_remote, self.paths)):
            super().refresh(kept)
        with self.reading():
            if self._current_versions() != self._versions:
                raise InputError("The files have changed since this Log was made. Make a new one.")

    def explain(self, error: Exception) -> str:
        files = repr(self.paths[0]) + (
            f" or one of {len(self.paths) - 1} more files" if len(self.paths) > 1 else ""
        )
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        if re.search("json|at character", cause, re.IGNORECASE):
            cause += ". Each line must be one JSON object, with no NaN, comment or trailing comma."
        return f"Cannot read {files}: {cause}"

    @cached_property
    def is_small(self) -> bool:
        if is_remote(path := self.paths[0]):
            return False
        if (size := sum(map(os.path.getsize, self.paths))) <= WHOLE_BYTES:
            return super().is_small
        is_quick = _format_of(path) in ("parquet", "ipc", "csv") and not path.lower().endswith(".gz")
        return is_quick and size <= _COUNTED_BYTES and self.is_one_batch

    def resolve(self, field: Field) -> str:
        alike = [name for name in self.names if plain_name(name) == plain_name(str(field.column))]
        return alike[0] if len(alike) == 1 else super().resolve(field)

    def file_and_row(self, position: int) -> tuple[str, int]:
        if len(self.paths) == 1 and not is_remote(self.paths[0]):
            return self.paths[0], position
        counts = (
            self.with_files.select(FILE)
            .head(position + 1)
            .group_by(FILE, maintain_order=True)
            .len()
            .collect()
        )
        return counts[FILE][-1], counts["len"][-1] - 1

    def place(self, position: int) -> str:
        path, row = self.file_and_row(position)
        return f"row {row} of {path}"
