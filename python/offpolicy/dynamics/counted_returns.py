"""A policy's returns, drawn from the count model and from its refits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Floats, Indices
from ..engine.expr import Expr
from ..reader import Reader
from .counted_value import REFITS, Followed, checked_policy, segment_models
from .counts import BLOCK, Levels, count_moves

#: Rewards of one transition that are closer than their range over this share their mean.
_LEVELS = 4096
_EPISODES = 2**18
#: A refit draws this many episodes for each logged one, within limits, so that the draws add little noise.
_PER_LOGGED = 8
_REFIT_EPISODES = (2**13, 2**16)


class Simulated(NamedTuple):
    returns: Floats
    refits: list[Floats]


def _levels(reader: Reader, reward: Expr) -> Levels:
    plan = reader.plan()
    extremes = plan.extremes(reward)
    least, greatest = reader.summarize(plan.program()).range(extremes)
    spacing = (greatest - least) / (_LEVELS - 1) or 1.0

    def level_of(rewards: Floats) -> Indices:
        return np.rint((rewards - least) / spacing).astype(np.intp)

    return Levels(_LEVELS, level_of)


def _rounded(values: Floats, scale: float) -> Floats:
    """Without the last digits, in which sums that should be equal differ."""
    return np.round(values, 11 - int(np.log10(scale or 1)))


def simulate(reader: Reader, reward: Expr, policy: Followed | None, logged_episodes: int) -> Simulated:
    """For a log without segments."""
    sums = None if policy is None else checked_policy(reader, policy)
    counts = count_moves(reader, reward, blocks=REFITS // BLOCK, levels=_levels(reader, reward))
    (model,) = segment_models(reader, counts, sums)
    rewards = model.sums.rewards / model.sums.moves
    scale = float(abs(rewards).max())
    episodes = int(np.clip(_PER_LOGGED * logged_episodes, *_REFIT_EPISODES))
    refits = [
        _rounded(_core.count_returns(refit, rewards, episodes, reader.seed + number), scale)
        for number, refit in enumerate(model.refits(), 1)
        if refit.sums.starts.any()
    ]
    return Simulated(_rounded(_core.count_returns(model, rewards, _EPISODES, reader.seed), scale), refits)
