"""One file, opened."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

import numpy as np
import polars as pl

from ..._cached import cached_property
from ..._types import Indices
from ..frames import count_rows, explaining
from .formats import compression_of

_NOT_UTF8 = (
    "is not UTF-8 text. Name its encoding with Files(path, encoding=…) (--encoding on the command line)."
)


def explain(path: str, cause: str) -> str:
    is_undecodable = re.search("utf-?8", cause, re.IGNORECASE)
    message = f"{path!r} {_NOT_UTF8}" if is_undecodable else f"Cannot read {path!r}: {cause.rstrip('.')}."
    if compression_of(path):
        message += " The archive may be damaged or cut short."
    return message


class Table:
    """A file's rows. The first columns of `frame` are those of `schema`, whatever the frame calls them."""

    #: Whether its text stands for values of any type.
    is_untyped = False
    #: Whether, by the custom of such files, 1.234 may mean a thousand.
    points_may_group = False
    #: The cells of its first rows and of its last, if it is of a kind that people add totals to.
    head: Sequence[Sequence[str]] = ()
    tail: Sequence[Sequence[str]] = ()

    def __init__(
        self, path: str, frame: pl.LazyFrame, schema: Mapping[str, pl.DataType] | None = None
    ) -> None:
        self.path = path
        self.frame = frame
        schema = frame.collect_schema() if schema is None else schema
        self.names = list(schema)
        self.types = list(schema.values())

    @cached_property
    def rows(self) -> int:
        with self.reading():
            return count_rows(self.frame)

    def cells(self, column: int) -> pl.Expr:
        return pl.nth(column)

    def place(self, row: int) -> str:
        return f"row {row} of {self.path}"

    @cached_property
    def blank_rows(self) -> Indices:
        """The rows that are no records."""
        return np.zeros(0, np.intp)

    def explain(self, cause: str) -> str:
        return explain(self.path, cause)

    def reading(self) -> AbstractContextManager[None]:
        return explaining(self.explain)
