"""Turning any container's column into a NumPy array or a Polars series, and either into numbers or ids."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from .._types import Array, Flags, Values
from ..errors import InputError

#: What the kernels read without a copy.
KERNEL_TYPES = frozenset(map(np.dtype, ("float64", "float32", "int64", "int32", "int8")))
#: Floats tell whole numbers apart up to here.
EXACT_IN_FLOATS = 2**53


def adopt(column: Any) -> Values:
    """Missing entries stay missing: as NaN in an array, or as null in a series."""
    if type(column) is np.ndarray:
        return column
    library = type(column).__module__.partition(".")[0]
    if library == "polars":
        return column.to_numpy() if hasattr(column, "columns") else column
    if library == "pyarrow":
        import polars as pl

        return pl.Series(column)
    if library == "pandas" and column.ndim == 1:
        return _from_pandas(column)
    if isinstance(column, np.ma.MaskedArray):
        return _from_masked(column)
    try:
        values = np.asarray(column)
    except ValueError:  # Lists of uneven length.
        return np.fromiter(column, object)
    # NumPy would spell a NaN among text as "nan".
    return np.asarray(column, object) if values.dtype.kind == "U" else values


def adopt_column(column: Any) -> Values:
    """The same, with a plain column of text or objects as a series."""
    values = adopt(column)
    is_loose = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "OUST"
    return to_series(values) if is_loose else values


def row_labels(data: Any) -> Any:
    return data.index if hasattr(data, "iloc") else None


def _with_gaps(values: Array, is_missing: Flags) -> Values:
    """Whole numbers and truth values keep their type, since floats would merge long ids."""
    if not is_missing.any():
        return values
    if values.dtype.kind in "biu" and values.ndim == 1:
        return to_series(values.copy()).scatter(np.flatnonzero(is_missing), None)
    if values.dtype.kind == "f":
        return np.where(is_missing, np.nan, values)
    return np.where(is_missing, None, values.astype(object))  # type: ignore[call-overload]


def _from_masked(column: Any) -> Values:
    return _with_gaps(np.asarray(column.data), np.ma.getmaskarray(column))


def _from_pandas(column: Any) -> Values:
    if column.dtype.kind in "biuf":
        if isinstance(column.dtype, np.dtype) or not column.hasnans:
            return np.asarray(column)
        stored = getattr(column.dtype, "numpy_dtype", np.float64)
        return _with_gaps(column.to_numpy(stored, na_value=0), np.asarray(column.isna()))
    import polars as pl

    categories = getattr(column.dtype, "categories", None)
    if categories is not None:
        return _from_categories(categories, np.asarray(column.array.codes), column.dtype.ordered)
    if str(column.dtype).startswith(("interval", "period")):
        column = column.astype("string")
    if column.dtype != object:
        with suppress(ImportError, TypeError, ValueError):  # No PyArrow, or a type that it lacks.
            return pl.Series(column)
    return to_series(column.to_numpy(object, na_value=None))


def _from_categories(categories: Any, codes: Array, is_ordered: bool) -> Values:
    import polars as pl

    labels = to_series(adopt(categories))
    if is_text(labels):
        labels = labels.cast(pl.Enum(labels) if is_ordered else pl.Categorical)
    return labels.gather(_with_gaps(codes, codes < 0))


def to_series(values: Values) -> Any:
    import polars as pl

    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind != "O":
        return pl.Series(values.astype(str) if values.dtype.kind == "S" else values)
    if len(values) and type(values[0]) is str:
        with suppress(TypeError):  # Unless some are no text.
            return pl.Series(values, dtype=pl.String)
    if len(values) and type(values[0]) in (list, np.ndarray) and (lists := _plain_lists(values)) is not None:
        return lists
    items = [None if isinstance(item, float) and item != item else item for item in values.tolist()]
    kinds = set(map(type, items)) - {type(None)}
    if len(kinds) > 1 or int in kinds or np.ndarray in kinds:
        items = list(map(_plain_item, items))
    return pl.Series(items, strict=False)


def _plain_lists(cells: Array) -> Any:
    """Lists of numbers or of text, through PyArrow, which is many times quicker. Otherwise `None`."""
    import polars as pl

    with suppress(ImportError, TypeError, ValueError, OverflowError, NotImplementedError):
        import pyarrow as pa

        lists = pl.Series(pa.array(cells))
        entry: Any = getattr(lists.dtype, "inner", pl.Null())
        if entry.is_integer() or entry.is_float() or entry == pl.String:
            return lists
    return None


def _plain_item(item: Any) -> Any:
    """Among objects of several types, 5.0 is 5. A whole number that fits no integer type is text."""
    if isinstance(item, np.generic | np.ndarray) and item.dtype.kind not in "mM":
        item = item.tolist()
    if isinstance(item, list):
        return [_plain_item(entry) if isinstance(entry, np.ndarray) else entry for entry in item]
    if isinstance(item, float) and item.is_integer() and abs(item) < EXACT_IN_FLOATS:
        return int(item)
    return str(item) if isinstance(item, int) and item.bit_length() > 127 else item


def is_text(values: Values) -> bool:
    return not isinstance(values, np.ndarray) and str(values.dtype).startswith(("String", "Cat", "Enum"))


def is_list(values: Values) -> bool:
    """Whether each cell holds a list."""
    return hasattr(values.dtype, "inner")


def is_temporal(values: Values) -> bool:
    return bool(values.dtype.kind in "mM" if isinstance(values, np.ndarray) else values.dtype.is_temporal())


def as_lists(values: Values) -> Any:
    """Lists of a fixed size, as lists of any size."""
    return values.arr.to_list() if hasattr(values.dtype, "size") else values


def list_lengths(lists: Any) -> Array:
    return np.asarray(as_lists(lists).list.len().fill_null(0).to_numpy(), np.intp)


def list_entries(lists: Any) -> Any:
    """The entries of all the lists, in order."""
    return as_lists(lists).explode(empty_as_null=False, keep_nulls=False)


def components_of(values: Any) -> list[Any]:
    """A series for each field of a struct, or for each place in a list. Any other series is its only one."""
    if is_list(values):
        lists = as_lists(values)
        return [lists.list.get(place, null_on_oob=True) for place in range(int(list_lengths(lists).max()))]
    return list(values.struct.unnest()) if hasattr(values.dtype, "fields") else [values]


def flattened(values: Values) -> Any:
    """A series of all the entries, however deep they lie."""
    values = to_series(values.ravel() if isinstance(values, np.ndarray) else values)
    return flattened(list_entries(values)) if is_list(values) else values


def missing(values: Values) -> Flags | None:
    """Which entries are null or NaN, if any are."""
    if isinstance(values, np.ndarray):
        flags = np.isnan(values) if values.dtype.kind in "fmM" else None
    else:
        values = values.fill_nan(None) if values.dtype.is_float() else values
        flags = values.is_null().to_numpy() if values.has_nulls() else None
    return flags if flags is not None and flags.any() else None


def to_numbers(values: Values) -> Array | None:
    """An array that the kernels can read, with NaN for what is missing. `None` for a type with no numbers."""
    if not isinstance(values, np.ndarray):
        import polars as pl

        if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
            return None
        if values.has_nulls() or values.dtype.is_decimal() or str(values.dtype).endswith("128"):
            values = values.cast(pl.Float64)
        values = values.to_numpy()
    if values.dtype not in KERNEL_TYPES:
        if values.dtype.kind not in "biuf":
            return None
        values = values.view(np.int8) if values.dtype.kind == "b" else values.astype(np.float64)
    in_place = values.dtype == np.float64 and values.flags.aligned and values.strides[0] >= 0
    return values if in_place else contiguous(values)


def to_ids(values: Values, what: object) -> Values:
    """Numbers as an array. UUIDs, and whole numbers too long for one, as text."""
    if isinstance(values, np.ndarray):
        return values
    if values.dtype.is_nested():
        raise InputError(
            f"{what} must hold numbers, text, dates or UUIDs, not {values.dtype}. Give each part a column."
        )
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
    if hasattr(value, "to_list"):
        value = value.to_list()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if value is None:
        return "missing"
    text = "NaN" if isinstance(value, float) and value != value else repr(value)
    return text if len(text) <= 60 else text[:57] + "…"
