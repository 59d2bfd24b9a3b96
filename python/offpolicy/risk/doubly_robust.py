"""The doubly robust CDF of Huang et al. (2021)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InputError
from ..estimators import DR, Scores
from ..inference.design import Designer
from ..log import Log, Reward
from .cdf import StepCDF
from .episodes import declared_support


def doubly_robust_cdf(
    log: Log, policy: Any, model: Callable[[float], Any], grid: Any, *, rng: Any = None
) -> StepCDF:
    """DR applied to 1{reward ≤ v} at each point v of `grid`, then made monotone and kept within [0, 1].

    Args:
        model: Maps v to a model of P(reward ≤ v | context, action), in any form that `DR` takes.
        grid: The returns at which the CDF may step. Mass above the last is put on it.
    """
    points, designer = declared_support(grid), Designer(log, {None: policy}, rng=rng)
    reward = log.single_reward("A distribution")
    if points is None or log.structure.is_episodic:
        raise InputError("doubly_robust_cdf needs a grid, and a log of single decisions.")
    levels = []
    for point in points[:-1].tolist():
        s = Scores(
            designer.targets[None], Reward(reward.name, reward.field, reward.values <= point, None, None)
        )
        levels.append(designer.reader.measure([DR(model(point)).formula(s)])[0, 0, 0])
        # A dense model for each point would otherwise stay in memory.
        designer.reader.fitted = {
            key: value for key, value in designer.reader.fitted.items() if key == "propensity"
        }
    return StepCDF(points, np.diff(np.maximum.accumulate(levels).clip(0, 1), prepend=0, append=1), 1.0)
