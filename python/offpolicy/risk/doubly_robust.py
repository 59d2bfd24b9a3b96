"""The doubly robust CDF of Huang et al. (2021)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..estimators import DR, Scores
from ..inference.draft import Draft
from ..log import Log
from .cdf import StepCDF
from .weighted import declared_support


def doubly_robust_cdf(
    log: Log, policy: Any, model: Callable[[float], Any], grid: Any, *, rng: Any = None
) -> StepCDF:
    """DR applied to 1{reward ≤ v} at each point v of `grid`, then made monotone and kept within [0, 1].

    Args:
        model: Maps v to a model of P(reward ≤ v | context, action), in any form that `DR` takes.
        grid: The returns at which the CDF may step. Mass above the last is put on it.
    """
    points = declared_support(grid)
    draft = Draft(log, {None: policy}, rng=rng)
    reward = log.single_reward("A distribution")
    if points is None or log.structure.is_episodic:
        raise InputError("doubly_robust_cdf needs a grid, and a log of single decisions.")
    levels = []
    for point in points[:-1].tolist():
        is_below = replace(reward, values=reward.values <= point, step_range=None, return_range=None)
        formula = DR(model(point)).formula(Scores(draft.targets[None], is_below))
        levels.append(draft.reader.measure([formula]).value.item())
        # A dense model for each point would otherwise stay in memory.
        draft.reader.fitted = {
            key: value for key, value in draft.reader.fitted.items() if key == "propensity"
        }
    return StepCDF(points, np.diff(np.maximum.accumulate(levels).clip(0, 1), prepend=0, append=1), 1.0)
