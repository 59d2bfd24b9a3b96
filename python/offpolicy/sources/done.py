"""Logs in stored order whose episodes are marked only by a flag on their last row."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._types import Indices
from ..errors import InputError
from .batch import Batch
from .derived import DerivedSource
from .field import Field
from .source import NO_ORDER, MemorySource, Merge, Piece, Source, T, Work

NO_FLAG = "must be true or false"
#: The batch of episodes that crossed a boundary needs a number that no other batch has.
_JOINED_PART = 2**31


class _Marks(NamedTuple):
    ends: Indices
    rows: int


def _marks(done: Field, batch: Batch) -> list[_Marks]:
    flags = batch.numbers(done)
    batch.require((flags == 0) | (flags == 1), done, NO_FLAG)
    positions = batch.positions
    return [_Marks(positions[flags == 1], int(positions[-1]) + 1)]


def episodes_from(source: Source, done: Field) -> tuple[Source, Field]:
    """A source that keeps each episode in one batch, and each row's episode. It takes a pass."""
    if not source.is_ordered:
        raise InputError(f"done needs rows in order; give episode= and step= instead. {NO_ORDER}")
    marks = source.reduce([done], (), partial(_marks, done), operator.add)
    if marks is None:
        raise InputError("The log is empty.")
    bounds = np.concatenate([[0], *(part.ends + 1 for part in marks), [marks[-1].rows]])
    episode = Field(np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds)), "episode")
    return (source if isinstance(source, MemorySource) else _WholeEpisodes(source, episode)), episode


class _Partial(NamedTuple):
    result: Any
    #: Rows of the episodes that may go on in another batch.
    edges: list[Piece]


class _WholeEpisodes(DerivedSource):
    """Reads the rows in order, and works on each batch's first and last episodes together at the end."""

    def __init__(self, parent: Source, episode: Field) -> None:
        super().__init__(parent, [episode])
        self._episode = episode

    def _deriver(self) -> Callable[[Batch], Batch]:
        return lambda batch: batch

    def _reduce_batches(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        if self._episode not in keys:
            return super()._reduce_batches(fields, keys, work, merge)
        columns = list(self.select(fields))

        def combined(first: T | None, second: T | None) -> T | None:
            if first is None or second is None:
                return second if first is None else first
            return merge(first, second)

        def on_batch(batch: Batch) -> _Partial:
            episodes = batch.raw(self._episode)
            is_inner = (episodes != episodes[0]) & (episodes != episodes[-1])
            result = work(batch.take(np.flatnonzero(is_inner))) if is_inner.any() else None
            return _Partial(result, [Piece.of(batch.take(np.flatnonzero(~is_inner)), columns)])

        def merged(first: _Partial, second: _Partial) -> _Partial:
            return _Partial(combined(first.result, second.result), first.edges + second.edges)

        inner = self.parent.reduce(fields, (), on_batch, merged)
        if inner is None:
            return None
        joined = self.assemble(inner.edges)
        joined.origin = self.origin(_JOINED_PART)
        return combined(inner.result, work(joined))
