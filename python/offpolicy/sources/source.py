"""What every source of rows offers, and the source for data in memory."""

from __future__ import annotations

import operator
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._types import Indices, Values
from ..errors import BadRows, InputError, suggestion
from .batch import Batch, Field
from .values import adopt, to_series

T = TypeVar("T")
Work = Callable[[Batch], T | None]
Merge = Callable[[T, T], T]

#: After a bad row, this long goes to counting the others.
_COUNTING_SECONDS = 2.0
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
    """Rows that can be read any number of times, in the same batches."""

    names: Sequence[str]
    #: Episodes × steps, for arrays of that shape.
    shape: tuple[int, ...] | None = None
    #: Whether every value arrives as text.
    untyped = False
    decimal: str | None = None

    def resolve(self, field: Field) -> str:
        """The source's own name for the field's column."""
        if field.column not in self.names:
            advice = suggestion(field.column, self.names) or "Pass data, or arrays in place of names."
            if field.column in set(map(str, self.names)):
                advice = "Its name is no text: rename the frame's columns."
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
        return {field.column: self.resolve(field) for field in fields if field.column is not None}

    @abstractmethod
    def glimpse(self, field: Field) -> Values:
        """Some or none of a column's values, which show its type."""

    def refresh(self, kept: set[str | None]) -> None:  # noqa: B027
        """Forgets what it has read, but for the `kept` columns."""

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
        return Batch(frame, (len(positions),), positions=positions, place=self.place, decimal=self.decimal)

    def place(self, position: int) -> str:
        return f"row {position}"

    @abstractmethod
    def reduce(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        """Merges `work` over the batches in order. Rows with equal `keys` are in one batch."""


def reduce_batches(batches: Iterable[Batch], work: Work[T], merge: Merge[T]) -> T | None:
    result: T | None = None
    failure: BadRows | None = None
    deadline = np.inf
    for batch in batches:
        if failure is not None and time.monotonic() > deadline:
            failure.counted_all = False
            break
        try:
            part = work(batch)
        except BadRows as error:
            if failure is None:
                failure, deadline = error, time.monotonic() + _COUNTING_SECONDS
            elif failure.same_check(error):
                failure.count += error.count
                failure.counted_all &= error.counted_all
            else:
                failure.counted_all = False
            continue
        if part is not None and failure is None:
            result = part if result is None else merge(result, part)
    if failure is not None:
        raise failure
    return result


def _episode_and_step(steps: int, position: int) -> str:
    return f"row {position} (episode {position // steps}, step {position % steps})"


class MemorySource(Source):
    """A mapping of arrays, or a frame."""

    def __init__(self, batch: Batch, names: Sequence[str]) -> None:
        self.batch, self.names = batch, names
        self.shape = batch.shape if len(batch.shape) == 2 else None

    @classmethod
    def of(cls, data: Any, names: Sequence[str], anchor: Field) -> MemorySource:
        unshaped = cls(Batch(data, (0,)), names)
        values = anchor.array if anchor.column is None else adopt(data[unshaped.resolve(anchor)])
        shape = tuple(values.shape)
        if not 1 <= len(shape) <= 2:
            raise InputError(f"{anchor} must have shape (rows,) or (episodes, steps), not {shape}.")
        place = partial(_episode_and_step, shape[1]) if len(shape) == 2 else unshaped.place
        return cls(Batch(data, shape, place=place), names)

    def glimpse(self, field: Field) -> Values:
        values = adopt(self.batch.data[self.resolve(field)])
        return (
            to_series(values[:1])
            if isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
            else values
        )

    def refresh(self, kept: set[str | None]) -> None:
        cache = self.batch.cache
        for name in [key for key in list(cache) if isinstance(key, str) and key not in kept]:
            cache.pop(name, None)
            cache.pop((name, "numbers"), None)

    def whole(self, fields: Iterable[Field]) -> Batch:
        self.select(fields)
        return self.batch

    def reduce(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        return work(self.whole(fields)) if self.batch.rows else None
