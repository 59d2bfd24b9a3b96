"""A streamed log's columns, copied to disk in the form that its passes need."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

import polars as pl

from .batch import Field

#: Episodes and clusters are gathered in buckets of about this many rows.
BUCKET_ROWS = 1 << 22
ROW = "\0row"
_BUCKET = "offpolicy bucket"
#: Columns in these roles are never read as ids or dates.
_NUMERIC_ROLES = frozenset(
    ("reward", "propensity", "log_propensity", "density", "sample_weight", "policy", "predictions", "scores")
) | {"the logged prediction", "the expected prediction"}


def numeric_columns(fields: Iterable[Field]) -> tuple[set[str], set[str]]:
    """The columns that these fields read only as numbers, and the others."""
    named = [(field.column, field.role) for field in fields if field.column is not None]
    others = {column for column, role in named if role not in _NUMERIC_ROLES}
    return {column for column, _ in named} - others, others


def has_room(size: int) -> bool:
    return 4 * size < shutil.disk_usage(tempfile.gettempdir()).free


class Spool:
    """The frame with its `parsed` text columns as floats. Rows with equal `keys` share a bucket."""

    def __init__(
        self, frame: pl.LazyFrame, rows: int, keys: tuple[str, ...], parsed: Collection[str]
    ) -> None:
        self.names, self.keys, self.parsed = frame.collect_schema().names(), keys, set(parsed)
        self._folder = tempfile.TemporaryDirectory(prefix="offpolicy-")
        frame = frame.with_columns(self._pick(parsed).cast(pl.Float64, strict=False))
        if keys:
            bucket = pl.struct(map(pl.nth, map(self.names.index, keys))).hash(0) % -(-rows // BUCKET_ROWS)
            frame = frame.with_columns(bucket.alias(_BUCKET)).with_row_index(ROW)
            target = pl.PartitionBy(self._folder.name, key=_BUCKET, include_key=False)
            frame.sink_ipc(target, compression="uncompressed", mkdir=True)
        else:
            frame.sink_ipc(Path(self._folder.name, "all", "rows"), compression="uncompressed", mkdir=True)

    def _pick(self, names: Iterable[str]) -> pl.Expr:
        return pl.nth([self.names.index(name) for name in names])

    def buckets(self) -> list[pl.LazyFrame]:
        folders = sorted(Path(self._folder.name).iterdir())
        return [pl.scan_ipc(sorted(own.iterdir()), hive_partitioning=False, glob=False) for own in folders]

    @property
    def is_whole(self) -> bool:
        """Whether each parsed cell was a plain number. Any other needs its text, to be read or quoted."""
        counts = (
            own.drop(ROW, strict=False).select(self._pick(self.parsed).null_count()) for own in self.buckets()
        )
        return not self.parsed or not any(any(own.collect().row(0)) for own in counts)

    def serves(self, keys: tuple[str, ...], columns: Iterable[str], as_text: set[str]) -> bool:
        return keys == self.keys and set(columns) <= set(self.names) and not as_text & self.parsed
