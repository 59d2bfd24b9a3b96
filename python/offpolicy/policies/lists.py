"""Columns with a list in each cell, and what policies over listed candidates share."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from .._types import Array, Indices, Values
from ..engine.expr import Input
from ..errors import InputError
from ..log import Log
from ..sources import Batch, Field
from ..sources.ids import Index, distinct, joint_ids
from ..sources.steps import StepsSource
from ..sources.values import adopt_column, components_of, is_list, list_entries, list_lengths, to_series
from .base import Choices, Chooser, Policy

AMONG_CANDIDATES = "must be among the row's candidates"
AS_LONG = "must be as long as the candidates"
#: Chunks are sized for lists of this length.
USUAL_LONGEST = 256


class Lists(NamedTuple):
    """One field's lists."""

    batch: Batch
    field: Field
    #: The batch's row for each list; `None` if each row has one.
    owners: Indices | None
    #: The lists as they are stored.
    cells: Values
    lengths: Indices
    entries: Values

    @classmethod
    def of_rows(cls, batch: Batch, field: Field) -> Lists:
        return cls._of(batch, field, None, batch.raw(field))

    @classmethod
    def of_episodes(cls, batch: Batch, field: Field, rows: Indices) -> Lists:
        """In a log that stores each episode as one row: the lists of these rows' episodes."""
        return cls._of(batch, field, rows, batch.of_episodes(field, rows))

    @classmethod
    def _of(cls, batch: Batch, field: Field, owners: Indices | None, cells: Values) -> Lists:
        if isinstance(cells, np.ndarray) and cells.ndim == 2:
            lengths = np.full(len(cells), cells.shape[1])
            return cls(batch, field, owners, cells, lengths, adopt_column(cells.ravel()))
        cells = to_series(cells)
        if not is_list(cells):
            raise InputError(f"The {field} must hold a list in each row, not {cells.dtype}.")
        return cls(batch, field, owners, cells, list_lengths(cells), list_entries(cells))

    @property
    def offsets(self) -> Indices:
        offsets = np.zeros(len(self.lengths) + 1, np.intp)
        np.cumsum(self.lengths, out=offsets[1:])
        return offsets

    @property
    def rows(self) -> Indices:
        """The batch's row for each entry."""
        return (np.arange(len(self.lengths)) if self.owners is None else self.owners).repeat(self.lengths)

    def numbers(self) -> Array:
        return self.batch.as_numbers(self.field, self.entries)

    def ids(self) -> Values:
        entries = to_series(self.entries)
        if entries.dtype.is_integer() and not entries.has_nulls():
            # None can be refused, so their rows are not needed.
            return self.batch.as_ids(self.field, entries)
        rows = self.rows
        return joint_ids([self.batch.as_ids(self.field, ids, rows) for ids in components_of(entries)])

    def require(self, good: Array, problem: str) -> None:
        """Refuses the rows whose lists are not `good`."""
        if not good.all():
            bad = np.flatnonzero(~good)
            rows = bad if self.owners is None else self.owners[bad]
            raise self.batch.refusal(rows, self.field, problem, {int(rows[0]): self.cells[int(bad[0])]})


def stores_episodes(log: Log) -> bool:
    """Whether each stored row holds a whole episode."""
    return log.structure.steps is not None or isinstance(log.source, StepsSource)


def are_logged(batch: Batch, action: Field, entries: Choices) -> Array:
    """Which of the entries, whose actions are ids, are their rows' logged actions. Each row must have one."""
    taken = batch.keys(action)
    known = Index(distinct(taken))
    matches: Array = known.find(entries.actions) == known.find(taken)[entries.rows]
    batch.require(np.bincount(entries.rows, matches, batch.rows) > 0, action, AMONG_CANDIDATES)
    return matches


class Listed(Policy):
    """A policy that chooses among the candidates that each row lists."""

    @abstractmethod
    def entries(self, log: Log) -> Chooser:
        """Every candidate, by its id and in the order of the lists, also those that it never takes."""

    def aligned(self, log: Log, batch: Batch, field: Field) -> Lists:
        """A list for each row, from a field that is stored as the candidates are."""
        return Lists.of_rows(batch, field)

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        entries = self.entries(log)

        def choices(batch: Batch) -> Choices:
            rows, ids, shares = entries.choices.load(batch)
            possible = np.flatnonzero(shares)
            ids = ids[possible]
            return Choices(
                rows[possible], ids if vocabulary is None else vocabulary.find(ids), shares[possible]
            )

        return entries._replace(choices=Input(choices, entries.choices.fields))
