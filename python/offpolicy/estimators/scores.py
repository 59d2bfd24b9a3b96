"""What an estimator is written in: one policy's view of one reward."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Column, Floats
from ..engine.expr import (
    CONSTANT,
    EPISODE,
    LOG,
    STEP,
    Expr,
    Operand,
    constant,
    field_column,
    finite,
    spread,
    table,
)
from ..engine.reader import Reader
from ..errors import InputError, number_in, one_of, within_limit
from ..log import ALMOST_ONE, Reward
from ..models import EstimatedPropensity, Model, Predictions
from ..policies import Policy
from ..policies.weights import LOGGER, Weights
from ..sources import Field

#: Up to this many steps, each step's normaliser is a mean of its own, exact under merging and resampling.
EXACT_STEPS = 32
_LAST = float(2**53)


class Steps:
    """Operations along episodes. On bandit rows, each is trivial and costs nothing."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.log = reader, reader.log
        self.is_episodic = reader.log.structure.is_episodic

    def _along(self, op: str, value: Operand, level: int, data: float = 0.0) -> Expr:
        value = spread(value, STEP)
        return Expr(op, (value,), level, data) if self.is_episodic else value

    def total(self, value: Operand) -> Expr:
        """Each episode's sum over its steps."""
        return self._along("total", value, EPISODE)

    def first(self, value: Operand) -> Expr:
        return self.at(value, 0)

    def last(self, value: Operand) -> Expr:
        return self._along("held_at", value, EPISODE, _LAST)

    def at(self, value: Operand, step: int, hold: bool = False) -> Expr:
        """Each episode's value at `step`. One that has ended gives 0, or its last value if `hold`."""
        return self._along("held_at" if hold else "at", value, EPISODE, float(step))

    def running_product(self, value: Operand) -> Expr:
        return self._along("running_product", value, STEP)

    def previous(self, value: Expr, first: float) -> Operand:
        """The value one step earlier, or `first` at the start."""
        return self._along("previous", value, STEP, first) if self.is_episodic else first

    def following(self, value: Expr) -> Operand:
        """The value one step later, or 0 at the end."""
        return self._along("next", value, STEP) if self.is_episodic else 0.0

    @cached_property
    def discount(self) -> Operand:
        """γᵗ at step t."""
        return 1.0 if self.log.discount == 1 else self.previous(self.running_product(self.log.discount), 1.0)

    def discounted(self, value: Expr) -> Expr:
        """Each episode's discounted sum."""
        return self.total(value * self.discount)

    def mean(self, value: Operand, weight: Operand | None = None) -> Expr:
        """The mean over episodes; with `weight`, Σ weight·value / Σ weight. Weights must not be negative."""
        level = EPISODE if self.is_episodic else STEP
        args = (spread(value, level),) if weight is None else (spread(value, level), spread(weight, level))
        return Expr("mean", args, LOG)

    #: The number of independent units.
    units = Expr("units", (), LOG)

    def column(self, spec: Column, role: str = "the estimator's input") -> Expr:
        """Any column of the log, or array, as a value for each step."""
        field = Field(spec, role)
        return finite(field_column(field), field)


class Target(Steps):
    """A policy's weights on a log, and what is known about them in advance."""

    def __init__(
        self,
        reader: Reader,
        policy: Policy,
        max_weight: float | None = None,
        ratio: Expr | None = None,
        name: Any = None,
    ) -> None:
        super().__init__(reader)
        self.policy, self._ratio, self.name = policy, ratio, name
        self.max_weight = None if max_weight is None else number_in("max_weight", max_weight, 1, math.inf)
        self.is_estimated = isinstance(self.log.propensity, EstimatedPropensity) and not isinstance(
            policy, Weights
        )
        self.is_exact = ratio is None and policy.exact and not self.is_estimated

    def propensity(self) -> Expr:
        given, fitted = self.log.propensity, self.reader.fitted
        if given is None:
            raise InputError(
                "The log has no propensities. Pass propensity= to Log, or EstimatedPropensity(classifier)."
            )
        if isinstance(given, Expr | float):
            return constant(given)
        if "propensity" not in fitted and isinstance(given, EstimatedPropensity):
            from ..models.weights import estimated_propensity

            fitted["propensity"] = estimated_propensity(self.reader, given)
        elif "propensity" not in fitted and isinstance(given, Policy):
            least = self.log.min_propensity
            problem = f"must be at least {least:g}" if least else "must be above 0"
            fitted["propensity"] = given.probability(self.log).checked(
                (least or 1e-300) / ALMOST_ONE, math.inf, "The logging policy's probability", problem
            )
        return fitted["propensity"]  # type: ignore[no-any-return]

    @cached_property
    def ratio(self) -> Expr:
        """Each step's own ratio of target to logging probability."""
        return self.policy.ratio(self.log, self.propensity) if self._ratio is None else self._ratio

    @cached_property
    def step_weight(self) -> Expr:
        """The product of the ratios up to each step."""
        return self.running_product(self.ratio)

    @cached_property
    def weight(self) -> Expr:
        """Each episode's importance weight."""
        weight = self.last(self.step_weight)
        if self.max_weight is None or self.max_weight == math.inf:
            return weight
        return weight.checked(
            0, self.max_weight * ALMOST_ONE, "The weight", f"must be at most max_weight={self.max_weight:g}"
        )

    @cached_property
    def cap(self) -> float | None:
        """A cap on `weight` that was declared or follows from what was. Never one that was observed."""
        log, caps = self.log, [1.0 if self.policy is LOGGER else self.max_weight or math.inf]
        least = log.min_propensity or (
            log.propensity.probability_range[0] if isinstance(log.propensity, Policy) else None
        )
        steps = log.structure.horizon if log.structure.episode else log.structure.steps or 1
        if least and steps and self.is_exact and not log.is_continuous:
            step_cap = max(self.policy.probability_range[1] / least, 1.0)
            caps.append(step_cap**steps if steps * math.log(step_cap) < 700 else math.inf)
        return min(caps) if min(caps) < math.inf else None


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
        values, errors, _ = self.reader.measure(formulas, with_errors)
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
