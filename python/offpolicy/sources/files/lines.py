"""Text files as UTF-8 lines, whatever their compression and encoding."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import polars as pl

from ...errors import InputError
from ..frames import batches_of
from ..options import Files
from ..spool import writing_scratch
from .formats import compression_of
from .listing import is_remote
from .table import explain

LONGEST_LINE = 1 << 22
_HEAD_LINES = 200
_OPENERS: dict[str | None, Any] = {None: open, ".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_POLARS_READS = (None, ".gz", ".zst")


class Scratch:
    """A folder for copies of the files that Polars cannot read as they are. It goes when the log does."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ()

    def write(self, pieces: Iterable[str]) -> str:
        """The path of a new file with this text."""
        with self._lock, writing_scratch():
            if self._folder is None:
                self._folder = tempfile.mkdtemp(prefix="offpolicy-")
                weakref.finalize(self, _remove, self._folder, os.getpid())
        with writing_scratch():
            descriptor, path = tempfile.mkstemp(dir=self._folder)
            with open(descriptor, "w", encoding="utf-8", newline="") as copy:
                copy.writelines(pieces)
        return path


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class Text:
    """A text file at `readable`, where Polars can scan it: in UTF-8, and with a line feed after each line."""

    def __init__(self, path: str, files: Files, scratch: Scratch) -> None:
        self.path = self.readable = path
        self.storage_options = files.storage_options
        self._encoding = files.encoding
        self._scratch = scratch
        if files.encoding or compression_of(path) not in _POLARS_READS:
            self.replace(self._decoded())
        self.head = self._head()
        if any(line.endswith("\r") for line in self.head):
            self.replace(self._decoded())
            self.head = self._head()
        self.has_byte_order_mark = bool(self.head) and self.head[0].startswith("\ufeff")
        self.head = [line.removeprefix("\ufeff").rstrip("\r\n") for line in self.head]

    @property
    def is_plain(self) -> bool:
        """Whether its bytes can be read in place."""
        return not is_remote(self.readable) and compression_of(self.readable) is None

    @property
    def has_content(self) -> bool:
        return len(self.head) == _HEAD_LINES or any(map(str.strip, self.head))

    @property
    def _opens_in_python(self) -> bool:
        return not is_remote(self.readable) and compression_of(self.readable) in _OPENERS

    def replace(self, pieces: Iterable[str]) -> None:
        """From now on it reads as this text."""
        self.readable = self._scratch.write(pieces)
        self._encoding = None

    @contextmanager
    def _open(self, newline: str | None) -> Iterator[IO[str]]:
        if not self._opens_in_python:
            raise InputError(f"{self.path!r} can be read only as UTF-8, plain or compressed by gzip or zstd.")
        opener = _OPENERS[compression_of(self.readable)]
        try:
            with opener(self.readable, "rt", encoding=self._encoding or "utf-8", newline=newline) as file:
                yield file
        except UnicodeError:
            cause = f"it is not {self._encoding or 'UTF-8'} text"
            raise InputError(explain(self.path, cause)) from None
        except (LookupError, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(explain(self.path, str(error))) from None

    def _decoded(self) -> Iterator[str]:
        with self._open(newline=None) as file:
            yield from iter(lambda: file.read(1 << 20), "")

    def _head(self) -> list[str]:
        if self._opens_in_python:
            with self._open(newline="") as file:
                lines = [line for _ in range(_HEAD_LINES) if (line := file.readline(LONGEST_LINE))]
        else:
            lines = self._scan_raw().head(_HEAD_LINES).collect().to_series().to_list()
        if any("\0" in line for line in lines):
            raise InputError(explain(self.path, "it is not UTF-8 text"))
        return lines

    def _scan_raw(self) -> pl.LazyFrame:
        return pl.scan_lines(self.readable, glob=False, storage_options=self.storage_options)

    def scan(self) -> pl.LazyFrame:
        """The column `line`."""
        return self._scan_raw().select(pl.col("line").str.strip_prefix("\ufeff").str.strip_suffix("\r"))

    def lines(self) -> Iterator[str]:
        for batch in batches_of(self.scan()):
            yield from batch.to_series()
