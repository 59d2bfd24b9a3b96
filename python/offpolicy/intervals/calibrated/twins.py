"""Estimates that stand beside an estimator's own, so that its interval allows for its bias."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ...engine.expr import Expr, parts_of
from ...estimators import Scores
from ...estimators.fit import Fit, Predicted, WeightedReturn
from ...estimators.target import Target
from ...policies import Kernel


class Twin(NamedTuple):
    """A self-normalised estimate: SNDR if there are predictions, and SNIPW if not."""

    formula: Expr
    #: For each episode, what it is normalised by.
    weight: Expr
    #: What a reward is multiplied by: for each step, or for each episode.
    lever: Expr


def self_normalised(
    s: Scores, weighted: WeightedReturn, predicted: Predicted | None, per_decision: bool
) -> Twin:
    if weighted.floor:
        # A weighted mean takes no negative weights.
        formula = s.mean(weighted.weight * weighted.returns) / s.mean(weighted.weight)
        return Twin(formula, weighted.weight, weighted.weight)
    if weighted.step_weight is None or not (per_decision or predicted):
        return Twin(s.mean(weighted.returns, weighted.weight), weighted.weight, weighted.weight)
    weight = weighted.weight
    surprise = s.surprise(predicted)
    if s.is_episodic:
        # One normaliser for all steps keeps it to one sum, however long the episodes are.
        weight = s.pooled(weighted.step_weight)
        surprise = s.total(weighted.step_weight * surprise).divide_or_zero(weight)
    formula = s.mean(surprise, weight)
    if predicted is not None:
        formula = s.mean(s.first(predicted.expected)) + formula
    return Twin(formula, weight, weighted.step_weight)


def _is_per_decision(s: Scores, fit: Fit) -> bool:
    return s.is_episodic and fit.weighted_return.weight not in parts_of(fit.formula)


def unbiased_twin(s: Scores, fit: Fit) -> Twin | None:
    """On ratios of probabilities, if the log has them."""
    weighted = fit.weighted_return
    if not weighted.is_ratio:
        if not s.target.has_weights:
            return None
        weighted = s.weighted_return
    return self_normalised(s, weighted, fit.predicted, _is_per_decision(s, fit))


def structural_twin(s: Scores, fit: Fit) -> Twin:
    """On the estimator's own weights."""
    return self_normalised(s, fit.weighted_return, fit.predicted, per_decision=False)


def unsmoothed_twin(s: Scores, fit: Fit, smoothed: Twin) -> Twin | None:
    """(4·V(h/2) − V(h))/3, in which a kernel's bias of order h² cancels (Richardson's extrapolation)."""
    policy = s.target.policy
    if not isinstance(policy, Kernel):
        return None
    finer = Scores(Target(s.reader, replace(policy, bandwidth=policy.bandwidth / 2)), s.metric)
    twin = self_normalised(finer, finer.weighted_return, fit.predicted, _is_per_decision(s, fit))
    return Twin((4 * twin.formula - smoothed.formula) / 3, twin.weight, (4 * twin.lever - smoothed.lever) / 3)
