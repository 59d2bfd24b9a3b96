"""JSON Lines."""

from __future__ import annotations

import glob
import json
from functools import partial
from typing import NoReturn

import polars as pl

from ..frames import explaining
from .lines import Text
from .listing import is_remote
from .table import Table

#: A log's columns are the keys in this many lines of each file. Searching all doubles the time to read.
_KEYED_LINES = 10_000


def _as_text(kind: pl.DataType) -> pl.DataType:
    """A type guessed from the first lines may not fit the later ones, and floats would merge long ids."""
    if isinstance(kind, pl.List):
        return pl.List(_as_text(kind.inner))  # type: ignore[arg-type]
    if isinstance(kind, pl.Struct):
        return pl.Struct({field.name: _as_text(field.dtype) for field in kind.fields})  # type: ignore[arg-type]
    return pl.String()


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=_refuse_constant), dict)
    except ValueError:
        return False


class JsonTable(Table):
    is_untyped = True

    def __init__(self, text: Text, keyed_lines: int | None = _KEYED_LINES) -> None:
        self.path = text.path
        self._text = text
        if text.has_byte_order_mark:
            # Polars would take it for bad JSON.
            text.replace(line + "\n" for line in text.lines())
        source = text.readable if is_remote(text.readable) else glob.escape(text.readable)
        scan = partial(pl.scan_ndjson, source, storage_options=text.storage_options)
        with self.reading():
            schema = scan(infer_schema_length=keyed_lines).collect_schema()
        super().__init__(text.path, scan(schema={name: _as_text(kind) for name, kind in schema.items()}))

    def with_keys(self, keys: set[str]) -> JsonTable:
        """Searches all its lines, if the first ones lack a key that another file has."""
        return self if keys <= set(self.names) else JsonTable(self._text, keyed_lines=None)

    def explain(self, cause: str) -> str:
        with explaining(super().explain):
            for number, line in enumerate(self._text.lines(), 1):
                if line.strip() and not _is_object(line):
                    return (
                        f"Cannot read line {number} of {self.path!r}. "
                        "Each line must be one JSON object, with no NaN, comment or trailing comma."
                    )
        return super().explain(cause)
