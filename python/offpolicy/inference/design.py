"""What a call estimates, as plain data that a saved summary can carry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._types import Range
from ..engine.expr import Expr
from ..engine.plan import Plan
from ..errors import InputError
from ..estimators import Estimator, Scores
from ..estimators.scores import EXACT_STEPS, Basis
from ..estimators.target import Target
from ..log import Log
from ..policies import Policy, as_policy
from ..reader import Reader
from .ranges import declared_range

#: The largest weights kept, for their share and their tail index.
KEPT_WEIGHTS = 100
#: An index into the leaves, a number, or ("subtract" | "divide" | "meet", tree, tree).
Tree = Any


@dataclass
class Weighting:
    """Where one set of weights' diagnostics lie in the summary, and what was declared about them."""

    key: dict[str, Any]
    weight_term: int
    return_term: int
    return_watch: int
    tail: int
    #: (step, term) for the effective sample size along episodes.
    steps: list[tuple[int, int]]
    cap: float | None
    is_exact: bool
    is_estimated: bool
    floor: float
    declared_range: Range | None


@dataclass
class Leaf:
    """A value, or a lift over `baseline`, that the betting test bounds.

    It may spend `share` of the error rate.
    """

    weighting: int
    baseline: int | None
    share: float = 1.0


@dataclass
class Cell:
    """One estimate in each segment. Its formula has the cell's own index."""

    key: dict[str, Any]
    weightings: list[int]
    #: How its wide interval follows from the leaves' intervals.
    tree: Tree
    bias: str | None
    uses_weights: bool
    #: Whether it is a policy's value, and so must lie within the range of returns.
    is_value: bool
    tuned: dict[str, list[float]] = field(default_factory=dict)


@dataclass
class Design:
    cells: list[Cell] = field(default_factory=list)
    weightings: list[Weighting] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)
    #: Whether units are clusters or carry sample weights, and the most weight that one can hold.
    is_pooled: bool = False
    largest_unit: float | None = None


@dataclass
class Arm:
    """One estimator's value of one metric under one policy."""

    formula: Expr
    #: Of the metric's reward, or of its numerator and denominator.
    weightings: list[int]
    estimator: Estimator
    tuned: dict[str, list[float]]


class Designer:
    """Builds one pass for all the estimates that a call asks for."""

    def __init__(
        self,
        log: Log,
        policies: Mapping[Any, Any],
        *,
        max_weight: float | None = None,
        by: Any = None,
        rng: Any = None,
        counts: Any = None,
    ) -> None:
        if not isinstance(log, Log):
            raise InputError(
                f"Expected a Log, not {type(log).__name__}: use Log(data, reward=…, propensity=…)."
            )
        if not policies:
            raise InputError("Give at least one policy.")
        log.refresh()
        bound: dict[Any, Policy] = {name: as_policy(log, policy) for name, policy in policies.items()}
        inputs = (policy.ratio(log, lambda: log.checked_inputs[0]) for policy in bound.values())
        self.reader = Reader(log, rng, inputs=inputs, by=by, counts=counts)
        self.targets = {
            name: Target(self.reader, policy, max_weight, name=name) for name, policy in bound.items()
        }
        self.plan: Plan = self.reader.plan()
        # Checks run in this order, and a fault in the log explains faults in what follows from it.
        for values in log.checked_inputs:
            self.plan.node(values)
        self.plan.kept = KEPT_WEIGHTS if self.reader.segments is None else 1
        self.design = Design(
            is_pooled=bool(log.structure.cluster) or log.sample_weight is not None,
            largest_unit=log.max_cluster_size,
        )
        self.bases: list[tuple[Scores, Basis]] = []
        self._scores: dict[Any, Scores] = {}
        self._places: dict[Any, int] = {}

    def scores(self, policy: Any, reward: Any) -> Scores:
        if (policy, reward) not in self._scores:
            self._scores[policy, reward] = Scores(self.targets[policy], reward)
        return self._scores[policy, reward]

    def arm(self, estimator: Estimator, policy: Any, metric: str, key: dict[str, Any]) -> Arm:
        arm = None
        for reward in self.reader.log.metrics[metric]:
            s = self.scores(policy, reward)
            s.picks.clear()
            formula, weighting = estimator.formula(s), self._weighting(s, estimator, key)
            if arm is None:
                arm = Arm(formula, [weighting], estimator, {})
            else:
                arm = Arm(arm.formula / formula, [*arm.weightings, weighting], estimator, arm.tuned)
            if s.picks:
                arm.tuned |= {name: picks.tolist() for name, picks in s.picks.items()}
        assert arm is not None
        return arm

    def _weighting(self, s: Scores, estimator: Estimator, key: dict[str, Any]) -> int:
        basis, plan = estimator.basis(s), self.plan
        if basis in self._places:
            return self._places[basis]
        identity = ("weighting", plan.node(basis.weight), plan.node(basis.returns), basis.is_exact, s.target)
        if identity not in self._places:
            self._places[identity] = len(self.bases)
            self.bases.append((s, basis))
            is_own = basis is s.__dict__.get("basis")
            steps = _steps_to_show(self.reader.longest) if is_own and s.is_episodic else []
            self.design.weightings.append(
                Weighting(
                    key={name: label for name, label in key.items() if name != "estimator" or not is_own},
                    weight_term=plan.term(s.mean(basis.weight)),
                    return_term=plan.term(
                        s.mean(basis.returns, abs(basis.weight) if basis.floor else basis.weight)
                    ),
                    return_watch=plan.watch(basis.returns),
                    tail=plan.tail(basis.weight),
                    steps=[
                        (step, plan.term(s.mean(1.0, s.at(s.step_weight, step, hold=True)))) for step in steps
                    ],
                    cap=s.target.cap if is_own else None,
                    is_exact=basis.is_exact,
                    is_estimated=s.target.is_estimated,
                    floor=basis.floor,
                    declared_range=declared_range(s.log, s.metric),
                )
            )
        return self._places.setdefault(basis, self._places[identity])

    def _leaf(self, weighting: int, baseline: int | None, share: float) -> int:
        leaves = self.design.leaves
        place = self._places.setdefault((weighting, baseline), len(leaves))
        if place == len(leaves):
            leaves.append(Leaf(weighting, baseline, share))
        elif share < leaves[place].share:
            leaves[place].share = share
        return place

    def _tree(self, arm: Arm, share: float) -> Tree:
        if len(arm.weightings) == 1:
            return self._leaf(arm.weightings[0], None, share)
        return ["divide", *(self._leaf(weighting, None, share / 2) for weighting in arm.weightings)]

    def _add(self, key: dict[str, Any], arm: Arm, tree: Tree, is_value: bool) -> None:
        self.plan.formula(arm.formula)
        own = arm.estimator
        self.design.cells.append(
            Cell(key, arm.weightings, tree, own.bias, own.uses_weights, is_value, arm.tuned)
        )

    def add_value(self, key: dict[str, Any], arm: Arm) -> None:
        self._add(key, arm, self._tree(arm, 1.0), len(arm.weightings) == 1)

    def add_lift(self, key: dict[str, Any], arm: Arm, baseline: Arm, relative: bool) -> None:
        share = 0.5 if relative else 1.0
        own, other = arm.weightings[0], baseline.weightings[0]
        if len(arm.weightings) > 1:
            tree: Tree = ["subtract", self._tree(arm, 0.5), self._tree(baseline, 0.5)]
        elif None in (self.design.weightings[own].cap, self.design.weightings[other].cap):
            tree = self._leaf(own, other, share)
        else:
            # Only the values' own tests can use the caps, and only the paired one their correlation.
            apart = ["subtract", self._tree(arm, share / 4), self._tree(baseline, share / 4)]
            tree = ["meet", self._leaf(own, other, share / 2), apart]
        lift = arm.formula - baseline.formula
        if relative:
            # Over the baseline's size, so that better is positive also for negative rewards.
            lift, tree = lift / abs(baseline.formula), ["divide", tree, ["abs", self._tree(baseline, 0.5)]]
        self._add(key, Arm(lift, arm.weightings + baseline.weightings, arm.estimator, arm.tuned), tree, False)


def _steps_to_show(longest: int) -> list[int]:
    if longest <= EXACT_STEPS:
        return list(range(longest))
    return sorted({int(step) - 1 for step in np.geomspace(1, longest, EXACT_STEPS // 2).round()})
