"""A policy over actions that vary by row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._types import Column, Floats
from ..engine.expr import Expr, Input, column
from ..errors import InputError, number_in
from ..log import Log
from ..sources import Batch, Field
from .base import Choices, Chooser
from .dense import require_distributions
from .lists import AS_LONG, USUAL_LONGEST, Listed, Lists, are_logged


@dataclass(frozen=True, eq=False)
class Candidates(Listed):
    """A choice among actions that vary by row, from columns of lists.

    It follows `probabilities`, or the softmax of `scores`; with neither, it is uniform.
    """

    actions: Column
    probabilities: Column | None = None
    scores: Column | None = None
    temperature: float = 1.0

    def entries(self, log: Log) -> Chooser:
        if self.probabilities is not None and self.scores is not None:
            raise InputError("Candidates takes probabilities or scores, not both.")
        temperature = number_in("temperature", self.temperature, 0, np.inf, "()")
        are_scores = self.probabilities is None
        given = self.scores if are_scores else self.probabilities
        ids_field = Field(self.actions, "candidates")
        values_field = None if given is None else Field(given, "the candidates' values")

        def load(batch: Batch) -> Choices:
            candidates = Lists.of_rows(batch, ids_field)
            candidates.require(candidates.lengths > 0, "must list at least one action")
            rows = candidates.rows
            starts = candidates.offsets[:-1]
            shares = np.zeros(len(rows))
            if values_field is not None:
                values = Lists.of_rows(batch, values_field)
                values.require(values.lengths == candidates.lengths, AS_LONG)
                shares = values.numbers().astype(np.float64)
            if are_scores:
                shares = np.exp((shares - np.fmax.reduceat(shares, starts)[rows]) / temperature)
                shares /= np.add.reduceat(shares, starts)[rows]
            least = np.minimum.reduceat(shares, starts)
            require_distributions(batch, np.where(least < 0, least, np.add.reduceat(shares, starts)))
            return Choices(rows, candidates.ids(), shares)

        return Chooser(Input(load, [ids_field, *filter(None, [values_field])]), USUAL_LONGEST)

    def probability(self, log: Log) -> Expr:
        action = log.needs("action", "Candidates")
        entries = self.entries(log).choices

        def logged(batch: Batch) -> Floats:
            listed = entries.load(batch)
            shares = listed.probabilities * are_logged(batch, action, listed)
            return np.asarray(np.bincount(listed.rows, shares, batch.rows), np.float64)

        return column(
            lambda batch: np.concatenate([logged(chunk) for _, chunk in batch.chunks(1 << 16)]),
            [action, *entries.fields],
        )
