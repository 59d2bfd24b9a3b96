"""The types that a user means their columns to have, for their own models and code."""

from __future__ import annotations

from typing import Any

from ..errors import InputError
from .batch import Batch
from .derived import DerivedSource
from .field import Field
from .source import MemorySource, Source
from .values import flattened, is_list, is_text, to_series


def typed(batch: Batch, field: Field) -> Any:
    """A text file's numbers as numbers, if its column holds nothing else anywhere in the log."""
    import polars as pl

    values = to_series(batch.raw(field, per_episode=True))
    if not (batch.dialect.is_untyped(field) and is_text(flattened(values))):
        return values
    spelling = batch.dialect.spelling(field)
    if not spelling.is_numeric:
        return values if is_list(values) else batch.dialect.plain_ids(field, values)
    if is_list(values):
        return values.cast(pl.List(pl.Float64), strict=False) if spelling.has_numbers else values
    if spelling.long and not spelling.fraction:
        # Floats would merge such ids.
        return batch.dialect.ids(field, values).cast(pl.Int128, strict=False)
    return to_series(batch.numbers(field, per_episode=True))


def holds_labels(batch: Batch, field: Field) -> bool:
    """Text does, unless it is a text file's way to hold numbers anywhere in the log."""
    if not is_text(batch.take(slice(0, 1)).raw(field, per_episode=True)):
        return False
    if not batch.dialect.is_untyped(field):
        return True
    spelling = batch.dialect.spelling(field)
    if spelling.word and spelling.fraction:
        raise InputError(
            f"The {field} holds both {spelling.fraction!r} and {spelling.word!r}, so it could be numbers or "
            "categories. Leave a missing number's cell empty, or pass a frame that has the column's type."
        )
    return not spelling.is_numeric


def category_type(source: Source, field: Field) -> Any:
    """The column's pandas type, if it is categorical. Reading keeps no trace of that for numbers."""
    while isinstance(source, DerivedSource):
        source = source.parent
    if field.column is None or not isinstance(source, MemorySource):
        return None
    kind = getattr(source.batch.data[field.column], "dtype", None)
    return kind if type(kind).__name__ == "CategoricalDtype" else None
