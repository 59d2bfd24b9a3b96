"""The columns of several files, matched by name and given one type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from ...errors import InputError
from ..source import plain_name
from ..text import TRUTHS
from ..values import is_text
from .listing import File
from .table import Table


class Columns:
    """Days of a log often spell a header differently, gain a column, or change its type."""

    def __init__(self, tables: Sequence[Table], files: Sequence[File]) -> None:
        self._tables = tables
        spellings: dict[str, str] = {}
        by_header: dict[tuple[str, ...], dict[str, int]] = {}
        for header in dict.fromkeys(tuple(table.names) for table in tables):
            by_header[header] = _as_first_spelled(header, spellings)
        #: For each table, the number of each of its columns.
        self.places = [by_header[tuple(table.names)] for table in tables]
        #: The columns that some file holds itself.
        self.stored = dict.fromkeys(name for places in by_header.values() for name in places)
        partitions = [
            {spellings.setdefault(plain_name(key), key): value for key, value in file.partition.items()}
            for file in files
        ]
        #: For each key of a partition, each table's value.
        self._partitions = {
            key: pl.Series([partition.get(key) for partition in partitions], dtype=pl.String)
            for key in dict.fromkeys(key for partition in partitions for key in partition)
        }
        if not tables[0].is_untyped:
            self._partitions = {key: _typed(values) for key, values in self._partitions.items()}
        self.names = list(self.stored | self._partitions)
        self._types: dict[str, list[pl.DataType]] = {}

    def _types_of(self, name: str) -> list[pl.DataType]:
        if name not in self._types:
            pairs = zip(self._tables, self.places, strict=True)
            types = [table.types[places[name]] for table, places in pairs if name in places]
            if name in self._partitions and len(types) < len(self._tables):
                types.append(self._partitions[name].dtype)
            self._types[name] = list(dict.fromkeys(types))
        return self._types[name]

    def has_lists(self) -> bool:
        return any(kind.is_nested() for name in self.names for kind in self._types_of(name))

    def type_of(self, name: str) -> pl.DataType:
        types = self._types_of(name)
        if len(types) == 1:
            return types[0]
        has_text = any(is_text(pl.Series(dtype=kind)) for kind in types)
        if has_text and not any(kind.is_nested() for kind in types):
            return pl.String()
        # Polars would take a date for its number of days.
        if not (any(kind.is_temporal() for kind in types) and any(kind.is_numeric() for kind in types)):
            with suppress(pl.exceptions.PolarsError):
                empty = [pl.DataFrame(schema={name: kind}) for kind in types]
                return pl.concat(empty, how="vertical_relaxed").dtypes[0]
        raise InputError(f"The files give column {name!r} types that do not mix: {types}.")

    def is_untyped(self, name: str) -> bool:
        """Whether its text may stand for numbers: in text files, or if some files hold numbers there."""
        if self._tables[0].is_untyped:
            return True
        has_numbers = any(kind.is_numeric() or kind == pl.Boolean for kind in self._types_of(name))
        return has_numbers and self.type_of(name) == pl.String

    def scan(self, number: int, columns: dict[str, str]) -> pl.LazyFrame:
        """The table with this number. Its own column wins over a partition, and one that it lacks is null."""
        table = self._tables[number]
        places = self.places[number]
        constants: list[pl.Expr] = []
        chosen = []
        for name, stored in columns.items():
            if stored in places:
                cells = table.cells(places[stored])
            else:
                value = self._partitions[stored][number] if stored in self._partitions else None
                cells = pl.nth(len(table.frame.collect_schema()) + len(constants))
                constants.append(pl.lit(value).alias(f"\0constant {len(constants)}"))
            chosen.append(cells.cast(self.type_of(stored)).alias(name))
        return table.frame.with_columns(constants).select(chosen)


def _as_first_spelled(header: Sequence[str], spellings: dict[str, str]) -> dict[str, int]:
    """Names that differ only in case or spacing are one, unless they stand in one header."""
    alike = Counter(map(plain_name, header))
    return {
        spellings.setdefault(plain_name(name), name) if alike[plain_name(name)] == 1 else name: place
        for place, name in enumerate(header)
    }


def _typed(values: pl.Series) -> pl.Series:
    """A partition's values in the first type that spells them all as their folders do, so that none merge."""
    if values.drop_nulls().is_in(list(TRUTHS)).all():
        return values == "true"
    readings = (
        values.cast(pl.Int64, strict=False),
        values.cast(pl.Float64, strict=False),
        values.str.to_date("%F", strict=False),
    )
    for reading in readings:
        if reading.cast(pl.String).equals(values):
            return reading
    times = values.str.to_datetime("%F %T%.f", strict=False)
    return times if times.null_count() == values.null_count() else values
