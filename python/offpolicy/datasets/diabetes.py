"""UnO's diabetes domain, from a table of simulated days."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats
from ..errors import whole_number
from ..log import Log
from ..risk.cdf import StepCDF
from .risk import Problem
from .sampling import mixed

# The learned policy of Chandak et al. (2021): a line for each carbohydrate ratio, by correction factor.
_PUBLISHED = np.ravel(
    [
        [0.0046, 0.0153, 0.1592, 0.7001],
        [0.0100, 0.0184, 0.0112, 0.0086],
        [0.0045, 0.0055, 0.0237, 0.0014],
        [0.0040, 0.0265, 0.0036, 0.0035],
    ]
)
_TARGET = _PUBLISHED / _PUBLISHED.sum()


@cache
def _days() -> Floats:
    """(days, actions), as `benches/simulate_diabetes.py` wrote them."""
    return np.loadtxt((files(__package__) / "diabetes.csv").read_text().splitlines(), delimiter=",")


def diabetes(episodes: int, *, rng: Any = None) -> Problem:
    """UnO's diabetes domain: each of 16 actions sets an insulin calculator for a day.

    The returns are drawn from a table of days that `simglucose` simulated, so the truth is exact. The logger
    follows the target half the time.
    """
    generator = np.random.default_rng(rng)
    days = _days()
    logger = mixed(_TARGET, 0.5)
    actions = generator.choice(len(logger), whole_number("episodes", episodes, 1), p=logger)
    rewards = days[generator.integers(len(days), size=episodes), actions]
    log = Log(reward=rewards, propensity=logger[actions], action=actions, reward_range=(-15, 15))
    truth = StepCDF(*_core.sort_pairs(days.ravel(), np.tile(_TARGET, len(days))))
    return Problem(log, _TARGET[actions], truth, 2.0)
