"""How far a count model's value may be off, for the pairs that the log rarely or never shows.

The model gives an unseen action the value of its state's logged mix. Where an action is unseen by chance,
the actions seen only once or twice show how wrong that is, much as in Good and Turing's estimate of unseen
species. Where the logger avoids it, nothing does, and it may lead to any outcome.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Floats, Range
from .count_model import ENDED, UNKNOWN, CountModel
from .policy_table import PolicySums
from .valuation import SIGNIFICANT

#: A pair with at most this many rows is rare.
_RARE = 2
#: Rare pairs speak for unseen ones that the policy visits up to this many times as often.
_MOST_BORROWED = 3
#: An action is avoided if the policy would have taken it this often in the state's logged rows.
_AVOIDED = 50


class Allowance(NamedTuple):
    below: float
    above: float
    #: The discounted visits in an episode to what nothing in the log speaks for.
    unsupported: float


def _mean_action_values(model: CountModel, occupancy: Floats, by_steps_to_go: Floats) -> Floats:
    """Each pair's Q, averaged over the steps at which the policy is in its state."""
    settled = max(model.horizon - len(by_steps_to_go) + 1, 1)
    # Before the last steps of the horizon, Q is the same at every step.
    total = occupancy[:settled].sum(0)[model.state_of_pairs] * by_steps_to_go[-1]
    for step in range(settled, len(occupancy), 64):
        lines = occupancy[step : step + 64].take(model.state_of_pairs, 1)
        later = by_steps_to_go[: model.horizon - step][::-1][: len(lines)]
        total += np.einsum("tp,tp->p", lines, later)
    visits = occupancy.sum(0)[model.state_of_pairs]
    return np.asarray(np.divide(total, visits, out=by_steps_to_go[-1].copy(), where=visits > 0))


def _outcome_range(model: CountModel, of_states: Floats) -> Range:
    """The least and greatest that a logged move earned, with the value of where it led."""
    following = model.next_of_moves
    goes_on = (following != ENDED) & (following != UNKNOWN)
    worth = model.sums.rewards / model.sums.moves
    worth[goes_on] += model.discount * of_states[following[goes_on]]
    both = np.concatenate([worth, of_states[model.state_of_pairs]])
    return float(both.min()), float(both.max())


def _avoided(policy: PolicySums, visits: Floats, unseen: Floats, masses: Floats) -> float:
    """The visits to unseen actions that chance does not explain. All arrays are by state."""
    in_busy_states = visits * unseen @ (policy.rows.sum(1) * unseen > _AVOIDED)
    per_row = np.divide(visits, masses, out=np.zeros_like(visits), where=masses > 0)
    lacking = -per_row @ policy.excess.sum(1)
    error = np.sqrt(per_row**2 @ policy.squared_excess.sum(1))
    return float(max(in_busy_states, lacking if lacking > SIGNIFICANT * error else 0))


def allowance(model: CountModel, course: _core.Course, policy: PolicySums) -> Allowance:
    assert model.policy is not None
    state = model.state_of_pairs
    visits = course.occupancy.sum(0)
    pooled_visits = visits[-1]
    visits = visits[:-1]
    masses = model.pair_masses
    state_masses = model.by_state(masses)
    unseen = np.maximum(1 - model.by_state(model.policy), 0) * (state_masses > 0)
    shares = model.policy + unseen[state] * masses / state_masses[state]

    q = _mean_action_values(model, course.occupancy, _core.count_action_values(model))
    of_states = model.by_state(shares * q)
    low, high = _outcome_range(model, of_states)
    typical = float(visits @ of_states / visits.sum())

    # How much better each rare action is than the logged mix of its state's others.
    rows = policy.rows.ravel()[model.pairs]
    others = state_masses[state] - masses
    rare = np.flatnonzero((rows <= _RARE) & (others > 0))
    advantages = q[rare] - (model.by_state(masses * q)[state] - masses * q)[rare] / others[rare]
    rare_visits = (visits[state] * model.policy)[rare]
    advantage = float(rare_visits @ advantages / rare_visits.sum()) if rare_visits.any() else 0.0

    unseen_visits = float(visits @ unseen)
    by_chance = max(unseen_visits - _avoided(policy, visits, unseen, state_masses), 0)
    borrowed = min(by_chance, _MOST_BORROWED * float(rare_visits.sum()))
    unsupported = unseen_visits - borrowed + float(pooled_visits)

    # As in the weights' default interval: half of one more row, with a typical lever and an extreme outcome.
    levers = visits[state] * shares / rows
    lever = float(rows @ levers**3 / (rows @ levers**2))
    extreme = min(unsupported + lever / (1 + lever) / 2, 1)
    logged_mixes = model.by_state(masses * q) / np.where(state_masses > 0, state_masses, 1)
    is_mostly_unseen = unsupported > lever and unseen_visits > 0
    guessed = float((visits * unseen) @ logged_mixes / unseen_visits) if is_mostly_unseen else typical
    return Allowance(
        below=borrowed * max(-advantage, 0) + extreme * max(guessed - low, 0),
        above=borrowed * max(advantage, 0) + extreme * max(high - guessed, 0),
        unsupported=unsupported,
    )
