"""What other estimators take from a count model: propensities, predictions and marginal weights."""

from __future__ import annotations

import operator
import sys
from dataclasses import dataclass
from functools import reduce

import numpy as np

from .. import _core
from .._types import Array, Floats, Indices
from ..engine.expr import Expr, Input, column
from ..engine.layout import Layout, Structure
from ..engine.plan import checker
from ..errors import whole_number, within_limit
from ..models.folds import Folds
from ..models.row_predictions import RowPredictions, prediction_columns
from ..policies.base import Policy
from ..reader import Reader
from ..sources import Batch
from .count_model import CountModel
from .counted_value import Followed, checked_policy, segment_models
from .counts import Counts, count_moves, require_pairs
from .cuts import cuts_of
from .places import in_order, row_masses
from .policy_table import PolicySums, policy_sums
from .states import FEWER_STATES, states_of

_MOST_WEIGHTS = 2**27


def _steps(structure: Structure, batch: Batch) -> Indices:
    """Each stored row's step."""
    layout = structure.episodes(batch)
    steps = np.empty(batch.rows, np.intp)
    steps[layout.stored()] = layout.steps()
    return steps


def counted_propensity(reader: Reader) -> Expr:
    """Each action's share of its state's rows. Every row counts, so that no logged action gets 0."""
    log = reader.log.replaced(source=None)
    states = states_of(reader)
    checks = checker(log.checked_inputs)

    def count(batch: Batch, layout: Layout) -> Array:
        checks.summarize(batch, layout)
        pairs = in_order(states.pairs_of(batch), layout)
        return np.bincount(pairs, row_masses(log, batch, layout), states.pair_count)

    masses = reader.reduce([*states.fields, *checks.fields], count, operator.add).reshape(states.count, -1)
    # A pair has no mass only if a resample leaves all its rows out.
    shares = np.divide(
        masses, masses.sum(1, keepdims=True), out=np.ones_like(masses), where=masses > 0
    ).ravel()
    return column(lambda batch: shares[states.pairs_of(batch)], states.fields)


@dataclass(frozen=True)
class _ActionValues:
    """Q at any step, state and action."""

    #: (steps to go − 1, the seen pairs + each state's logged mix).
    table: Floats
    #: (states, actions + 1): a column of the table. The last is for an action that was never logged.
    columns: Indices
    horizon: int

    @classmethod
    def of(cls, model: CountModel, actions: int, horizon: int | None) -> _ActionValues:
        q = _core.count_action_values(model)
        masses = model.pair_masses
        state_masses = model.by_state(masses)

        def mixes(line: Floats) -> Floats:
            pooled = np.full(model.states, line @ masses / masses.sum())
            np.divide(model.by_state(line * masses), state_masses, out=pooled, where=state_masses > 0)
            return pooled

        columns = np.tile(len(model.pairs) + np.arange(model.states)[:, None], actions + 1)
        columns[np.divmod(model.pairs, actions)] = np.arange(len(model.pairs))
        return cls(np.hstack([q, list(map(mixes, q))]), columns, horizon or sys.maxsize)

    def at(self, steps: Indices, states: Indices, actions: Indices) -> Floats:
        to_go = np.clip(self.horizon - steps, 1, len(self.table))
        return self.table[to_go - 1, self.columns[states, actions]]


def counted_predictions(reader: Reader, policy: Policy, reward: Expr, fold_count: int) -> tuple[Expr, Expr]:
    """Q at the logged action, and its mean under the policy, each from the counts of the other folds."""
    log = reader.log
    structure = log.structure
    states = states_of(reader)
    actions = len(states.actions)
    chooser = policy.chooser(log, states.actions)
    fold_count = whole_number("folds", fold_count, 1, 1000)
    require_pairs(states, fold_count)
    folds = Folds(fold_count, reader.seed, structure.unit_keys, steps=structure.steps)
    counts = count_moves(reader, reward, folds=Input(folds.of, folds.keys))
    by_segment = policy_sums(reader, policy.probability(log))
    table = PolicySums(*(sums.sum(0) for sums in by_segment)).table
    horizon = cuts_of(reader).horizon

    def fit(fold: int) -> _ActionValues | None:
        others = [counts.group(other) for other in range(fold_count) if other != fold or fold_count == 1]
        training = reduce(Counts.merged, others)
        if not len(training.moves.keys):
            return None
        return _ActionValues.of(CountModel.of(training, table, log.discount, horizon), actions, horizon)

    models = [fit(fold) for fold in range(fold_count)]

    def load(batch: Batch) -> RowPredictions:
        logged = np.zeros(batch.rows)
        expected = np.zeros(batch.rows)
        steps = _steps(structure, batch)
        state, action = np.divmod(states.pairs_of(batch), actions)
        for fold, members in folds.split(batch):
            if (model := models[fold]) is None:
                continue
            logged[members] = model.at(steps[members], state[members], action[members])
            for span, chunk in chooser.prepared(batch).take(members).chunks(2**21 // chooser.breadth):
                places, chosen, probabilities = chooser.choices.load(chunk)
                rows = members[span]
                q = model.at(steps[rows[places]], state[rows[places]], chosen)
                expected[rows] = np.bincount(places, probabilities * q, chunk.rows)
        return RowPredictions(logged, expected)

    return prediction_columns(load, [*states.fields, *structure.fields, *chooser.choices.fields])


def counted_state_weights(reader: Reader, probability: Expr) -> Expr:
    """At each step, the policy's probability of the row's state over the logger's, in the count model."""
    structure = reader.log.structure
    states = states_of(reader)
    longest = cuts_of(reader).longest
    size = reader.segment_count * longest * states.count
    within_limit("Segments × steps × states", size, _MOST_WEIGHTS, FEWER_STATES)
    policy = checked_policy(reader, Followed(probability))
    counts = count_moves(reader, reader.log.rewards[0].values)

    def occupancy(sums: PolicySums | None) -> Floats:
        models = [
            model._replace(discount=1.0, horizon=longest) for model in segment_models(reader, counts, sums)
        ]
        return np.array([_core.count_course(model, 0.0).occupancy for model in models])

    logged = occupancy(None)
    weights = np.divide(occupancy(policy), logged, out=np.zeros_like(logged), where=logged > 0)
    segments = None if reader.segments is None else reader.segments.codes

    def load(batch: Batch) -> Floats:
        segment = 0 if segments is None else segments(batch)[0]
        return np.asarray(weights[segment, _steps(structure, batch), states.of(batch)])

    return column(load, [*states.fields, *structure.fields, *(segments.fields if segments else ())])
