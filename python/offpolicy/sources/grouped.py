"""A streamed log's columns, copied so that each episode or cluster lies in one batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import polars as pl

from .dialect import Dialect
from .field import Field
from .frames import even_batches
from .spool import Spool
from .values import is_text

#: Columns in these roles are never read as ids or dates.
_NUMERIC_ROLES = (
    "reward",
    "propensity",
    "log_propensity",
    "density",
    "sample_weight",
    "policy",
    "predictions",
    "the logged prediction",
    "the expected prediction",
)


class _NoNumber(Exception):
    """A cell is needed as text, to be quoted."""


def _non_numeric(fields: Iterable[Field]) -> set[str | None]:
    return {field.column for field in fields if field.role not in _NUMERIC_ROLES}


class Grouped:
    """A text file's numbers are stored as floats, which take half the room."""

    def __init__(
        self,
        frames: Callable[[], Iterable[pl.DataFrame]],
        rows: int,
        fields: Iterable[Field],
        keys: Sequence[Field],
        dialect: Dialect,
    ) -> None:
        self.fields = list(
            {(field.column, field.role): field for field in fields if field.column is not None}.values()
        )
        self._keys = [key.column for key in keys]
        others = _non_numeric(self.fields)
        self._parsed = {
            field.column: field
            for field in self.fields
            if field.column not in others and dialect.is_untyped(field)
        }
        prepare = partial(self._prepare, keys, dialect)
        try:
            self.spool = Spool(even_batches(frames()), rows, prepare)
        except _NoNumber:
            self._parsed = {}
            self.spool = Spool(even_batches(frames()), rows, prepare)

    def _prepare(
        self, keys: Sequence[Field], dialect: Dialect, frame: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        stored = {column.name: column for column in frame}
        for name, column in stored.items():
            if name in self._parsed and is_text(column):
                stored[name] = dialect.numbers(self._parsed[name], column)
                if stored[name].null_count() > column.null_count():
                    raise _NoNumber
        ids = {}
        for key in keys:
            column = frame[str(key.column)]
            ids[column.name] = dialect.plain_ids(key, column.cast(pl.String)) if is_text(column) else column
        return pl.DataFrame(stored), pl.DataFrame(ids)

    def serves(self, fields: Sequence[Field], keys: Sequence[Field]) -> bool:
        has_columns = {field.column for field in fields} <= {None, *(field.column for field in self.fields)}
        has_text = not _non_numeric(fields) & self._parsed.keys()
        return has_columns and has_text and [key.column for key in keys] == self._keys
