"""A small environment with a known value, and plain NumPy versions of what a count model computes."""

import numpy as np
import offpolicy as op
from offpolicy.datasets.sampling import draw_actions, mixed
from offpolicy.inference.draft import Draft

STATES = 6
#: (state, action, next state). Action 1 mostly climbs and action 0 falls. The last column ends the episode.
MOVES = np.zeros((STATES, 2, STATES + 1))
for _state in range(STATES):
    MOVES[_state, :, max(_state - 1, 0)] += 0.75, 0.25
    MOVES[_state, :, min(_state + 1, STATES - 1)] += 0.15, 0.7
    MOVES[_state, :, STATES] = 0.1, 0.05
REWARDS = np.arange(STATES)[:, None] / 5 - np.array([0, 0.2])
LOGGER = np.full((STATES, 2), 0.5)
TARGET = mixed(np.eye(2)[[1, 1, 1, 1, 1, 0]], 0.8)
POLICY = op.PolicyTable.from_array(TARGET)


def true_value(horizon, discount=1.0, policy=TARGET):
    values = np.zeros(STATES + 1)
    for _ in range(horizon):
        values[:STATES] = (policy * (REWARDS + discount * MOVES @ values)).sum(1)
    return values[:2].mean()


def play(episodes, steps, rng, policy=LOGGER, noise=0.0):
    """Columns in order of episode. Episodes start in state 0 or 1."""
    live, states, rows = np.arange(episodes), rng.integers(2, size=episodes), []
    for step in range(steps):
        actions, propensities = draw_actions(policy[states], rng)
        following = draw_actions(MOVES[states, actions], rng)[0]
        rewards = REWARDS[states, actions] + noise * rng.normal(size=len(live))
        ended = following == STATES
        rows.append(
            (live, np.full(len(live), step), states, actions, propensities, rewards, following, ended)
        )
        live, states = live[~ended], following[~ended]
    columns = list(map(np.concatenate, zip(*rows, strict=True)))
    order = np.argsort(columns[0], kind="stable")
    names = ("id", "t", "s", "a", "p", "r", "next", "ended")
    return {name: column[order] for name, column in zip(names, columns, strict=True)}


def log_of(columns, **options):
    roles = {"reward": "r", "propensity": "p", "action": "a", "context": "s", "episode": "id", "step": "t"}
    return op.Log(columns, **roles | {"terminated": "ended", "next_context": "next"} | options)


def counted_value(columns, horizon, discount=1.0, policy=TARGET, weights=None):
    """Dense fitted Q evaluation. An action that a state never shows takes the state's logged mix."""
    s, a = columns["s"], columns["a"]
    weights = np.ones(len(s)) if weights is None else weights
    rows = np.zeros((STATES, 2))
    np.add.at(rows, (s, a), weights)
    values = np.zeros(STATES + 1)
    for _ in range(horizon):
        sums = np.zeros((STATES, 2))
        np.add.at(sums, (s, a), weights * (columns["r"] + discount * values[columns["next"]]))
        mix = sums.sum(1, keepdims=True) / rows.sum(1, keepdims=True)
        values[:STATES] = (policy * np.where(rows > 0, sums / np.maximum(rows, 1e-300), mix)).sum(1)
    return np.average(values[s], weights=weights * (columns["t"] == 0))


def fit_of(log, policy, estimator, rng=0):
    draft = Draft(log, {None: policy}, rng=rng)
    return estimator.fit_to(draft.scores(None, log.rewards[0]))


def estimate(log, policy, estimator, **options):
    return op.evaluate(log, policy, estimator, **{"rng": 0} | options).estimates[0]
