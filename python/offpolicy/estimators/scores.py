"""What an estimator is written in: one policy's view of one reward."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._cached import cached_property
from .._types import Floats
from ..engine.expr import EPISODE, Expr, table
from ..engine.layout import Layout
from ..errors import within_limit
from ..log import Reward
from ..sources import Batch
from .fit import Predicted, WeightedReturn
from .predictions import predict, predicted_in
from .steps import Steps
from .target import Target

#: Up to this many steps, each step's normaliser is a mean of its own, exact under merging and resampling.
EXACT_STEPS = 32


class Scores(Steps):
    """The inputs of an estimator's formula, as expressions.

    Attributes:
        reward, ratio, step_weight: For each step.
        returns, weight: For each episode. On bandit rows, episodes and steps are the same.
    """

    def __init__(self, target: Target, reward: Reward) -> None:
        super().__init__(target.reader)
        self.target = target
        self.metric = reward
        self.reward = reward.values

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
        returns = self.discounted(self.reward)
        declared = self.metric.return_range
        if declared is None:
            return returns
        slack = 1e-12 * max(abs(end) for end in (*declared, 0) if math.isfinite(end))
        return returns.checked(
            declared[0] - slack, declared[1] + slack, "The return", f"must be within return_range {declared}"
        )

    @cached_property
    def weighted_return(self) -> WeightedReturn:
        return WeightedReturn(
            self.weight,
            self.returns,
            self.target.is_exact,
            is_policys_own=True,
            is_ratio=True,
            step_weight=self.step_weight,
        )

    def with_ratio(self, ratio: Expr) -> Scores:
        """The same, under other step-wise ratios."""
        return Scores(
            Target(self.reader, self.target.policy, ratio=ratio, name=self.target.name), self.metric
        )

    def predictions(self, model: Any, folds: int = 2) -> Predicted:
        """A reward model's prediction at the logged action, and its mean under the target, for each step."""
        return predict(self.target, self.metric, model, folds)

    def surprise(self, predicted: Predicted | None) -> Expr:
        """γᵗ(rₜ − qₜ + γvₜ₊₁): what each step earned beyond the model's prediction, if there is a model."""
        if predicted is None:
            return self.reward * self.discount
        return (self.reward - predicted.logged) * self.discount + self.following(
            predicted.expected * self.discount
        )

    def pooled_estimate(self, step_weight: Expr, predicted: Predicted | None = None) -> Expr:
        """SNIPW, or SNDR if there are predictions, with one normaliser for all steps.

        That keeps it to one sum, however long the episodes are.
        """
        weight = self.pooled(step_weight)
        surprise = self.surprise(predicted)
        if self.is_episodic:
            surprise = self.total(step_weight * surprise).divide_or_zero(weight)
        corrected = self.mean(surprise, weight)
        return corrected if predicted is None else self.mean(self.first(predicted.expected)) + corrected

    def predicted_in(self, formula: Expr) -> Predicted | None:
        return predicted_in(self.reader, formula)

    def measure(self, formulas: Sequence[Expr], with_errors: bool = False) -> tuple[Floats, Floats]:
        """The formulas' values and standard errors on this log, each (segments, formulas). Costs a pass."""
        self.reader.measurements += 1
        estimates = self.reader.measure(formulas, with_errors)
        return estimates.value, estimates.standard_error

    def largest(self, value: Expr) -> Floats:
        """The greatest value in each segment. Costs a pass."""
        self.reader.measurements += 1
        plan = self.reader.plan()
        extremes = plan.extremes(value)
        return self.reader.summarize(plan.program()).greatest([extremes]).ravel()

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
        self.reader.measurements += 1
        plan = self.reader.plan()
        value_node = plan.node(value)
        weight_node = plan.node(weight)
        program = plan.program()

        def step_sums(batch: Batch, layout: Layout) -> _core.StepSums:
            program.summarize(batch, layout)
            return program.core.step_sums(program.inputs(batch, layout), value_node, weight_node, steps)

        sums = self.reader.total(program.fields, step_sums)
        return self.mean(Expr("step_score", (value, weight, table(sums.score_table())), EPISODE))
