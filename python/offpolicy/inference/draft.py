"""Turning policies and estimators into a request, and into the one pass that answers it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..engine.expr import Expr
from ..errors import InputError
from ..estimators import Estimator, Scores
from ..estimators.base import fitted
from ..estimators.blending import needed_sums
from ..estimators.fit import Fit, WeightedReturn
from ..estimators.scores import EXACT_STEPS
from ..estimators.target import Target
from ..log import Log, Reward
from ..policies import as_policy
from ..reader import Reader
from ..results.estimate import Stakes
from .arithmetic import Bound, Difference, Overlap, Quotient, Relative, RelativeDifference, Tested
from .combination import Combination
from .metrics import Grouping, Metric, metrics_of
from .ranges import declared_range, off_zero_and_one
from .request import BlendSums, LiftSums, Quantity, Request, Weighting

#: The largest weights kept, for their share and their tail index.
KEPT_WEIGHTS = 100


class Reweighted(NamedTuple):
    """The expressions behind a `Weighting`, for later passes."""

    scores: Scores
    weighted_return: WeightedReturn


class RewardValue(NamedTuple):
    """One estimator's value of one reward under one policy."""

    scores: Scores
    fit: Fit
    weighting: int


class MetricValue(NamedTuple):
    """The value of a metric's reward, or of its numerator and denominator."""

    rewards: list[RewardValue]

    @property
    def is_ratio(self) -> bool:
        return len(self.rewards) > 1

    @property
    def weightings(self) -> list[int]:
        return [reward.weighting for reward in self.rewards]

    @property
    def formula(self) -> Expr:
        combination = Combination(self.is_ratio, is_lift=False, is_relative=False)
        return combination.of([reward.fit.formula for reward in self.rewards])  # type: ignore[no-any-return]

    @property
    def bound(self) -> Bound:
        if not self.is_ratio:
            return Tested(self.rewards[0].weighting)
        return Quotient(*map(Tested, self.weightings))


class Makeup(NamedTuple):
    """The expressions behind a `Quantity`, for interval methods that keep sums of their own."""

    combination: Combination
    parts: list[RewardValue]


class Draft:
    """A request while quantities are added to it. `sample.read_sample` finishes it."""

    def __init__(
        self,
        log: Log,
        policies: Mapping[Any, Any],
        *,
        max_weight: float | None = None,
        by: Any = None,
        metrics: Sequence[str] | None = None,
        rng: Any = None,
    ) -> None:
        if not isinstance(log, Log):
            raise InputError(
                f"Expected a Log, not {type(log).__name__}: use Log(data, reward=…, propensity=…)."
            )
        if not policies:
            raise InputError("Give at least one policy.")
        log.refresh()
        bound_policies = {name: as_policy(log, policy) for name, policy in policies.items()}
        # For skipping bad rows, only what a policy reads matters, so any column stands in for the propensity.
        inputs = (policy.ratio(log, lambda: log.checked_inputs[0]) for policy in bound_policies.values())
        grouping = Grouping.of(log, by)
        self.reader = Reader(log, rng, inputs=inputs, by=grouping.segment_fields)
        self.metrics = metrics_of(self.reader, grouping.step_field, metrics)
        self.targets = {
            name: Target(self.reader, policy, max_weight, name=name)
            for name, policy in bound_policies.items()
        }
        self.plan = self.reader.plan(tail_length=KEPT_WEIGHTS if self.reader.segments is None else 1)
        # Checks run in this order, and a fault in the log explains faults in what follows from it.
        for values in log.checked_inputs:
            self.plan.node(values)
        self.quantities: list[Quantity] = []
        self.weightings: list[Weighting] = []
        self.reweighted: list[Reweighted] = []
        self.makeups: list[Makeup] = []
        self.needs_whole_log = False
        #: By reward, the extremes that are 0 if it holds only zeros and ones. `watch_assumptions` adds them.
        self.zero_one_extremes: dict[Reward, int] = {}
        self.looks_for_unlogged_actions = False
        #: Whether the sums may be added to those of other logs.
        self.is_part = False
        self._scores: dict[tuple[Any, Reward], Scores] = {}
        self._weighting_places: dict[Any, int] = {}

    def scores(self, policy: Any, reward: Reward) -> Scores:
        if (policy, reward) not in self._scores:
            self._scores[policy, reward] = Scores(self.targets[policy], reward)
        return self._scores[policy, reward]

    def value(self, estimator: Estimator, policy: Any, metric: Metric, key: dict[str, Any]) -> MetricValue:
        """Fits the estimator for the policy of this name."""
        values = []
        for reward in metric.rewards:
            s = self.scores(policy, reward)
            fit = fitted(estimator, s, can_blend=True)
            self.needs_whole_log |= fit.needs_whole_log or fit.model_error is not None
            values.append(RewardValue(s, fit, self._weighting(s, fit.weighted_return, key)))
        return MetricValue(values)

    def add_value(self, key: dict[str, Any], value: MetricValue) -> None:
        combination = Combination(value.is_ratio, is_lift=False, is_relative=False)
        self._add(key, Makeup(combination, value.rewards), value.rewards, value.bound)

    def add_lift(
        self, key: dict[str, Any], value: MetricValue, baseline: MetricValue, stakes: Stakes
    ) -> None:
        combination = Combination(value.is_ratio, is_lift=True, is_relative=stakes.is_relative)
        makeup = Makeup(combination, value.rewards + baseline.rewards)
        # A verdict needs this, whatever its interval.
        self.looks_for_unlogged_actions = True
        s = value.rewards[0].scores
        sums = LiftSums(
            stakes,
            baseline=self.plan.formula(baseline.formula),
            events=self.plan.term(s.mean(s.total(1 - (abs(s.reward) <= 0)) / s.log.stands_for)),
        )
        self._add(key, makeup, value.rewards, self._lift_bound(value, baseline, stakes.is_relative), sums)

    def watch_assumptions(self) -> None:
        """Has the first pass also learn the range of returns, and which actions the log lacks."""
        self.looks_for_unlogged_actions = True
        for reward in chain.from_iterable(metric.rewards for metric in self.metrics):
            if reward.step_range is None and reward.return_range is None:
                self.zero_one_extremes[reward] = self.plan.extremes(off_zero_and_one(reward))

    def request(self) -> Request:
        log = self.reader.log
        is_pooled = bool(log.structure.cluster) or log.sample_weight is not None
        is_trend = self.reader.segments is not None and self.reader.segments.are_periods
        compares = any(quantity.lift is not None for quantity in self.quantities)
        return Request(self.quantities, self.weightings, compares, is_pooled, log.max_cluster_size, is_trend)

    def _lift_bound(self, value: MetricValue, baseline: MetricValue, relative: bool) -> Bound:
        if value.is_ratio:
            return (RelativeDifference if relative else Difference)(value.bound, baseline.bound)
        sides = value.weightings + baseline.weightings
        lift: Bound = Tested(*sides)
        if all(self.weightings[side].cap is not None for side in sides):
            # Only the values' own tests can use the caps, and only the paired one their correlation.
            lift = Overlap(lift, Difference(value.bound, baseline.bound))
        return Relative(lift, baseline.bound) if relative else lift

    def _add(
        self,
        key: dict[str, Any],
        makeup: Makeup,
        targets: list[RewardValue],
        bound: Bound,
        lift: LiftSums | None = None,
    ) -> None:
        combination, parts = makeup
        fit = targets[0].fit
        self.makeups.append(makeup)
        self.quantities.append(
            Quantity(
                key=key,
                formula=self.plan.formula(combination.of([part.fit.formula for part in parts])),
                weightings=[part.weighting for part in parts],
                bound=bound,
                bias=fit.bias,
                is_value=len(parts) == 1,
                tuned={name: picks.tolist() for part in targets for name, picks in part.fit.choices.items()},
                doubts=tuple(doubt for part in parts for doubt in part.fit.doubts),
                rests_on_weights=fit.model_error is None,
                lift=lift,
                blend=self._blend(makeup),
            )
        )

    def _blend(self, makeup: Makeup) -> BlendSums | None:
        """Each member's own version of the quantity. The logged mean is the same for all."""
        combination, parts = makeup
        if (members := parts[0].fit.members) is None:
            return None
        by_part = [
            [fit.formula] * len(members.names) if fit.members is None else fit.members.formulas
            for _, fit, _ in parts
        ]
        formulas = [combination.of(member) for member in zip(*by_part, strict=True)]
        sums = list(map(self.plan.formula, needed_sums(formulas, members.unbiased)))
        return BlendSums(members.names, members.unbiased, sums)

    def _weighting(self, s: Scores, weighted: WeightedReturn, key: dict[str, Any]) -> int:
        """Estimators with the same weights and returns share their diagnostics."""
        identity = (
            self.plan.node(weighted.weight),
            self.plan.node(weighted.returns),
            weighted.is_exact,
            s.target,
        )
        if identity not in self._weighting_places:
            self._weighting_places[identity] = len(self.weightings)
            self.weightings.append(self._new_weighting(s, weighted, key))
            self.reweighted.append(Reweighted(s, weighted))
        return self._weighting_places[identity]

    def _new_weighting(self, s: Scores, weighted: WeightedReturn, key: dict[str, Any]) -> Weighting:
        plan = self.plan
        steps = []
        if weighted.is_policys_own:
            key = {name: label for name, label in key.items() if name != "estimator"}
            steps = _steps_to_show(self.reader.longest) if s.is_episodic else []
        size = abs(weighted.weight) if weighted.floor else weighted.weight
        return Weighting(
            key=key,
            mean_weight=plan.term(s.mean(weighted.weight)),
            mean_return=plan.term(s.mean(weighted.returns, size)),
            return_extremes=plan.extremes(weighted.returns),
            weight_tail=plan.tail(weighted.weight),
            step_terms={step: plan.term(s.mean(1.0, s.at(s.step_weight, step, hold=True))) for step in steps},
            cap=s.target.cap if weighted.is_policys_own else None,
            is_exact=weighted.is_exact,
            is_estimated=s.target.is_estimated,
            floor=weighted.floor,
            declared_range=declared_range(s.log, s.metric),
        )


def _steps_to_show(longest: int) -> list[int]:
    if longest <= EXACT_STEPS:
        return list(range(longest))
    return sorted({int(step) - 1 for step in np.geomspace(1, longest, EXACT_STEPS // 2).round()})
