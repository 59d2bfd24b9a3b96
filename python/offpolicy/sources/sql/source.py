"""Tables that a database hands over as Arrow batches."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from ...errors import InputError
from ..dialect import Dialect
from ..relation import first_line
from ..stream import StreamSource


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each database's driver has errors of its own.
        raise InputError(f"The log cannot be read: {first_line(error)}") from error


class DatabaseSource(StreamSource):
    is_ordered = False
    numbers_rows = False

    def __init__(self, names: list[str]) -> None:
        # A connection runs one query at a time, so no column can be surveyed in the middle of a pass.
        super().__init__(Dialect(None))
        self.names = names

    @abstractmethod
    def _arrow_batches(self, columns: list[str]) -> Iterator[Any]: ...

    def place(self, position: int) -> str:
        return "one of the table's rows"

    def _fits_in_memory(self) -> bool:
        return False

    def _frames(self, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        with reading():
            for batch in self._arrow_batches(list(columns.values())):
                yield pl.DataFrame(batch.rename_columns(list(columns)))
