"""Steps and times as numbers that keep their order."""

from __future__ import annotations

import numpy as np
import polars as pl

from .._types import Floats, Values
from ..errors import InputError
from .dialect import Dialect
from .field import Field
from .text import apply
from .times import parse_times
from .values import EXACT_IN_FLOATS, is_temporal, is_text, to_series


def in_order(field: Field, values: Values, dialect: Dialect, relative: bool) -> Floats:
    """NaN for what is no number, date or ordered category. If `relative`, only these values compare."""
    values = to_series(values)
    if isinstance(values.dtype, pl.Enum):
        ranks = _from_text(field, values.dtype.categories, dialect)
        values = values.to_physical() if ranks.has_nulls() else ranks.gather(values.to_physical())
    elif is_text(values):
        values = _from_text(field, values.cast(pl.String), dialect)
    elif is_temporal(values):
        values = values.to_physical()
    elif not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"{field} must hold numbers or dates, not {values.dtype}.")
    if relative and values.dtype.is_integer() and (largest := values.max()) is not None:
        # Nanoseconds since 1970 need more digits than a float has. Their differences or ranks do not.
        least = values.min()
        if largest - least >= EXACT_IN_FLOATS:
            values = values.rank("dense")
        elif max(largest, -least) >= EXACT_IN_FLOATS:
            values = apply(values, pl.first() - pl.first().min())
    return np.ascontiguousarray(values.cast(pl.Float64).to_numpy())


def _from_text(field: Field, text: pl.Series, dialect: Dialect) -> pl.Series:
    for spelled in (text, text.str.strip_chars()):
        whole = spelled.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
    numbers = dialect.numbers(field, text).fill_nan(None)
    if numbers.null_count() == text.null_count():
        return numbers
    readings = [reading for reading in (numbers, *parse_times(text)) if reading.count()]
    if len(readings) > 1:
        first, second = (text.filter(reading.is_not_null())[0] for reading in readings[:2])
        raise InputError(
            f"The {field} holds both {first!r} and {second!r}, which cannot be put in order. "
            "Use only numbers, only dates with an offset from UTC, or only dates without."
        )
    return readings[0] if readings else numbers
