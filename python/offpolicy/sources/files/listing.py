"""Finding files, by one rule for paths, globs and URLs.

A path's root is the part before its first wildcard, or the folder that it names. Only what lies below the
root can be hidden, and only the folders below it are partitions.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from ...errors import InputError
from ..frames import explaining
from ..options import Files
from .formats import format_of

#: Such a table's folder also holds files that its log has since replaced.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class File(NamedTuple):
    path: str
    #: The columns that its `key=value` folders stand for.
    partition: dict[str, str | None]


def is_remote(path: str) -> bool:
    return "://" in path


def list_files(files: Files) -> list[File]:
    given: Any = files.path if isinstance(files.path, list | tuple) else [files.path]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("A list given as data must hold paths.")
    # A file that is named twice, as by a path and a glob, is read once.
    distinct: dict[str, File] = {}
    for path in map(os.fspath, given):
        with explaining(f"Cannot list {path!r}: ".__add__):
            matches = _matches(path, files)
        if not matches:
            raise InputError(f"No file matches {path!r}.")
        for file in matches:
            identity = file.path if is_remote(file.path) else os.path.realpath(file.path)
            known = distinct.setdefault(identity, file)
            known.partition.update(file.partition)
    listed = [file for file in distinct.values() if is_remote(file.path) or os.path.getsize(file.path)]
    if not listed:
        raise InputError(f"The log is empty: {next(iter(distinct.values())).path!r} has no bytes.")
    return listed


def _matches(path: str, files: Files) -> list[File]:
    if path.startswith("file://"):
        path = url2pathname(urlsplit(path.replace("?", "%3F").replace("#", "%23")).path)
    if is_remote(path):
        return _remote_matches(path, files)
    path = os.path.expanduser(path)
    # A name that exists is never a pattern, whatever brackets it has.
    if os.path.isfile(path):
        return [File(path, {})]
    if os.path.isdir(path):
        root = Path(path)
        matches = [path]
    else:
        root = Path(*takewhile(_is_literal, Path(path).parts))
        matches = glob.glob(path, recursive=True)
    paths = {Path(file) for match in matches for file in _walk(match, frozenset())}
    listed = _visible((str(file), file.relative_to(root).parts) for file in paths)
    folders = {Path(file.path).absolute().parent for file in listed}
    for folder in folders.union(*(below.parents for below in folders)):
        for log in _TABLE_LOGS:
            if (folder / log).is_dir():
                _refuse_table(str(folder), log)
    return listed


def _is_literal(name: str) -> bool:
    return not glob.has_magic(name)


def _walk(path: str, above: frozenset[str]) -> Iterator[str]:
    """Follows links, but not in circles."""
    if not os.path.isdir(path):
        yield path
    elif (folder := os.path.realpath(path)) not in above:
        for name in os.listdir(path):
            if not _is_hidden(name):
                yield from _walk(os.path.join(path, name), above | {folder})


def _remote_matches(url: str, files: Files) -> list[File]:
    def expand(pattern: str) -> list[str]:
        # Polars has no public way to list files without reading them. Should this move, only URLs suffer.
        from polars.io._expand_paths import _expand_paths

        return _expand_paths(pattern, storage_options=files.storage_options).collect().to_series().to_list()

    if url.startswith(("http://", "https://")) or (_is_literal(url) and format_of(url)):
        return [File(url, {})]
    root = "/".join(takewhile(_is_literal, url.rstrip("/").split("/"))) + "/"
    everything = expand(root + "**/*")
    urls = everything if _is_literal(url) else expand(url)
    if not urls and _is_literal(url) and not url.endswith("/"):
        return [File(url, {})]
    # Some stores answer with addresses of another form, of which only the name is known to be below the root.
    below = (url.removeprefix(root) if url.startswith(root) else url.rpartition("/")[2] for url in urls)
    listed = _visible((url, tuple(names.split("/"))) for url, names in zip(urls, below, strict=True))
    above_partitions = re.sub(r"([^/]*=[^/]*/)+$", "", root)
    for log in _TABLE_LOGS:
        nearby = everything if above_partitions == root else expand(f"{above_partitions}{log}/*")
        for table in {entry.partition(f"/{log}/")[0] for entry in nearby if f"/{log}/" in entry}:
            if any(file.path.startswith(f"{table}/") for file in listed):
                _refuse_table(table, log)
    return listed


def _is_hidden(name: str) -> bool:
    """`_key=value` is a partition, and `~$` marks a spreadsheet's lock file."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _visible(paths: Iterable[tuple[str, tuple[str, ...]]]) -> list[File]:
    """Each path comes with its names below the root."""
    listed = []
    for path, names in sorted(paths, key=lambda pair: pair[1]):
        if not any(map(_is_hidden, names)):
            pairs = (map(unquote, folder.split("=", 1)) for folder in names[:-1] if "=" in folder)
            partition = {key: None if value in ("", _NULL_PARTITION) else value for key, value in pairs}
            listed.append(File(path, partition))
    return listed


def _refuse_table(folder: str, log: str) -> None:
    raise InputError(
        f"{folder!r} is a {_TABLE_LOGS[log]} table, so some of its files may be out of date. "
        "Pass a frame that reads the table, such as polars.scan_delta(path)."
    )
