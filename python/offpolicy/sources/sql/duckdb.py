"""DuckDB's own relations, which are streamed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import polars as pl

from ..._types import Values
from .. import frames
from ..field import Field
from .source import DatabaseSource, reading


class DuckDBSource(DatabaseSource):
    def __init__(self, table: Any) -> None:
        super().__init__(list(table.columns))
        self.table = table

    def _chosen(self, columns: list[str]) -> Any:
        """By their numbers, so that no name becomes SQL."""
        return self.table.project(", ".join(f"#{self.names.index(name) + 1}" for name in columns))

    def glimpse(self, field: Field) -> Values:
        columns = list(self.select([field]))
        with reading():
            return pl.DataFrame(self._chosen(columns).limit(0)).to_series()

    def _count_rows(self) -> int:
        with reading():
            return len(self.table)

    def _arrow_batches(self, columns: list[str]) -> Iterator[Any]:
        yield from self._chosen(columns).to_arrow_reader(frames.BATCH_ROWS)
