"""Estimators that reweight the rows until the mean weight is 1 (Karampatziakis et al. 2020).

Weights are taken to lie from 0 to `max_weight`. Mass that the rows leave over gets the plain mean return.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._types import Flags, Floats
from ..engine.expr import Expr, Operand
from .base import Estimator
from .scores import Scores

_NEWTON_STEPS = 60


def _with_missing_mass(s: Scores, value: Expr, mass: Expr) -> Expr:
    return value + (1 - mass).maximum(0) * s.mean(s.returns)


@dataclass(frozen=True)
class EmpiricalLikelihood(Estimator):
    """Masses 1/(n(1 + b(w − 1))), with the b that maximises their likelihood."""

    def formula(self, s: Scores) -> Expr:
        bet, is_free = self._solve(s)
        mass = 1 / (1 + (s.weight - 1) * s.per_segment(bet))
        gain = (s.weight - 1) * mass
        value = s.weight * mass * s.returns
        # One Newton step is 0 here, but carries b's own variation into the standard error and the bootstrap.
        step = s.mean(gain * s.per_segment(is_free.astype(np.float64))).divide_or_zero(s.mean(gain * gain))
        covered = s.mean(s.weight * mass) - step * s.mean(s.weight * mass * gain)
        return _with_missing_mass(s, s.mean(value) - step * s.mean(value * gain), covered)

    @staticmethod
    def _solve(s: Scores) -> tuple[Floats, Flags]:
        def gain(bet: Operand) -> Expr:
            return (s.weight - 1) / (1 + (s.weight - 1) * bet)

        cap = s.target.cap or math.inf
        ends = (1 - 1e-12) * np.array([-1 / (cap - 1) if cap > 1 else 0.0, 1.0])
        slopes = s.measure([s.mean(gain(end)) for end in ends.tolist()])[0]
        is_free = (slopes[:, 0] > 0) & (slopes[:, 1] < 0)
        low, high = np.full((2, len(slopes)), ends[:, None])
        bet = np.where(is_free, 0.0, np.where(slopes[:, 0] <= 0, low, high))
        for _ in range(_NEWTON_STEPS * is_free.any()):
            gained = gain(s.per_segment(bet))
            slope, curvature = s.measure([s.mean(gained), s.mean(gained * gained)])[0].T
            low = np.where(slope > 0, bet, low)
            high = np.where(slope > 0, high, bet)
            step = np.divide(slope, curvature, out=np.zeros_like(slope), where=is_free)
            bet = np.where(
                (step == 0) | ((low < bet + step) & (bet + step < high)), bet + step, (low + high) / 2
            )
            if np.all(step * slope < 1e-12):
                break
        return bet, is_free


@dataclass(frozen=True)
class CressieRead(Estimator):
    """The masses nearest to uniform in squared distance, allowing for one unseen weight. One pass."""

    def formula(self, s: Scores) -> Expr:
        n = s.units
        weight = s.weight
        cap = s.target.cap
        moments = s.mean(weight), s.mean(weight * weight)
        values = s.mean(weight * s.returns), s.mean(weight * weight * s.returns)

        def with_unseen(unseen: float) -> Expr:
            centre = (n * moments[0] + unseen) / (n + 1)
            tilt = (1 - centre).divide_or_zero((n * moments[1] + unseen**2) / (n + 1) - centre * centre)
            value, mass = (
                n / (n + 1) * (once + tilt * (twice - centre * once)) for once, twice in (values, moments)
            )
            return _with_missing_mass(s, value, mass)

        heavy = (
            _with_missing_mass(s, values[0], moments[0]) if cap is None or cap > 1e100 else with_unseen(cap)
        )
        enough = moments[0] >= 1
        return enough * with_unseen(0.0) + (1 - enough) * heavy
