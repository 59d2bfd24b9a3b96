"""What every source of rows offers, and the source for data in memory."""

from __future__ import annotations

import operator
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .._types import Indices, Values
from ..errors import InputError, suggestion
from .batch import Batch, Origin
from .field import Field, parts_of
from .marks import marks_of
from .values import adopt, adopt_column, is_text

if TYPE_CHECKING:
    from .relation import Relation

T = TypeVar("T")
Work = Callable[[Batch], T | None]
Merge = Callable[[T, T], T]

NO_ORDER = (
    "Databases, Spark, Dask, and a lazy frame with a join, group_by or unique promise no order of rows."
)
_OTHER_MEANINGS = {
    "policy": " For a table of probabilities, use PolicyTable(path).",
    "the policy's action": " For one action in every row, use Deterministic(always=…).",
}


def plain_name(name: str) -> str:
    """A header without the differences that people do not mean."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Piece(NamedTuple):
    """Rows copied out of a batch, to be assembled elsewhere."""

    frame: Any
    positions: Indices

    @classmethod
    def of(cls, batch: Batch, columns: Sequence[str]) -> Piece:
        return cls(batch.frame(columns), batch.positions)


class Source(ABC):
    """Rows that can be read any number of times.

    Every pass gets the same rows. Passes that read `Batch.part` get them in the same batches and order too.
    A source that cannot give them raises an error: see `contract`.
    """

    names: Sequence[str]
    #: Episodes × steps, for arrays of that shape.
    shape: tuple[int, ...] | None = None
    #: Whether every value arrives as text.
    untyped = False
    #: Whether the rows have a stored order, which arrays can be matched with and steps can follow.
    is_ordered = True
    #: Whether this process reads it, one batch after another.
    streams_here = False
    #: Whether an engine holds it that can compute on it: see `relation`.
    computes = False
    #: Whether an error can say where a row lies.
    numbers_rows = True
    #: The columns for some of `Log`'s arguments, where the format itself says what they mean.
    roles: Mapping[str, str] = MappingProxyType({})

    def resolve(self, field: Field) -> str:
        """The source's own name for the field's column."""
        count = self.names.count(field.column)
        if count > 1:
            raise InputError(f"The data has {count} columns named {field.column!r}, for {field.role}.")
        if not count:
            advice = suggestion(field.column, self.names) or "Pass data, or arrays in place of names."
            advice += _OTHER_MEANINGS.get(field.role, "")
            raise InputError(f"There is no column {field.column!r} for {field.role}. {advice}")
        return str(field.column)

    def has(self, column: str) -> bool:
        try:
            self.resolve(Field(column, ""))
        except InputError:
            return False
        return True

    def select(self, fields: Iterable[Field]) -> dict[str, str]:
        """The columns to read, from the names that the fields use to the source's own."""
        columns = {}
        for field in parts_of(fields):
            if field.column is not None:
                columns[field.column] = self.resolve(field)
            elif not self.is_ordered:
                raise InputError(f"{field.role} must be a column, not an array. {NO_ORDER}")
        return columns

    @abstractmethod
    def glimpse(self, field: Field) -> Values:
        """Some or none of a field's values, which show its type. Text of truth values shows as Boolean."""

    def refresh(self, kept: set[str | None]) -> None:  # noqa: B027
        """Starts a call, in which only the `kept` columns of a frame in memory must be as they were."""

    def expected_rows(self) -> int | None:
        """The number of stored rows, if it is known apart from the passes."""
        return None

    def marks(self) -> dict[str, str]:
        """Cheap digests of what it holds. Two sources that differ under one key have other rows."""
        return {}

    def relation(self, columns: Mapping[str, str]) -> Relation:
        """A query in its engine. `columns` goes from the query's names to the source's own."""
        raise NotImplementedError

    def require_rows(self, rows: int) -> None:  # noqa: B027
        """Holds a query that counted this many rows to the passes before it."""

    def as_version_1(self, batch: Batch, field: Field) -> Values:
        """The field's values in one of its batches, as format version 1 digested them."""
        return batch.raw(field, per_episode=True)

    def whole(self, fields: Iterable[Field]) -> Batch | None:
        """All the rows, if they are in memory or belong there."""
        return None

    def collect(
        self,
        fields: Sequence[Field],
        rows: Callable[[Batch], Indices] | None = None,
        keys: Sequence[Field] = (),
    ) -> Batch:
        """Brings these fields into memory: for all rows, or for those that `rows` picks from each batch."""
        whole = self.whole(fields)
        if whole is not None and whole.rows:
            return whole if rows is None else whole.take(rows(whole))
        columns = list(self.select(fields))

        def part(batch: Batch) -> list[Piece]:
            return [Piece.of(batch if rows is None else batch.take(rows(batch)), columns)]

        if (pieces := self.reduce(fields, keys, part, operator.add)) is None:
            raise InputError("The data is empty.")
        return self.assemble(pieces)

    def assemble(self, pieces: Sequence[Piece]) -> Batch:
        import polars as pl

        frame = pl.concat([piece.frame for piece in pieces], how="vertical_relaxed", rechunk=True)
        positions = np.concatenate([piece.positions for piece in pieces])
        return Batch(frame, (len(positions),), positions=positions, origin=self.origin(0))

    @abstractmethod
    def origin(self, part: int) -> Origin:
        """For the batch with this number."""

    def reduce(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        """Merges `work` over the batches in order. Rows with equal `keys` are in one batch."""
        if (whole := self.whole(fields)) is None:
            return self._reduce_batches(fields, keys, work, merge)
        return work(whole) if whole.rows else None

    def _reduce_batches(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        """`reduce`, for a source that is not held whole."""
        raise NotImplementedError


def _episode_and_step(steps: int, position: int) -> str:
    return f"row {position} (episode {position // steps}, step {position % steps})"


class _ByName(Mapping[str, Any]):
    """A frame's columns under their labels as text, without a copy."""

    def __init__(self, data: Any) -> None:
        self._data = data
        self._labels = {str(label): label for label in data}
        if hasattr(data, "iloc"):
            self.iloc = data.iloc
            self.index = data.index

    def __getitem__(self, name: str) -> Any:
        return self._data[self._labels[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


class MemorySource(Source):
    """A mapping of arrays, or a frame."""

    def __init__(self, batch: Batch, names: Sequence[str]) -> None:
        self.batch = batch
        self.names = names
        self.shape = batch.shape if len(batch.shape) == 2 else None

    @classmethod
    def of(cls, data: Any, labels: Sequence[Any], anchor: Field) -> MemorySource:
        names = list(map(str, labels))
        if names != labels:
            data = _ByName(data)
        unshaped = cls(Batch(data, (0,)), names)
        values = anchor.array if anchor.column is None else adopt(data[unshaped.resolve(anchor)])
        shape = tuple(values.shape)
        if not 1 <= len(shape) <= 2:
            raise InputError(f"{anchor} must have shape (rows,) or (episodes, steps), not {shape}.")
        origin = Origin(place=partial(_episode_and_step, shape[1])) if len(shape) == 2 else Origin()
        return cls(Batch(data, shape, origin=origin), names)

    def origin(self, part: int) -> Origin:
        return Origin(part, self.batch.origin.place, self.batch.dialect)

    def glimpse(self, field: Field) -> Values:
        if field.column is None:
            return field.array
        values = self.batch.cache.get(self.resolve(field))
        values = adopt_column(self.batch.data[field.column]) if values is None else values
        if is_text(values) and self.batch.dialect.is_boolean(field, values.head(1)):
            return np.zeros(0, bool)
        return values

    def refresh(self, kept: set[str | None]) -> None:
        cache = self.batch.cache
        for name in [key for key in list(cache) if isinstance(key, str) and key not in kept]:
            for key in (name, (name, "numbers"), (name, "ids")):
                cache.pop(key, None)
        if (dialect := self.batch.origin.dialect) is not None and not self.untyped:
            dialect.forget(kept)

    def expected_rows(self) -> int:
        return self.batch.shape[0]

    def marks(self) -> dict[str, str]:
        names = [name for name, count in Counter(self.names).items() if count == 1]
        return marks_of((f"column {name}", self.batch.data[name]) for name in names)

    def whole(self, fields: Iterable[Field]) -> Batch:
        self.select(fields)
        return self.batch
