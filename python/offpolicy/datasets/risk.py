"""Problems whose whole return distribution is known."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats
from ..errors import whole_number
from ..log import Log
from ..risk.cdf import StepCDF
from .sampling import draw_actions, mixed


@dataclass(frozen=True, eq=False)
class Problem:
    """A log, a target policy, its true return distribution, and a cap on the weights."""

    log: Log
    policy: Floats
    truth: StepCDF
    max_weight: float


# The recommender of Chandak et al. (2021): five items with normal rewards, and their learned policy.
_MEANS = np.array([4.17022005, 7.20324493, 0.00114375, 3.02332573, 1.46755891])
_DEVIATIONS = np.array([0.05488135, 0.07151894, 0.06027634, 0.05448832, 0.04236548])
_TARGET = np.array([0.00480138, 0.99157115, 0.00013964, 0.00284136, 0.00064647])
_TRUTH_ATOMS = 100_000


@cache
def _recommender_truth(scale: float) -> StepCDF:
    from scipy.special import ndtri

    noise = ndtri((np.arange(_TRUTH_ATOMS) + 0.5) / _TRUTH_ATOMS)
    rewards = np.clip(scale * _MEANS[:, None] + _DEVIATIONS[:, None] * noise, 0, 10)
    return StepCDF(*_core.sort_pairs(rewards.ravel(), _TARGET.repeat(_TRUTH_ATOMS)))


def _recommender(scales: Floats, rng: Any) -> Problem:
    generator = np.random.default_rng(rng)
    logger = mixed(_TARGET, 0.5)
    items = generator.choice(len(logger), len(scales) - 1, p=logger / logger.sum())
    rewards = np.clip(generator.normal(scales[:-1] * _MEANS[items], _DEVIATIONS[items]), 0, 10)
    log = Log(reward=rewards, propensity=logger[items], action=items, reward_range=(0, 10))
    return Problem(log, _TARGET[items], _recommender_truth(float(scales[-1])), 2.0)


def recommender(episodes: int, *, rng: Any = None) -> Problem:
    """UnO's recommender. The logger follows the target half the time. The truth has 100,000 atoms an item."""
    return _recommender(np.ones(whole_number("episodes", episodes, 1) + 1), rng)


def drifting_recommender(episodes: int, cycles: float = 0.5, *, rng: Any = None) -> Problem:
    """The recommender, with mean rewards that swing by 5% through `cycles` cycles.

    The truth is the next episode's.
    """
    times = np.arange(whole_number("episodes", episodes, 1) + 1) / episodes
    return _recommender(1 + 0.05 * np.sin(2 * np.pi * cycles * times), rng)


_SIDE = 3
_HORIZON = 6
_SLIP = 0.1
_GLITCH = 0.1
_GOAL = 8
_PIT = 4
_MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
#: By the column that the agent sees: go right, then down.
_GRID_TARGET = mixed(np.eye(4)[[1, 1, 2]], 0.85)
_GRID_LOGGERS = np.array([mixed(_GRID_TARGET, 0.85), mixed(_GRID_TARGET, 0.6)])


def _grid_tables() -> tuple[Floats, Floats, Floats]:
    """P(observation | cell), P(next cell | cell, action), and the reward for entering each cell."""
    places = np.array(np.divmod(np.arange(_SIDE**2), _SIDE)).T
    reached = np.clip(places[:, None] + _MOVES, 0, _SIDE - 1) @ [_SIDE, 1]
    rewards = np.full(_SIDE**2, -1.0)
    rewards[[_GOAL, _PIT]] = 10, -3
    return (
        mixed(np.eye(_SIDE)[places[:, 1]], 1 - _GLITCH),
        mixed(np.eye(4), 1 - _SLIP) @ np.eye(_SIDE**2)[reached],
        rewards,
    )


@cache
def _grid_truth() -> StepCDF:
    seen, moves, rewards = _grid_tables()
    transitions = np.einsum("sa,sat->st", seen @ _GRID_TARGET, moves)
    chances: dict[tuple[int, float], float] = {(0, 0.0): 1.0}
    for _ in range(_HORIZON):
        later: dict[tuple[int, float], float] = defaultdict(float)
        for (cell, earned), chance in chances.items():
            if cell == _GOAL:
                later[cell, earned] += chance
            for reached in np.flatnonzero(transitions[cell]).tolist() * (cell != _GOAL):
                later[reached, earned + rewards[reached]] += chance * transitions[cell, reached]
        chances = later
    return StepCDF(
        *_core.sort_pairs(np.array([earned for _, earned in chances]), np.array(list(chances.values())))
    )


def gridworld(episodes: int, *, rng: Any = None) -> Problem:
    """A slippery 3 × 3 grid with a pit, in which the agent sees only a noisy reading of its column.

    Two loggers wrote half of the episodes each. An episode ends at the goal or after six steps. The truth
    is exact.
    """
    generator = np.random.default_rng(rng)
    seen, moves, rewards = _grid_tables()
    live = np.arange(whole_number("episodes", episodes, 1))
    cells = np.zeros(episodes, np.intp)
    steps = []
    for step in range(_HORIZON):
        observations = draw_actions(seen[cells], generator)[0]
        loggers = (2 * live >= episodes).astype(np.intp)
        actions, propensities = draw_actions(_GRID_LOGGERS[loggers, observations], generator)
        cells = draw_actions(moves[cells, actions], generator)[0]
        steps.append(
            (
                live,
                np.full(len(live), step),
                loggers,
                observations,
                actions,
                propensities,
                rewards[cells],
                _GRID_TARGET[observations, actions],
            )
        )
        live = live[cells != _GOAL]
        cells = cells[cells != _GOAL]
    *columns, policy = map(np.concatenate, zip(*steps, strict=True))
    roles: dict[str, Any] = dict(
        zip(("episode", "step", "logger", "context", "action", "propensity", "reward"), columns, strict=True)
    )
    cap = float((_GRID_TARGET / _GRID_LOGGERS).max() ** _HORIZON)
    return Problem(
        Log(**roles, horizon=_HORIZON, return_range=(-3 * _HORIZON, 7)), policy, _grid_truth(), cap
    )
