"""Policies that fill a slate from scored candidates, and never show an item twice."""

from __future__ import annotations

import math
import operator
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._types import Column, Floats, Indices
from ..engine.expr import Expr, Input, column
from ..errors import InputError, number_in, within_limit
from ..log import Log
from ..sources import Batch, Field
from .base import Choices, Chooser
from .lists import USUAL_LONGEST, Listed, Lists
from .slates import SlateReader, Slotted

#: A slate's marginals cost about its candidates times its slots squared.
MOST_MARGINAL_SLOTS = 100


@dataclass(frozen=True, eq=False)
class Ranker(Listed):
    candidates: Column
    scores: Column

    @abstractmethod
    def _kernels(self) -> _core.Ranker: ...

    def _reader(self, log: Log) -> SlateReader:
        return SlateReader(log, self.candidates, self.scores)

    def conditional(self, log: Log) -> Floats:
        """For each row: its item's probability in its slot, given the items above it."""
        return _for_each_row(log, self.probability(log).data)

    def marginal(self, log: Log) -> Floats:
        """For each row: its item's probability in its slot, whatever the other slots hold."""
        return _for_each_row(log, self.marginal_probability(log).data)

    def probability(self, log: Log) -> Expr:
        reader = self._reader(log)
        return column(lambda batch: reader.read(batch, self._kernels().conditional).ravel(), reader.fields)

    def marginal_probability(self, log: Log) -> Expr:
        reader = self._reader(log)

        def load(batch: Batch) -> Floats:
            _require_short(reader, batch)
            return reader.read(batch, self._kernels().marginal).ravel()

        return column(load, reader.fields)

    def marginals_by_slot(self, log: Log, slots: int) -> Input:
        """(rows, slots): the marginal probability of each row's item in every slot that its slate has."""
        reader = self._reader(log)

        def load(batch: Batch) -> Floats:
            if (longest := _require_short(reader, batch)) > slots:
                raise InputError(f"A slate has {longest} slots, but the exposure is given for only {slots}.")
            return reader.read(batch, lambda slates: self._kernels().every_slot(slates, slots), slots)

        return Input(load, reader.fields)

    def aligned(self, log: Log, batch: Batch, field: Field) -> Lists:
        return self._reader(log).lists(batch, field)

    def entries(self, log: Log) -> Chooser:
        reader = self._reader(log)

        def prepared(batch: Batch) -> Batch:
            places = reader.read(batch, self._kernels().places).ravel().astype(np.intp)
            return Slotted.of(batch, reader.structure.episodes(batch), places)

        def choices(batch: Batch) -> Choices:
            if not isinstance(batch, Slotted):
                raise InputError(
                    "This estimator cannot take a ranker, whose choices depend on earlier slots."
                )
            candidates = reader.lists(batch, reader.candidates)
            scores = np.array(reader.lists(batch, reader.scores).numbers(), np.float64)
            offsets = candidates.offsets
            rows, places = batch.above()
            scores[offsets[rows] + places] = -np.inf
            chances = self._kernels().next_chances(scores, offsets.view(np.uintp))
            return Choices(candidates.rows, candidates.ids(), chances)

        return Chooser(Input(choices, reader.fields), USUAL_LONGEST, prepared)


@dataclass(frozen=True, eq=False)
class PlackettLuce(Ranker):
    """Fills each slot from the candidates that are left, in proportion to `exp(score / temperature)`.

    Args:
        candidates: A column of lists of ids, the same in each of a request's rows.
        scores: A column of lists with a score for each candidate.
        epsilon: The chance, in each slot, of a uniform draw from those that are left instead.
    """

    temperature: float = 1.0
    epsilon: float = 0.0

    def __post_init__(self) -> None:
        number_in("temperature", self.temperature, 1e-300, math.inf, "[)")
        number_in("epsilon", self.epsilon, 0, 1)

    def _kernels(self) -> _core.Ranker:
        return _core.Ranker(self.temperature, self.epsilon)


@dataclass(frozen=True, eq=False)
class TopK(Ranker):
    """Fills each slot with the best score that is left. Of equal scores, the first listed goes first.

    The arguments are those of `PlackettLuce`. A slate is as long as the logged one.
    """

    epsilon: float = 0.0

    def __post_init__(self) -> None:
        number_in("epsilon", self.epsilon, 0, 1)

    def _kernels(self) -> _core.Ranker:
        return _core.Ranker(None, self.epsilon)


def _require_short(reader: SlateReader, batch: Batch) -> int:
    """Returns the length of the longest slate."""
    longest = int(reader.structure.episodes(batch).lengths.max())
    remedy = "Use an estimator that needs no marginals, such as SNIPW(per_decision=True)."
    within_limit("The number of slots in a slate", longest, MOST_MARGINAL_SLOTS, remedy)
    return longest


def _for_each_row(log: Log, probabilities: Input) -> Floats:
    """In stored order, though a streamed log's batches go by request."""
    log.refresh()
    if (whole := log.source.whole(probabilities.fields)) is not None:
        return probabilities.load(whole)  # type: ignore[no-any-return]

    def work(batch: Batch) -> list[tuple[Indices, Floats]]:
        return [(batch.positions, probabilities.load(batch))]

    if not log.source.is_ordered:
        raise InputError("This log's rows have no order, so they cannot be matched with an array.")
    parts = log.source.reduce(probabilities.fields, log.structure.episode, work, operator.add)
    if parts is None:
        raise InputError("The log is empty.")
    positions, values = map(np.concatenate, zip(*parts, strict=True))
    return values[np.argsort(positions, kind="stable")]
