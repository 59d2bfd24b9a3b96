"""Estimators that use a reward model.

`model` is a scikit-learn estimator or a `Model` (cross-fitted over `folds`), an array or list of columns
with a prediction for every action, or `Predictions`. On episodes it predicts the discounted return from
each step on, and the correction is made for each decision.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..engine.expr import Expr, Operand
from ..errors import InputError
from ..log import Log
from ..models import Model, Predictions
from ..policies import Policy
from .base import Fitting
from .fit import Fit, WeightedReturn
from .scores import Scores
from .tuning import Threshold, Tuned, with_threshold
from .weighting import SUB_GAUSSIAN, power_mean

_TUNED = Tuned()


@dataclass(frozen=True)
class _Modelled(Fitting):
    model: Any
    folds: int = field(default=2, kw_only=True)

    def as_logger(self, log: Log) -> Policy | None:
        models = self.model.values() if isinstance(self.model, dict) else [self.model]
        if any(isinstance(model, Predictions) for model in models):
            return None
        return log.propensity if isinstance(log.propensity, Policy) else None

    def _corrected(
        self,
        s: Scores,
        name: str,
        given: Threshold,
        transform: Callable[[Expr, Operand], Expr],
        neutral: float = math.inf,
    ) -> Fit:
        """DR with transformed weights: Σₜ γᵗ (wₜ(rₜ − qₜ) + wₜ₋₁vₜ), where w₋₁ = 1."""
        predicted = s.predictions(self.model, self.folds)
        logged, expected = predicted

        def formula(threshold: Operand) -> Expr:
            weight = transform(s.step_weight, threshold)
            return s.mean(s.discounted(weight * (s.reward - logged) + expected * s.previous(weight, 1.0)))

        return with_threshold(s, name, given, formula, neutral)._replace(predicted=predicted)


@dataclass(frozen=True)
class DM(_Modelled):
    """The direct method: the model's mean prediction under the target."""

    def fit_to(self, s: Scores) -> Fit:
        predicted = s.predictions(self.model, self.folds)
        value = s.first(predicted.expected)
        if s.target.has_weights:
            weighted_return = s.weighted_return
        else:
            weighted_return = WeightedReturn(s.first(1.0), value, is_exact=False)
        return Fit(s.mean(value), weighted_return, "the reward model", predicted=predicted)


@dataclass(frozen=True)
class DR(_Modelled):
    """Doubly robust (Dudík et al. 2011; Jiang and Li 2016), with weights clipped at `clip`."""

    clip: Threshold = math.inf

    def fit_to(self, s: Scores) -> Fit:
        return self._corrected(s, "clip", self.clip, Expr.minimum)


@dataclass(frozen=True)
class MRDR(DR):
    """DR whose model is fitted to minimise DR's variance (Farajtabar et al. 2018)."""

    def fit_to(self, s: Scores) -> Fit:
        model = Model(self.model) if hasattr(self.model, "fit") else self.model
        if not isinstance(model, Model):
            raise InputError("MRDR fits its own model: give it a scikit-learn estimator, not predictions.")
        return DR(replace(model, weighting="mrdr"), self.clip, folds=self.folds).fit_to(s)


@dataclass(frozen=True)
class SNDR(_Modelled):
    """DR with self-normalised weights; on episodes, weighted DR (Thomas and Brunskill 2016)."""

    def fit_to(self, s: Scores) -> Fit:
        predicted = s.predictions(self.model, self.folds)
        formula = s.mean(s.first(predicted.expected)) + s.stepwise_mean(s.surprise(predicted), s.step_weight)
        return Fit(formula, s.weighted_return, predicted=predicted, is_self_normalised=True)


@dataclass(frozen=True)
class SwitchDR(_Modelled):
    """DR that trusts the model alone where the weight exceeds `tau` (Wang et al. 2017)."""

    tau: Threshold = _TUNED

    def fit_to(self, s: Scores) -> Fit:
        return self._corrected(s, "tau", self.tau, lambda weight, tau: weight.minimum(tau) * (weight <= tau))


@dataclass(frozen=True)
class DRos(_Modelled):
    """DR with optimistic shrinkage: weights λw/(w² + λ), for λ = `shrinkage` (Su et al. 2020)."""

    shrinkage: Threshold = _TUNED

    def fit_to(self, s: Scores) -> Fit:
        return self._corrected(
            s, "shrinkage", self.shrinkage, lambda weight, scale: weight / (1 + weight * weight * (1 / scale))
        )


@dataclass(frozen=True)
class SubGaussianDR(_Modelled):
    """DR with the weights of `SubGaussianIPW`."""

    shrinkage: Threshold = SUB_GAUSSIAN

    def fit_to(self, s: Scores) -> Fit:
        return self._corrected(s, "shrinkage", self.shrinkage, power_mean, 0)
