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
from ..models import Model
from .base import Estimator, Threshold, Tuned, with_threshold
from .scores import Basis, Scores
from .weighting import CHANGED_WEIGHTS, SUB_GAUSSIAN, power_mean

_TUNED = Tuned()


@dataclass(frozen=True)
class _Modelled(Estimator):
    model: Any
    folds: int = field(default=2, kw_only=True)

    def _corrected(
        self,
        s: Scores,
        name: str,
        given: Threshold,
        transform: Callable[[Expr, Operand], Expr],
        neutral: float = math.inf,
    ) -> Expr:
        """DR with transformed weights: Σₜ γᵗ (wₜ(rₜ − qₜ) + wₜ₋₁vₜ), where w₋₁ = 1."""
        logged, expected = s.predictions(self.model, self.folds)

        def formula(threshold: Operand) -> Expr:
            weight = transform(s.step_weight, threshold)
            return s.mean(s.discounted(weight * (s.reward - logged) + expected * s.previous(weight, 1.0)))

        return with_threshold(s, name, given, formula, neutral)

    @property
    def bias(self) -> str | None:
        return CHANGED_WEIGHTS


@dataclass(frozen=True)
class DM(_Modelled):
    """The direct method: the model's mean prediction under the target."""

    uses_weights = False

    def formula(self, s: Scores) -> Expr:
        return s.mean(s.first(s.predictions(self.model, self.folds)[1]))

    def basis(self, s: Scores) -> Basis:
        if s.log.propensity is not None or not s.target.policy.exact:
            return s.basis
        return Basis(s.first(1.0), s.first(s.predictions(self.model, self.folds)[1]), is_exact=False)

    @property
    def bias(self) -> str:
        return "the reward model"


@dataclass(frozen=True)
class DR(_Modelled):
    """Doubly robust (Dudík et al. 2011; Jiang and Li 2016), with weights clipped at `clip`."""

    clip: Threshold = math.inf

    def formula(self, s: Scores) -> Expr:
        return self._corrected(s, "clip", self.clip, Expr.minimum)

    @property
    def bias(self) -> str | None:
        return None if self.clip == math.inf else CHANGED_WEIGHTS


@dataclass(frozen=True)
class MRDR(DR):
    """DR whose model is fitted to minimise DR's variance (Farajtabar et al. 2018)."""

    def formula(self, s: Scores) -> Expr:
        model = Model(self.model) if hasattr(self.model, "fit") else self.model
        if not isinstance(model, Model):
            raise InputError("MRDR fits its own model: give it a scikit-learn estimator, not predictions.")
        return DR(replace(model, weighting="mrdr"), self.clip, folds=self.folds).formula(s)


@dataclass(frozen=True)
class SNDR(_Modelled):
    """DR with self-normalised weights; on episodes, weighted DR (Thomas and Brunskill 2016)."""

    def formula(self, s: Scores) -> Expr:
        logged, expected = s.predictions(self.model, self.folds)
        surprise = (s.reward - logged) * s.discount + s.following(expected * s.discount)
        return s.mean(s.first(expected)) + s.stepwise_mean(surprise, s.step_weight)

    @property
    def bias(self) -> None:
        return None


@dataclass(frozen=True)
class SwitchDR(_Modelled):
    """DR that trusts the model alone where the weight exceeds `tau` (Wang et al. 2017)."""

    tau: Threshold = _TUNED

    def formula(self, s: Scores) -> Expr:
        return self._corrected(s, "tau", self.tau, lambda weight, tau: weight.minimum(tau) * (weight <= tau))


@dataclass(frozen=True)
class DRos(_Modelled):
    """DR with optimistic shrinkage: weights λw/(w² + λ), for λ = `shrinkage` (Su et al. 2020)."""

    shrinkage: Threshold = _TUNED

    def formula(self, s: Scores) -> Expr:
        return self._corrected(
            s, "shrinkage", self.shrinkage, lambda weight, scale: weight / (1 + weight * weight * (1 / scale))
        )


@dataclass(frozen=True)
class SubGaussianDR(_Modelled):
    """DR with the weights of `SubGaussianIPW`."""

    shrinkage: Threshold = SUB_GAUSSIAN

    def formula(self, s: Scores) -> Expr:
        return self._corrected(s, "shrinkage", self.shrinkage, power_mean, 0)
