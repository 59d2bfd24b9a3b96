"""Estimators that only reweight the logged rewards."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..engine.expr import Expr, Operand
from ..errors import InputError, number_in
from ..log import Log
from ..policies import Policy
from ..policies.weights import LOGGER
from .base import Estimator, Fitting
from .fit import Fit
from .scores import Scores
from .tuning import Threshold, Tuned, with_threshold

SUB_GAUSSIAN = Tuned((0, 0.001, 0.01, 0.1, 0.5))


def power_mean(weight: Expr, shrinkage: Operand) -> Expr:
    """The harmonic mean of the weight and 1, with share `shrinkage` on the 1 (Metelli et al. 2021)."""
    return weight.divide_or_zero(weight * shrinkage + (1 - shrinkage))


@dataclass(frozen=True)
class IPW(Fitting):
    """Inverse propensity weighting: unbiased unless weights are clipped at `clip`.

    With `per_decision`, each reward is weighted only by the steps up to it (Precup et al. 2000).
    """

    clip: Threshold = math.inf
    per_decision: bool = False

    def fit_to(self, s: Scores) -> Fit:
        def clipped(clip: Operand) -> Expr:
            if self.per_decision:
                return s.mean(s.discounted(s.step_weight.minimum(clip) * s.reward))
            return s.mean(s.weight.minimum(clip) * s.returns)

        return with_threshold(s, "clip", self.clip, clipped)


@dataclass(frozen=True)
class SNIPW(Estimator):
    """Self-normalised IPW: the weighted mean of returns, or `per_decision` of each step's rewards."""

    per_decision: bool = False

    def formula(self, s: Scores) -> Expr:
        if self.per_decision not in (True, False):
            raise InputError(
                f"SNIPW takes no threshold: per_decision must be True or False, not {self.per_decision!r}."
            )
        if self.per_decision:
            return s.stepwise_mean(s.reward * s.discount, s.step_weight)
        return s.mean(s.returns, s.weight)

    def fit_to(self, s: Scores) -> Fit:
        return super().fit_to(s)._replace(is_self_normalised=type(self).formula is SNIPW.formula)


@dataclass(frozen=True)
class Replay(Estimator):
    """The mean return where the target agrees with the log (Li et al. 2011). It assumes a uniform logger."""

    def formula(self, s: Scores) -> Expr:
        return s.mean(s.returns, s.last(s.running_product(s.target.probability())))

    def as_logger(self, log: Log) -> Policy | None:
        return None if log.propensity is None else LOGGER

    @property
    def bias(self) -> str:
        return "a logger that is not uniform"


@dataclass(frozen=True)
class SubGaussianIPW(Fitting):
    """IPW with weights w/(1 − λ + λw), for λ = `shrinkage` from 0 to 1."""

    shrinkage: Threshold = SUB_GAUSSIAN

    def fit_to(self, s: Scores) -> Fit:
        return with_threshold(
            s, "shrinkage", self.shrinkage, lambda share: s.mean(power_mean(s.weight, share) * s.returns), 0
        )


@dataclass(frozen=True)
class OptimalBaseline(Estimator):
    """IPW around the constant baseline that minimises its variance (Gupta et al. 2024)."""

    def formula(self, s: Scores) -> Expr:
        excess = s.weight * (s.weight - 1)
        baseline = s.mean(excess * s.returns).divide_or_zero(s.mean(excess))
        return s.mean(s.weight * s.returns) + baseline * (1 - s.mean(s.weight))


@dataclass(frozen=True)
class LogSmoothing(Estimator):
    """The mean of log(1 + λwr)/λ, a pessimistic IPW for returns of 0 or more (Sakhi et al. 2024).

    `smoothing` is λ; by default, 1/√n.
    """

    smoothing: float | None = None

    def formula(self, s: Scores) -> Expr:
        if self.smoothing is None:
            smoothing: Operand = s.per_segment(s.measure([s.units])[0] ** -0.5)
        else:
            smoothing = number_in("smoothing", self.smoothing, 0, math.inf, "()")
        returns = s.returns.checked(0, math.inf, "For LogSmoothing, the return", "must be 0 or more")
        return s.mean((s.weight * returns * smoothing).log1p() / smoothing)

    def as_logger(self, log: Log) -> Policy | None:
        return LOGGER

    @property
    def bias(self) -> str:
        return "smoothing"
