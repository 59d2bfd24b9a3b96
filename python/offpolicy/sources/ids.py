"""Ids of any type: numbering them, and finding them among known ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Codes, Indices, Values
from ..errors import InputError
from .values import EXACT_IN_FLOATS, adopt_column, is_text, to_ids, to_series

_DIRECT_TABLE = 1 << 16
_BETWEEN_COMPONENTS = "\x1f"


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
        import polars as pl

        numbers = _text_as(ids, pl.Int64())
        return ids.cast(str) if numbers.has_nulls() else numbers.to_numpy()
    if not isinstance(ids, np.ndarray) and ids.dtype.is_numeric():
        ids = ids.to_numpy()
    is_float = isinstance(ids, np.ndarray) and ids.dtype.kind == "f"
    if is_float and np.all((ids == np.floor(ids)) & (abs(ids) < EXACT_IN_FLOATS)):
        return ids.astype(np.int64)
    return ids


def _text_as(text: Any, kind: Any) -> Any:
    """The numbers that these ids spell, and null for the others. 007 is a name, not 7."""
    import polars as pl

    from .text import TRUTHS, apply, plain_ids

    cell = pl.first().replace(TRUTHS)
    is_number = cell.str.contains(r"^-?(0|[1-9]\d*)([.,]\d+)?([eE][+-]\d+)?$")
    number = cell.str.replace(",", ".", literal=True).cast(kind, strict=False)
    return apply(plain_ids(text.cast(pl.String)), pl.when(is_number).then(number))


def _as_text(ids: Values) -> Any:
    """One spelling for each id, whatever its type."""
    import polars as pl

    from .text import TRUTHS, plain_ids

    ids = to_series(ids)
    text = ids.cast(pl.String)
    if ids.dtype.is_float():
        whole = ids.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == ids).fill_null(False), text)
    return plain_ids(text).replace(TRUTHS)


def joint_ids(components: Sequence[Values]) -> Values:
    """One id for each row of these columns, which is the same whatever types hold them."""
    if len(components) == 1:
        return components[0]
    import polars as pl

    codes, firsts = factorize(components)
    texts = [_as_text(values[firsts]) for values in components]
    return pl.select(pl.concat_str(texts, separator=_BETWEEN_COMPONENTS)).to_series().gather(codes)


def component_count(ids: Values) -> int:
    """How many columns `joint_ids` made these ids from."""
    return str(ids[0]).count(_BETWEEN_COMPONENTS) + 1


def look_alikes(ids: Values, groups: Indices) -> list[list[str]]:
    """Sets of ids that may be slips for one another: they differ only in case, width or a final stop.

    Two that stand in one of the `groups` are meant to differ.
    """
    if not is_text(ids):
        return []
    import polars as pl

    spelling = pl.col("id")
    plain = spelling.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(". ")
    sets = (
        pl.DataFrame({"id": ids.cast(pl.String), "group": groups})
        .group_by(plain.alias("plain"), maintain_order=True)
        .agg(spelling.unique(maintain_order=True), is_meant=pl.col("group").is_duplicated().any())
    )
    return list(sets.filter(spelling.list.len() > 1, ~pl.col("is_meant"))["id"].to_list())


def action_ids(actions: Any) -> Values:
    """The ids of a list of actions, each of which may be a tuple of components."""
    values = adopt_column(actions)
    if len(values.shape) == 2 and values.size:
        values = np.asarray(actions, object) if isinstance(actions, list | tuple) else values
        return joint_ids([to_ids(adopt_column(column), "An action") for column in values.T])
    return values


class Index:
    """Distinct ids. The number 3, the float 3.0 and the text "3" are one id."""

    def __init__(self, ids: Any, what: str = "the ids") -> None:
        ids = adopt_column(ids)
        if len(ids.shape) != 1 or not len(ids):
            raise InputError(f"{what} must be a list of ids.")
        self.ids: Values = to_ids(ids, what)
        if len(distinct(self.ids)) != len(self.ids):
            raise InputError(f"{what} must not repeat an id.")

    def __len__(self) -> int:
        return len(self.ids)

    def tolist(self) -> list[Any]:
        return list(self.ids.tolist() if isinstance(self.ids, np.ndarray) else self.ids.to_list())

    @cached_property
    def _as_numbers(self) -> Values | None:
        """The ids, if they are distinct whole numbers."""
        numbers = as_numbers(self.ids)
        return numbers if _is_whole(numbers) and len(distinct(numbers)) == len(self) else None

    def find(self, values: Values) -> Indices:
        """Each value's place, or −1."""
        known = self._as_numbers if _is_whole(values) else None
        if known is not None and known.min() >= 0 and known.max() < max(_DIRECT_TABLE, 4 * len(values)):
            table: Indices = np.full(int(known.max()) + 2, -1, np.intp)
            table[known.astype(np.intp)] = np.arange(len(self))
            values = values.astype(np.intp, copy=False)
            places: Indices = np.asarray(table.take(values, mode="clip"))
            if values.min(initial=0) < 0:
                places[values < 0] = -1
            return places
        codes, firsts = _factorize(values)
        return self._find_distinct(to_series(values[firsts]))[codes]

    def _find_distinct(self, values: Any) -> Indices:
        known = to_series(self.ids)
        if not is_text(values):
            return _places(*_comparable(known, values))
        # Most logs spell their ids just as the known ones are spelled.
        places = _places(known.cast(str), values.cast(str))
        if len(unmatched := np.flatnonzero(places < 0)):
            places[unmatched] = _places(*_comparable(known, values[unmatched]))
        return places


def _comparable(known: Any, values: Any) -> tuple[Any, Any]:
    """Both in one type, with null for an id that cannot equal any of the others."""
    import polars as pl

    known, values = (ids.cast(pl.Int8) if ids.dtype == pl.Boolean else ids for ids in (known, values))
    if is_text(known) and values.dtype.is_numeric():
        return _text_as(known, values.dtype), values
    if is_text(values) and known.dtype.is_numeric():
        return known, _text_as(values, known.dtype)
    if is_text(known) or is_text(values):
        return _as_text(known), _as_text(values)
    converted = values.cast(known.dtype, strict=False)
    is_exact = converted.cast(values.dtype, strict=False) == values
    return known, pl.select(pl.when(is_exact).then(converted)).to_series()


def _places(known: Any, values: Any) -> Indices:
    import polars as pl

    usable = (known.is_not_null() & known.is_first_distinct()).arg_true()
    places = values.replace_strict(known.gather(usable), usable, default=None, return_dtype=pl.Int64)
    return np.array(places.fill_null(-1).to_numpy(), np.intp)


class JointIndex:
    """The distinct rows of some columns of ids, to look other rows up in."""

    def __init__(self, columns: Sequence[Values]) -> None:
        self.indices = [Index(distinct(values)) for values in columns]
        # Each column's places are joined to the codes so far, which are then renumbered to stay small.
        self._joined: list[Index] = []
        codes = self.indices[0].find(columns[0])
        for index, values in zip(self.indices[1:], columns[1:], strict=True):
            codes = codes * len(index) + index.find(values)
            self._joined.append(Index(distinct(codes)))
            codes = self._joined[-1].find(codes)
        #: The place of each of the given rows, in order of appearance.
        self.codes = codes

    def find(self, columns: Sequence[Values]) -> Indices:
        """Each row's place, or −1."""
        codes = self.indices[0].find(columns[0])
        for index, joined, values in zip(self.indices[1:], self._joined, columns[1:], strict=True):
            places = index.find(values)
            codes = joined.find(np.where((codes < 0) | (places < 0), -1, codes * len(index) + places))
        return codes


def spelled(id: object) -> str:
    """For a message: an id of several columns has commas between them."""
    return str(id).replace(_BETWEEN_COMPONENTS, ", ")
