"""Logs with a row for each episode, and a list in each cell for its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from .._types import Indices, Values
from ..errors import InputError
from .batch import Batch, cells_at
from .derived import DerivedSource
from .field import Field, parts_of
from .source import Merge, Source, T, Work
from .values import is_list, list_entries, list_lengths, to_series

#: Tells such a log's episodes apart: the position of the row that holds each.
ROW_AS_EPISODE = Field("\0episode", "episode")


def holds_lists(source: Source, reward: Field) -> bool:
    return not isinstance(source, StepsSource) and source.shape is None and is_list(source.glimpse(reward))


def _lists(episodes: Batch, field: Field) -> Values:
    values = episodes.raw(field)
    return to_series(values) if len(values.shape) > 1 else values


class _Steps(Batch):
    """Some of the steps that a batch's lists hold. Each has the position of its episode's row."""

    def __init__(self, episodes: Batch, lengths: Indices, rows: Indices, steps: Indices) -> None:
        """`lengths` is by episode. `rows` gives each step's episode, and `steps` its place there."""
        super().__init__(
            episodes.data, (len(rows),), positions=episodes.positions[rows], origin=episodes.origin
        )
        self._episodes = episodes
        self._lengths = lengths
        self._rows = rows
        self._steps = steps

    @classmethod
    def of(cls, reward: Field, episodes: Batch) -> _Steps:
        lengths = list_lengths(_lists(episodes, reward)) if episodes.rows else np.zeros(0, np.intp)
        # An episode with no rewards gets one step, to be refused or skipped like any other bad row.
        lengths = np.maximum(lengths, 1)
        rows = np.repeat(np.arange(episodes.rows), lengths)
        starts = np.cumsum(lengths) - lengths
        return cls(episodes, lengths, rows, np.arange(len(rows)) - starts[rows])

    def take(self, rows: slice | Indices) -> Batch:
        taken = _Steps(self._episodes, self._lengths, self._rows[rows], self._steps[rows])
        taken.is_chunk = isinstance(rows, slice) and taken.rows < self.rows
        return taken

    def of_episodes(self, field: Field, rows: Indices) -> Values:
        return cells_at(self._episodes.raw(field), self._rows[rows])

    def _stored(self, field: Field, per_episode: bool) -> Values:
        if field.column == ROW_AS_EPISODE.column:
            return self.positions
        values = _lists(self._episodes, field)
        if not is_list(values):
            if not per_episode:
                raise InputError(f"{field} must hold a list with an entry for each step, as the reward does.")
            return values[self._rows]
        # Only the rows in hand are unpacked, since a batch is read in many small chunks.
        first = int(self._rows.min(initial=len(values)))
        rows = self._rows - first
        lists = values.slice(first, int(rows.max(initial=-1)) + 1)
        lengths = list_lengths(lists)
        misfits = np.flatnonzero(lengths[rows] != self._lengths[self._rows])
        if len(misfits):
            problem = "must have one entry for each of its episode's steps, and at least one"
            firsts = np.unique(rows[misfits], return_index=True)[1]
            raise self.refusal(misfits[firsts], field, problem, lists.gather(rows))
        starts = np.cumsum(lengths) - lengths
        return list_entries(lists).gather(starts[rows] + self._steps)


class StepsSource(DerivedSource):
    """A row for each entry of the `reward`'s lists. Any other cell stands for its whole episode."""

    def __init__(self, parent: Source, reward: Field) -> None:
        super().__init__(parent, [reward])

    def _deriver(self) -> Callable[[Batch], Batch]:
        return partial(_Steps.of, self.fields[0])

    def _for_parent(self, fields: Iterable[Field]) -> list[Field]:
        return [field for field in fields if field.column != ROW_AS_EPISODE.column]

    def resolve(self, field: Field) -> str:
        return str(field.column) if field.column == ROW_AS_EPISODE.column else super().resolve(field)

    def glimpse(self, field: Field) -> Values:
        values = super().glimpse(field)[:1]
        values = to_series(values) if len(values.shape) > 1 else values
        return list_entries(values) if is_list(values) else values

    def _reduce_batches(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        for field in parts_of(fields):
            if field.column is None:
                raise InputError(f"In a streamed log of lists, {field.role} must be a column, not an array.")
        return super()._reduce_batches(fields, keys, work, merge)
