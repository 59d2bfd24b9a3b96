"""What a policy must tell, and averaging over its actions without a rows × actions array."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._types import Array, Floats, Indices
from ..engine.expr import Expr, Input
from ..errors import InputError
from ..log import Log, Propensity
from ..sources import Batch
from ..sources.ids import Index

#: How far from 1 a distribution's sum may be, for rounded probabilities.
SUM_TOLERANCE = 1e-4
#: Rows are worked through in chunks of about this many (row, action) pairs.
CHUNK_ENTRIES = 1 << 21


class Choices(NamedTuple):
    """The actions that a policy may take: parallel arrays, in any order."""

    rows: Indices
    #: Places in a vocabulary, −1 for one that it lacks. For continuous actions, their values.
    actions: Array
    probabilities: Floats


def _as_it_is(batch: Batch) -> Batch:
    return batch


class Chooser(NamedTuple):
    choices: Input
    #: The most choices that a row can have.
    breadth: int
    #: Takes a batch of whole episodes. `choices` can load any of the rows of the batch that it returns.
    prepared: Callable[[Batch], Batch] = _as_it_is

    def average(
        self, batch: Batch, value: Callable[[Batch, Indices, Array], Floats], width: int = 1
    ) -> Floats:
        """Each row's mean of `value(chunk, rows, actions)`, which may use `width` numbers for each pair."""
        means = np.empty(batch.rows)
        for span, chunk in self.prepared(batch).chunks(CHUNK_ENTRIES // (self.breadth * width)):
            rows, actions, probabilities = self.choices.load(chunk)
            means[span] = np.bincount(rows, probabilities * value(chunk, rows, actions), chunk.rows)
        return means


class Policy(Propensity, ABC):
    """A way of choosing actions."""

    #: Whether its weights are true likelihood ratios, on which a guarantee can rest.
    exact = True

    @property
    def probability_range(self) -> tuple[float | None, float]:
        """Its least positive probability, if that is known in advance, and its greatest."""
        return None, 1.0

    @abstractmethod
    def probability(self, log: Log) -> Expr:
        """Its probability of each logged action."""

    def ratio(self, log: Log, propensity: Callable[[], Expr]) -> Expr:
        return self.probability(log) / propensity()

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        raise InputError(
            "This estimator needs the policy's whole distribution, not only its probability of the logged "
            "action. Pass a policy object or an array over all actions, or give the model as "
            "Predictions(logged, expected)."
        )
