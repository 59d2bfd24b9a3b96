"""A policy over actions that vary by row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Column, Floats, Indices
from ..engine.expr import Expr, Input, column
from ..errors import InputError, number_in
from ..log import Log
from ..sources import Batch, Field
from ..sources.ids import Index, distinct, joint_ids
from ..sources.values import components_of, is_list, list_entries, list_lengths, to_series
from .base import Choices, Chooser, Policy
from .dense import require_distributions


@dataclass(frozen=True, eq=False)
class Candidates(Policy):
    """A choice among actions that vary by row, from columns of lists.

    It follows `probabilities`, or the softmax of `scores`; with neither, it is uniform.
    """

    actions: Column
    probabilities: Column | None = None
    scores: Column | None = None
    temperature: float = 1.0

    def _entries(self) -> Input:
        if self.probabilities is not None and self.scores is not None:
            raise InputError("Candidates takes probabilities or scores, not both.")
        temperature = number_in("temperature", self.temperature, 0, np.inf, "()")
        given, are_scores = (self.scores, True) if self.probabilities is None else (self.probabilities, False)
        fields = [
            Field(self.actions, "candidates"),
            *([] if given is None else [Field(given, "the candidates' values")]),
        ]

        def load(batch: Batch) -> tuple[Indices, Any, Floats]:
            lists = [to_series(batch.raw(field)) for field in fields]
            if not all(map(is_list, lists)):
                raise InputError("Candidates needs columns of lists.")
            lengths = list_lengths(lists[0])
            batch.require(lengths > 0, fields[0], "must list at least one action")
            rows, starts = np.arange(batch.rows).repeat(lengths), np.cumsum(lengths) - lengths
            shares = np.zeros(len(rows))
            if len(lists) > 1:
                batch.require(
                    list_lengths(lists[1]) == lengths, fields[1], "must be as long as the candidates"
                )
                shares = batch.as_numbers(fields[1], list_entries(lists[1])).astype(np.float64)
            if are_scores:
                shares = np.exp((shares - np.fmax.reduceat(shares, starts)[rows]) / temperature)
                shares /= np.add.reduceat(shares, starts)[rows]
            least = np.minimum.reduceat(shares, starts)
            require_distributions(batch, np.where(least < 0, least, np.add.reduceat(shares, starts)))
            components = components_of(list_entries(lists[0]))
            return rows, joint_ids([batch.as_ids(fields[0], ids, rows) for ids in components]), shares

        return Input(load, fields)

    def probability(self, log: Log) -> Expr:
        action, entries = log.needs("action", "Candidates"), self._entries()

        def logged(batch: Batch) -> Floats:
            rows, ids, shares = entries.load(batch)
            taken = batch.keys(action)
            known = Index(distinct(taken))
            matches = known.find(ids) == known.find(taken)[rows]
            batch.require(
                np.bincount(rows, matches, batch.rows) > 0, action, "must be among the row's candidates"
            )
            return np.asarray(np.bincount(rows, shares * matches, batch.rows), np.float64)

        return column(
            lambda batch: np.concatenate([logged(chunk) for _, chunk in batch.chunks(1 << 16)]),
            [action, *entries.fields],
        )

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        entries = self._entries()

        def choices(batch: Batch) -> Choices:
            rows, ids, shares = entries.load(batch)
            return Choices(rows, ids if vocabulary is None else vocabulary.find(ids), shares)

        return Chooser(Input(choices, entries.fields), min(len(vocabulary or [0]), 256))
