"""Turning any container's column into a NumPy array or a Polars series, and either into numbers."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from .._types import Array, Flags, Values
from ..errors import InputError

#: What the kernels read without a copy.
KERNEL_TYPES = frozenset(map(np.dtype, ("float64", "float32", "int64", "int32", "int8")))


def adopt(column: Any) -> Values:
    """Missing entries stay missing: as NaN in an array, or as null in a series."""
    if type(column) is np.ndarray and column.dtype.kind not in "OUST":
        return column
    library = type(column).__module__.partition(".")[0]
    if library == "polars":
        return column.to_numpy() if hasattr(column, "columns") else column
    if library == "pyarrow":
        import polars as pl

        return pl.Series(column)
    if library == "pandas" and column.ndim == 1 and column.dtype.kind in "biuf":
        missing = not isinstance(column.dtype, np.dtype) and column.hasnans
        return column.to_numpy(np.float64, na_value=np.nan) if missing else np.asarray(column)
    if library == "pandas" and column.ndim == 1:
        return _from_pandas(column)
    if isinstance(column, np.ma.MaskedArray):
        kind = np.float64 if column.dtype.kind in "biuf" else object
        return np.where(column.mask, np.nan if kind is np.float64 else None, column.data.astype(kind))  # type: ignore[arg-type]
    try:
        return np.asarray(column)
    except ValueError:  # Lists of uneven length.
        return np.fromiter(column, object)


def adopt_column(column: Any) -> Values:
    """The same, with a plain column of text or objects as a series."""
    values = adopt(column)
    is_loose = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "OUST"
    return to_series(values) if is_loose else values


def row_labels(data: Any) -> Any:
    return data.index if hasattr(data, "iloc") else None


def _from_pandas(column: Any) -> Values:
    import polars as pl

    if str(getattr(column.dtype, "categories", column).dtype).startswith(("interval", "period")):
        column = column.astype("string")
    try:
        return pl.Series(column)
    except (ImportError, TypeError, ValueError):  # No PyArrow, or objects of mixed types.
        return column.to_numpy(object, na_value=None)


def to_series(values: Values) -> Any:
    import polars as pl

    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind != "O":
        return pl.Series(values.astype(str) if values.dtype.kind == "S" else values)
    if len(values) and type(values[0]) is str:
        with suppress(TypeError):  # Unless some are no text.
            return pl.Series(values, dtype=pl.String)
    items = [None if isinstance(item, float) and item != item else item for item in values.tolist()]
    return pl.Series(items, strict=False)


def is_text(values: Values) -> bool:
    return not isinstance(values, np.ndarray) and str(values.dtype).startswith(("String", "Cat", "Enum"))


def missing(values: Values) -> Flags | None:
    """Which entries are null or NaN, if any are."""
    if isinstance(values, np.ndarray):
        flags = np.isnan(values) if values.dtype.kind in "fmM" else None
    else:
        values = values.fill_nan(None) if values.dtype.is_float() else values
        flags = values.is_null().to_numpy() if values.has_nulls() else None
    return flags if flags is not None and flags.any() else None


def to_numbers(values: Values, decimal: str | None = None) -> Array | None:
    """An array that the kernels can read, with NaN for what is no number. `None` for a type with none."""
    if not isinstance(values, np.ndarray):
        import polars as pl

        if is_text(values):
            from .text import parse_numbers

            values = parse_numbers(values.cast(pl.String), decimal)
        elif values.dtype.is_temporal():
            values = values.to_physical()
        elif values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
            return None
        elif values.has_nulls() or values.dtype.is_decimal() or values.dtype == pl.Int128:
            values = values.cast(pl.Float64)
        values = values.to_numpy()
    if values.dtype not in KERNEL_TYPES:
        if values.dtype.kind in "mM":
            return np.where(np.isnat(values), np.nan, values.astype(np.int64))
        if values.dtype.kind not in "biuf":
            return None
        values = values.view(np.int8) if values.dtype.kind == "b" else values.astype(np.float64)
    in_place = values.dtype == np.float64 and values.flags.aligned and values.strides[0] >= 0
    return values if in_place else contiguous(values)


def to_ids(values: Values, what: object) -> Values:
    """Numbers as an array. UUIDs, and whole numbers too long for one, as text."""
    if isinstance(values, np.ndarray):
        return values
    if values.dtype.is_object():
        import uuid

        if odd := [item for item in values if not isinstance(item, uuid.UUID)]:
            raise InputError(f"{what} must hold numbers, text, dates or UUIDs, not {describe(odd[0])}.")
        return to_series(np.array(list(map(str, values)), object))
    if str(values.dtype).endswith("Int128"):
        return values.cast(str)
    return values.to_numpy() if values.dtype.is_integer() or values.dtype.is_float() else values


def contiguous(values: Array) -> Array:
    return values if values.flags.c_contiguous and values.flags.aligned else values.copy(order="C")


def describe(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    text = (
        "missing"
        if value is None
        else "NaN"
        if value is np.nan
        else repr(value).replace("nan", "NaN", isinstance(value, float))
    )
    return text if len(text) <= 60 else text[:57] + "…"
