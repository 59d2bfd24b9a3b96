"""Ids of any type: numbering them, and finding them among known ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._types import Codes, Indices, Values
from ..errors import InputError
from .values import adopt_column, is_text, to_ids, to_series

_DIRECT_TABLE = 1 << 16


def _is_whole(values: Values) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "biu"


def factorize(columns: Sequence[Values]) -> tuple[Codes, Indices]:
    """Numbers the distinct rows of these columns in order of appearance, and finds each one's first row."""
    codes, firsts = _factorize(columns[0])
    for column in columns[1:]:
        more, distinct = _factorize(column)
        codes, firsts = _factorize(codes.astype(np.int64) * len(distinct) + more)
    return codes, firsts


def _factorize(values: Values) -> tuple[Codes, Indices]:
    if not isinstance(values, np.ndarray) and str(values.dtype) == "String" and not values.has_nulls():
        # One by one, since Polars would copy them together.
        codes, firsts = _core.factorize_text([chunk.to_frame("id") for chunk in values.get_chunks()])
    else:
        codes, firsts = _core.factorize(np.ascontiguousarray(_whole_numbers(values), np.int64))
    return codes, firsts.view(np.intp)


def _whole_numbers(values: Values) -> Values:
    """Equal where the values are."""
    if isinstance(values, np.ndarray):
        return (values + np.float64(0)).view(np.int64) if values.dtype.kind == "f" else values
    stored = values.to_physical()
    is_plain = stored.dtype.is_integer() and "128" not in str(stored.dtype) and not stored.has_nulls()
    return (stored if is_plain else stored.rank("dense").fill_null(0)).to_numpy()


def distinct(values: Values) -> Values:
    return values[_factorize(values)[1]]


def concatenate(first: Values, second: Values) -> Values:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.concatenate([first, second])
    import polars as pl

    return pl.concat(
        [to_series(values).to_frame("id") for values in (first, second)], how="vertical_relaxed"
    )["id"]


def as_numbers(ids: Values) -> Values:
    """Ids that are whole numbers, as such, also if a text file spelled them out. Others are unchanged."""
    if is_text(ids):
        text = ids.cast(str).str.strip_chars()
        numbers = text.cast(int, strict=False)
        return (
            numbers.to_numpy()
            if numbers.cast(str).equals(text.str.strip_suffix(".0")) or numbers.cast(str).equals(text)
            else ids.cast(str)
        )
    if not isinstance(ids, np.ndarray) and ids.dtype.is_numeric():
        ids = ids.to_numpy()
    if (
        isinstance(ids, np.ndarray)
        and ids.dtype.kind == "f"
        and np.all((ids == np.floor(ids)) & (abs(ids) < 2**53))
    ):
        return ids.astype(np.int64)
    return ids


class Index:
    """Distinct ids. The number 3, the float 3.0 and the text "3" are one id."""

    def __init__(self, ids: Any, what: str = "the ids") -> None:
        ids = adopt_column(ids)
        if len(ids.shape) != 1 or not len(ids):
            raise InputError(f"{what} must be a list of ids.")
        self.ids: Values = to_ids(ids, what)
        if len(distinct(self.ids)) != len(self.ids):
            raise InputError(f"{what} must not repeat an id.")
        self._known = as_numbers(self.ids)
        if len(distinct(self._known)) != len(self.ids):
            self._known = self.ids

    def __len__(self) -> int:
        return len(self.ids)

    def tolist(self) -> list[Any]:
        return list(self.ids.tolist() if isinstance(self.ids, np.ndarray) else self.ids.to_list())

    def find(self, values: Values) -> Indices:
        """Each value's place, or −1."""
        whole = _is_whole(self._known) and _is_whole(values)
        if whole and self._known.min() >= 0 and self._known.max() < max(_DIRECT_TABLE, 4 * len(values)):
            table: Indices = np.full(int(self._known.max()) + 2, -1, np.intp)
            table[self._known.astype(np.intp)] = np.arange(len(self))
            values = values.astype(np.intp, copy=False)
            places: Indices = np.asarray(table.take(values, mode="clip"))
            if values.min(initial=0) < 0:
                places[values < 0] = -1
            return places
        codes, firsts = _factorize(values)
        return self._find_distinct(to_series(values[firsts]))[codes]

    def _find_distinct(self, values: Any) -> Indices:
        import polars as pl

        if is_text(values):
            # Most logs spell their ids just as the known ones are spelled.
            places = values.cast(pl.Enum(to_series(self.ids).cast(str)), strict=False).to_physical()
            if not places.has_nulls():
                return np.asarray(places.to_numpy(), np.intp)
        known = to_series(self._known)
        if is_text(known) or (is_text(values) and not known.dtype.is_numeric()):
            known, values = known.cast(str), to_series(as_numbers(values)).cast(str)
        else:
            values = values.cast(str).str.strip_chars() if is_text(values) else values
            values = values.str.strip_suffix(".0") if is_text(values) and known.dtype.is_integer() else values
            converted = values.cast(known.dtype, strict=False)
            exact = is_text(values) or converted.cast(values.dtype, strict=False) == values
            values = pl.select(pl.when(exact).then(converted)).to_series()
        places = values.replace_strict(
            known, pl.int_range(len(known), eager=True), default=-1, return_dtype=pl.Int64
        )
        return np.asarray(places.fill_null(-1).to_numpy(), np.intp)
