"""Assumptions that the log can refute. A result whose check fails is unreliable."""

from __future__ import annotations

import numpy as np

from ..._cached import cached_property
from ..._types import Flags
from ...dynamics import Tabular
from ...engine.expr import Expr
from ...estimators import Scores
from ...estimators.fit import Fit, Predicted
from ...estimators.mean_weight import MOST_ERRORS, ROUNDING, is_near_one
from ...inference.covariates import Covariate, covariates, imbalance
from ...inference.diagnostics import FEWEST_EFFECTIVE
from ...inference.draft import Draft, RewardValue
from ...inference.sample import Sample
from ...models import EstimatedPropensity
from ...policies.weights import Weights
from .recipe import Check, Witness
from .twins import unbiased_twin

LEAKY_MODEL = (
    "The model's predictions at the logged actions, once weighted, do not average to its expected ones. "
    "Either the context holds something that follows from the action, such as the logged item's features, "
    "or the expected predictions or the propensities are wrong."
)


class Checks:
    """Adds the sums of checks to a draft."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._plan = draft.plan

    def of(self, part: RewardValue) -> list[Check]:
        s, fit, _ = part
        if fit.model_error is not None:
            return []
        checks = self._structure(s, fit)
        if fit.predicted is not None and fit.weighted_return.is_ratio and s.target.policy.exact:
            checks.append(self._predictions(s, fit, fit.predicted))
        if s.target.is_estimated and fit.weighted_return.is_ratio:
            checks += self._balance(s)
        return checks

    def at_floor(self, part: RewardValue) -> int | None:
        s = part.scores
        if not (s.target.is_estimated and isinstance(s.log.propensity, EstimatedPropensity)):
            return None
        if isinstance(s.log.propensity.classifier, Tabular):
            return None
        return self._plan.term(s.mean(s.total(s.target.propensity() <= s.log.propensity.floor)))

    def _check(self, gap: Expr, size: Expr, failure: str) -> Check:
        return Check(self._plan.formula(gap), self._plan.formula(size, with_error=False), failure)

    def _structure(self, s: Scores, fit: Fit) -> list[Check]:
        """An estimator that assumes a structure must agree with one that does not."""
        if fit.assumes is None or (twin := unbiased_twin(s, fit)) is None:
            return []
        if isinstance(s.target.policy, Weights) and not s.target.policy.exact:
            return []
        failure = (
            f"It is far from the estimate that needs no structure, which speaks against assuming "
            f"{fit.assumes}."
        )
        check = self._check(fit.formula - twin.formula, twin.formula, failure)
        witness = Witness(
            mean_weight=self._plan.term(s.mean(s.weight)),
            weighted_return=self._plan.term(s.mean(s.returns, s.weight)),
            plain_return=self._plan.term(s.mean(s.returns)),
            squared_return=self._plan.term(s.mean(s.returns * s.returns)),
        )
        return [check._replace(witness=witness)]

    def _predictions(self, s: Scores, fit: Fit, predicted: Predicted) -> Check:
        """w·q − E_π q has mean 0 for any model, right or wrong, that sees only the context and the action."""
        expected = s.mean(s.total(predicted.expected))
        if not s.is_episodic:
            gap = s.mean(predicted.logged, fit.weighted_return.weight) - expected
        else:
            gap = s.mean(s.total(s.ratio * predicted.logged - predicted.expected))
        return self._check(gap, expected, LEAKY_MODEL)

    @cached_property
    def _covariates(self) -> list[Covariate]:
        return covariates(self._draft.reader)

    def _balance(self, s: Scores) -> list[Check]:
        return [
            self._check(
                imbalance(s, s.ratio, covariate),
                s.mean(s.total(abs(covariate.values))),
                f"The estimated propensities do not balance {covariate.name}, so their model is wrong.",
            )
            for covariate in self._covariates
        ]


@np.errstate(invalid="ignore", divide="ignore")
def fails(sample: Sample, check: Check) -> Flags:
    """By segment."""
    moments = sample.moments
    estimates = moments.estimates([check.gap, check.size])
    gap, size = estimates.value.T
    is_refuted: Flags = abs(gap) > MOST_ERRORS * estimates.standard_error[:, 0] + ROUNDING * abs(size)
    if check.witness is None:
        return is_refuted
    mean_weight, weighted, plain, square = check.witness
    can_tell = is_near_one(moments.mean([mean_weight]), moments.standard_error([mean_weight]))
    can_tell &= moments.effective_units([weighted]) >= FEWEST_EFFECTIVE
    # Heavy weights that meet no rare reward show too small an error. The whole log's spread does not.
    variance = moments.mean([square]) - moments.mean([plain]) ** 2
    dilution = 1 / np.maximum(moments.effective_units([weighted]), 1) - 1 / moments.effective_units([plain])
    added_error = np.sqrt(np.maximum(variance * dilution, 0))
    can_tell &= abs(gap)[:, None] > MOST_ERRORS * added_error
    return is_refuted & can_tell.ravel()
