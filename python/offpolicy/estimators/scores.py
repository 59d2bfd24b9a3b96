"""What an estimator is written in: one policy's view of one reward."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Floats
from ..engine.expr import (
    CONSTANT,
    EPISODE,
    Expr,
    table,
)
from ..errors import InputError, one_of, within_limit
from ..log import Reward
from ..models import Model, Predictions
from .steps import Steps
from .target import Target

#: Up to this many steps, each step's normaliser is a mean of its own, exact under merging and resampling.
EXACT_STEPS = 32


@dataclass(frozen=True, eq=False)
class Basis:
    """A weight and a return whose product has the policy's value as its mean."""

    weight: Expr
    returns: Expr
    is_exact: bool
    #: How far below 0 the weight can be.
    floor: float = 0.0


class Scores(Steps):
    """The inputs of an estimator's formula, as expressions.

    Attributes:
        reward, ratio, step_weight: For each step.
        returns, weight: For each episode. On bandit rows, episodes and steps are the same.
    """

    def __init__(self, target: Target, reward: Reward) -> None:
        super().__init__(target.reader)
        self.target, self.metric, self.reward = target, reward, reward.values
        #: What the estimator being built has tuned, by segment.
        self.picks: dict[str, Floats] = {}
        self.last_predictions: tuple[Expr, Expr] | None = None

    @property
    def ratio(self) -> Expr:
        return self.target.ratio

    @property
    def step_weight(self) -> Expr:
        return self.target.step_weight

    @property
    def weight(self) -> Expr:
        return self.target.weight

    @cached_property
    def returns(self) -> Expr:
        returns, declared = self.discounted(self.reward), self.metric.return_range
        if declared is None:
            return returns
        slack = 1e-12 * max(abs(end) for end in (*declared, 0) if math.isfinite(end))
        return returns.checked(
            declared[0] - slack, declared[1] + slack, "The return", f"must be within return_range {declared}"
        )

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.weight, self.returns, self.target.is_exact)

    def with_ratio(self, ratio: Expr) -> Scores:
        """The same, under other step-wise ratios."""
        other = Scores(
            Target(self.reader, self.target.policy, ratio=ratio, name=self.target.name), self.metric
        )
        other.picks = self.picks
        return other

    def predictions(self, model: Any, folds: int = 2) -> tuple[Expr, Expr]:
        """A reward model's prediction at the logged action, and its mean under the target, for each step."""
        if isinstance(model, dict):
            one_of("With a model for each reward, the reward", self.metric.name, model)
            model = model[self.metric.name]
        model, fitted, policy = (
            Model(model) if hasattr(model, "fit") else model,
            self.reader.fitted,
            self.target.policy,
        )
        if isinstance(model, Model):
            from joblib import hash as fingerprint

            key: Any = (fingerprint(model), folds, self.target, self.metric)
        else:
            key = (id(model), policy, self.metric)
        if key not in fitted:
            # Holding the model keeps its id from being used again.
            fitted[key] = self._predict(model, folds), model
        self.last_predictions = fitted[key][0]
        return fitted[key][0]  # type: ignore[no-any-return]

    def _predict(self, model: Any, folds: int) -> tuple[Expr, Expr]:
        from ..models import rewards

        policy, owners = self.target.policy, self.reader.fitted
        if isinstance(model, Model):
            return rewards.cross_fitted(self.reader, policy, self.reward, model, folds, self._emphasis(model))
        if owners.setdefault((id(model), "reward"), self.metric) is not self.metric:
            raise InputError(
                "These predictions are of one reward. Give a dictionary with a model for each reward."
            )
        if not isinstance(model, Predictions):
            return rewards.given_matrix(self.log, policy, model)
        if isinstance(model.expected, dict) and self.target.name in model.expected:
            return rewards.given_columns(model.logged, model.expected[self.target.name])
        if isinstance(model.expected, dict) or owners.setdefault((id(model), "policy"), policy) is not policy:
            raise InputError(
                "Each policy has its own expected prediction. Give Predictions a dictionary of them, "
                "by the names of all the policies and the baseline."
            )
        return rewards.given_columns(model.logged, model.expected)

    def _emphasis(self, model: Model) -> Expr | None:
        one_of("weighting", model.weighting, ("plain", "importance", "mrdr"))
        if model.weighting == "plain":
            return None
        weight, propensity = self.step_weight, self.target.propensity
        return (
            weight
            if model.weighting == "importance"
            else weight * (1 - propensity()).maximum(0) / propensity()
        )

    def measure(self, formulas: Sequence[Expr], with_errors: bool = False) -> tuple[Floats, Floats]:
        """The formulas' values and standard errors on this log, each (segments, formulas). Costs a pass."""
        self.reader.is_adaptive = True
        values, errors = self.reader.measure(formulas, with_errors)
        return values, errors

    def largest(self, value: Expr) -> Floats:
        """The greatest value in each segment. Costs a pass."""
        plan = self.reader.plan()
        watch = plan.watch(value)
        return self.reader.summarize(plan).extremes[:, watch, 1]

    def per_segment(self, values: Floats) -> Expr:
        """A constant with one value for each segment."""
        return Expr("segment_constant", (table(np.array(values, np.float64).reshape(-1, 1)),), CONSTANT)

    def stepwise_mean(self, value: Expr, weight: Expr) -> Expr:
        """Σₜ (Σ weightₜ·valueₜ / Σ weightₜ). An ended episode keeps its last weight, with value 0."""
        if not self.is_episodic:
            return self.mean(value, weight)
        steps = self.reader.longest
        if steps <= EXACT_STEPS:
            means = [
                self.mean(self.at(value, step), self.at(weight, step, hold=True)) for step in range(steps)
            ]
            return sum(means[1:], means[0])
        within_limit("Segments × steps", self.reader.segment_count * steps, 2**24, "Ask for fewer segments.")
        self.reader.is_adaptive = True
        plan = self.reader.plan()
        nodes = plan.node(value), plan.node(weight)

        def sums(batch: Any, layout: Any) -> Floats:
            plan.summarize(batch, layout)
            return plan.core.step_sums(plan.arrays(batch, layout), *nodes, steps)

        fits = _core.fit_steps(self.reader.reduce(plan.fields, sums, _merge_steps), steps)
        return self.mean(
            Expr("step_score", (value, weight, table(fits.reshape(self.reader.segment_count, -1))), EPISODE)
        )


def _merge_steps(first: Floats, second: Floats) -> Floats:
    return _core.merge_steps(first, second)
