"""A policy as a probability for each logged pair of state and action, in each segment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Floats
from ..engine.expr import Expr
from ..engine.layout import Layout
from ..engine.plan import checker
from ..errors import InputError
from ..reader import Reader
from ..sources import Batch
from .counts import require_pairs
from .places import by_place, in_order, row_masses, segment_of_episodes
from .states import states_of

_TOLERANCE = 1e-4
_NOT_OF_STATE = (
    "The policy differs between rows that have the same context, and a count model can only follow a policy "
    "of the state. Add what else it depends on to context=."
)


class PolicySums(NamedTuple):
    """Each is (segments, states, actions), or one segment's part of that."""

    rows: Floats
    probabilities: Floats
    squared_probabilities: Floats
    #: Sums of the step's weight less 1, and of its square, under the sample weights. 0 if it is unknown.
    excess: Floats
    squared_excess: Floats

    def merged(self, other: PolicySums) -> PolicySums:
        return PolicySums(*map(np.add, self, other))

    def segment(self, number: int) -> PolicySums:
        return PolicySums(*(sums[number] for sums in self))

    @property
    def mean(self) -> Floats:
        """The policy's probability of each pair; 0 for one that was never seen."""
        return self.probabilities / np.maximum(self.rows, 1)

    def require_function_of_state(self) -> None:
        mean = self.mean
        variance = self.squared_probabilities / np.maximum(self.rows, 1) - mean**2
        if variance.max() > _TOLERANCE**2 or mean.sum(-1).max() > 1 + 2 * _TOLERANCE:
            raise InputError(_NOT_OF_STATE)

    @property
    def table(self) -> Floats:
        """`mean` for each pair's number, cut back where rounding takes a state's sum past 1."""
        mean = self.mean
        return np.ravel(mean / np.maximum(mean.sum(-1, keepdims=True), 1))


def policy_sums(reader: Reader, probability: Expr, ratio: Expr | None = None) -> PolicySums:
    """One pass. It needs only the probability of the logged action: the rest belongs to unseen pairs."""
    log = reader.log.replaced(source=None)
    states = states_of(reader)
    require_pairs(states, reader.segment_count)
    shape = (reader.segment_count, states.count, len(states.actions))
    checks = checker([*log.checked_inputs, probability, *([] if ratio is None else [ratio])])

    def add_up(batch: Batch, layout: Layout) -> PolicySums:
        checks.summarize(batch, layout)
        cells = in_order(states.pairs_of(batch), layout)
        if layout.segments is not None:
            cells = cells + np.repeat(segment_of_episodes(layout) * states.pair_count, layout.lengths)

        def total(terms: Floats | None) -> Floats:
            return np.bincount(cells, terms, shape[0] * states.pair_count).astype(np.float64).reshape(shape)

        chances = by_place(probability, batch, layout)
        excess = np.zeros(layout.rows)
        if ratio is not None:
            excess = (by_place(ratio, batch, layout) - 1) * row_masses(log, batch, layout)
        return PolicySums(total(None), total(chances), total(chances**2), total(excess), total(excess**2))

    return reader.reduce([*states.fields, *checks.fields], add_up, PolicySums.merged)
