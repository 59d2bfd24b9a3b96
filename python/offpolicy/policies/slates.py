"""Reading a log's requests as the core takes them: each one's candidates, scores and shown items."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._types import Array, Column, Floats, Indices, Offsets, Values
from ..engine.layout import Layout
from ..errors import InputError
from ..log import Log
from ..sources import Batch, Field
from ..sources.ids import Index, distinct
from .lists import AMONG_CANDIDATES, AS_LONG, Lists, stores_episodes

_REQUESTS_AT_ONCE = 1 << 16


class Slates(NamedTuple):
    """The fields of the core's `Slates`."""

    candidates: Array
    scores: Array
    lists: Offsets
    shown: Array
    requests: Offsets


#: One of the core ranker's methods.
Kernel = Callable[[Slates], tuple[Floats, dict[str, list[int]]]]


def _as_integers(candidates: Values, shown: Values) -> tuple[Array, Array]:
    """Numbers that are equal where a candidate is the item shown."""
    if not all(isinstance(ids, np.ndarray) and ids.dtype.kind in "iu" for ids in (candidates, shown)):
        known = Index(distinct(shown))
        candidates = known.find(candidates)
        shown = known.find(shown)
    kind = np.int32 if candidates.dtype == np.int32 else np.int64
    return np.ascontiguousarray(candidates, kind), np.ascontiguousarray(shown, np.int64)


class SlateReader:
    """A request is an episode, and its slots are the steps."""

    def __init__(self, log: Log, candidates: Column, scores: Column) -> None:
        if log.position is not None and not log.structure.is_episodic:
            raise InputError(
                "A ranker needs a slate's rows together. Pass the request as episode= and the slot as step=."
            )
        self.structure = log.structure
        self.action = log.needs("action", "A ranker")
        self.candidates = Field(candidates, "candidates")
        self.scores = Field(scores, "scores")
        self._slot = log.structure.step or log.position
        self._lists_by_request = stores_episodes(log)

    @property
    def fields(self) -> list[Field]:
        return [
            self.action,
            self.candidates,
            self.scores,
            *self.structure.fields,
            *filter(None, [self._slot]),
        ]

    def lists(self, batch: Batch, field: Field) -> Lists:
        """One for each row."""
        if self._lists_by_request:
            return Lists.of_episodes(batch, field, np.arange(batch.rows))
        return Lists.of_rows(batch, field)

    def read(self, batch: Batch, kernel: Kernel, width: int = 1) -> Floats:
        """The kernel's `width` values for each row, as (rows, width)."""
        layout = self.structure.episodes(batch)
        self._require_every_slot(batch, layout)
        ends = np.arange(batch.rows + 1) if layout.episodes is None else layout.episodes.view(np.intp)
        values = np.empty((batch.rows, width))
        for first in range(0, layout.episode_count, _REQUESTS_AT_ONCE):
            requests = ends[first : first + _REQUESTS_AT_ONCE + 1]
            span = slice(int(requests[0]), int(requests[-1]))
            rows = span if layout.order is None else layout.stored()[span]
            chunk = batch.take(rows)
            chunk.is_chunk = chunk.rows < batch.rows
            values[rows] = self._read_chunk(chunk, requests - requests[0], kernel).reshape(-1, width)
        return values

    def _require_every_slot(self, batch: Batch, layout: Layout) -> None:
        """Without a slot's row, the rows below it would be taken for other slots."""
        if self._slot is None:
            return
        slots = batch.numbers(self._slot)
        expected = layout.steps() + (0 if (slots == 0).any() else 1)
        is_right = (slots if layout.order is None else slots[layout.stored()]) == expected
        if not is_right.all():
            problem = "must count each request's slots in order from 0, or from 1, with none left out"
            raise batch.refusal(layout.stored(np.flatnonzero(~is_right)), self._slot, problem)

    def _read_chunk(self, chunk: Batch, requests: Indices, kernel: Kernel) -> Floats:
        candidates, scores = (
            Lists.of_episodes(chunk, field, requests[:-1])
            if self._lists_by_request
            else Lists.of_rows(chunk, field)
            for field in (self.candidates, self.scores)
        )
        candidates.require(candidates.lengths > 0, "must list at least one item")
        scores.require(scores.lengths == candidates.lengths, AS_LONG)
        ids, shown = _as_integers(candidates.ids(), chunk.keys(self.action))
        numbers = scores.numbers()
        numbers = np.ascontiguousarray(numbers, np.float32 if numbers.dtype == np.float32 else np.float64)
        values, faults = kernel(
            Slates(ids, numbers, candidates.offsets.view(np.uintp), shown, requests.view(np.uintp))
        )
        if faults:
            self._refuse(chunk, faults)
        return values

    def _refuse(self, chunk: Batch, faults: dict[str, list[int]]) -> None:
        fault = min(faults, key=lambda name: faults[name][0])
        rows = np.array(faults[fault])
        is_the_same = "must be the same in each of a request's rows"
        field, problem = {
            "absent": (self.action, AMONG_CANDIDATES),
            "listed twice": (self.action, "must be listed just once among the row's candidates"),
            "score not finite": (self.scores, "must hold finite numbers"),
            "other candidates": (self.candidates, is_the_same),
            "other scores": (self.scores, is_the_same),
        }[fault]
        shown = None if field is self.action else self.lists(chunk, field).cells
        raise chunk.refusal(rows, field, problem, shown)


class Slotted(Batch):
    """Rows that know the items above them, even when they are taken apart from their requests."""

    def __init__(self, batch: Batch, places: Indices, firsts: Indices, slots: Indices) -> None:
        """`places` holds all the slates' items, as places among their candidates.

        For each row, `firsts` says where its slate begins there, and `slots` how many items lie above it.
        """
        super().__init__(batch.data, (batch.rows,), positions=batch.positions, origin=batch.origin)
        self.is_chunk = batch.is_chunk
        self._batch = batch
        self._places = places
        self._firsts = firsts
        self._slots = slots

    @classmethod
    def of(cls, batch: Batch, layout: Layout, places: Indices) -> Slotted:
        """`places` has each stored row's."""
        steps = layout.steps()
        firsts = np.empty(batch.rows, np.intp)
        slots = np.empty(batch.rows, np.intp)
        firsts[layout.stored()] = np.arange(batch.rows) - steps
        slots[layout.stored()] = steps
        return cls(batch, places[layout.stored()], firsts, slots)

    def above(self) -> tuple[Indices, Indices]:
        """For each item above each row: the row, and the item's place among the candidates."""
        rows = np.arange(self.rows).repeat(self._slots)
        slots = np.arange(len(rows)) - (np.cumsum(self._slots) - self._slots)[rows]
        return rows, self._places[self._firsts[rows] + slots]

    def take(self, rows: slice | Indices) -> Batch:
        return Slotted(self._batch.take(rows), self._places, self._firsts[rows], self._slots[rows])

    def of_episodes(self, field: Field, rows: Indices) -> Values:
        return self._batch.of_episodes(field, rows)

    def _stored(self, field: Field, per_episode: bool) -> Values:
        return self._batch.raw(field, per_episode)
