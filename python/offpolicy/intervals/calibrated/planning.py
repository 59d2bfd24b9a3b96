"""Adding the calibrated interval's sums to the first pass."""

from __future__ import annotations

from typing import NamedTuple

from ...engine.expr import STEP, Expr
from ...engine.shape import Formula
from ...estimators import Scores
from ...inference.draft import Draft, Makeup, RewardValue
from ...inference.ranges import UNBOUNDED
from .checks import Checks
from .recipe import Calibration, Component, Form, Scatter
from .twins import Twin, structural_twin, unbiased_twin, unsmoothed_twin

#: A skew needs every triple of a formula's terms: 20 for this many.
MOST_SKEWED_TERMS = 4


class _Versions(NamedTuple):
    """Estimates of one part."""

    fitted: Expr
    #: The same, if it is self-normalised already.
    normalised: Expr
    unsmoothed: Expr
    twin: Twin


def calibrations(draft: Draft) -> list[Calibration]:
    """One for each of the draft's quantities."""
    draft.watch_assumptions()
    checks = Checks(draft)
    return [_calibration(draft, makeup, checks) for makeup in draft.makeups]


def _versions(part: RewardValue) -> _Versions | None:
    s, fit, _ = part
    is_structural = fit.assumes is not None and fit.model_error is None
    twin = structural_twin(s, fit) if is_structural else unbiased_twin(s, fit)
    if twin is None:
        return None
    normalised = fit.formula if fit.is_self_normalised else twin.formula
    if (unsmoothed := unsmoothed_twin(s, fit, twin)) is not None:
        return _Versions(fit.formula, normalised, unsmoothed.formula, unsmoothed)
    return _Versions(fit.formula, normalised, normalised, twin)


def _calibration(draft: Draft, makeup: Makeup, checks: Checks) -> Calibration:
    combination, parts = makeup
    errors = [part.fit.model_error for part in parts]
    calibration = Calibration(
        combination=combination,
        parts=[_part(draft, part) for part in parts],
        forms=[],
        skew_from=None,
        lever=None,
        checks=list(dict.fromkeys(check for part in parts for check in checks.of(part))),
        assumes=parts[0].fit.assumes,
        at_floor=checks.at_floor(parts[0]),
        model_errors=errors if any(errors) else None,
    )
    versions = [each for each in map(_versions, parts) if each is not None]
    if len(versions) < len(parts):
        return calibration

    plan = draft.plan
    estimates = [[each.normalised for each in versions], [each.unsmoothed for each in versions]]
    if calibration.model_errors is None:
        estimates.insert(0, [each.fitted for each in versions])
    distinct = dict.fromkeys(map(tuple, estimates))
    formulas = list(dict.fromkeys(plan.formula(combination.of(estimate)) for estimate in distinct))
    # A ratio's two parts have the same weights.
    twins = [each.twin for each in versions[:: 2 if combination.is_ratio else 1]]
    lever = plan.lever(_lever(parts[0].scores, twins))
    has_clusters = bool(draft.reader.log.structure.cluster)
    forms = [Form(formula, plan.heaviest(lever, formula) if has_clusters else None) for formula in formulas]

    skew_from = None
    if not all(map(_is_short, formulas)):
        weighted = [part.fit.weighted_return for part in parts]
        plain = [
            part.scores.mean(each.returns, abs(each.weight))
            for part, each in zip(parts, weighted, strict=True)
        ]
        skew_from = plan.formula(combination.of([each.twin.formula for each in versions]))
        skew_from = skew_from if _is_short(skew_from) else plan.formula(combination.of(plain))
        plan.skew(skew_from)
    for formula in filter(_is_short, formulas):
        plan.skew(formula)
    return calibration._replace(forms=forms, skew_from=skew_from, lever=lever)


def _is_short(formula: Formula) -> bool:
    return len(formula.terms) <= MOST_SKEWED_TERMS


def _lever(s: Scores, twins: list[Twin]) -> Expr:
    """For each episode: w, or w − w₀ in a lift. Of weights for each step, the heaviest."""
    levers = [twin.lever for twin in twins]
    if len({lever.level for lever in levers}) > 1:
        levers = [s.heaviest(lever) if lever.level == STEP else lever for lever in levers]
    lever = levers[0] - levers[1] if len(levers) > 1 else levers[0]
    return s.heaviest(lever) if lever.level == STEP else lever


def _part(draft: Draft, part: RewardValue) -> Component:
    s, fit, weighting = part
    plan = draft.plan
    weighted = fit.weighted_return
    residuals = None
    if fit.predicted is not None and fit.model_error is None:
        residual = s.total(s.surprise(fit.predicted))
        residuals = Scatter(plan.outliers(residual), plan.term(s.mean(residual, weighted.weight)))
    mean_weight = plan.formula(s.mean(weighted.weight))
    plan.skew(mean_weight)
    return Component(
        mean_weight=mean_weight,
        value=plan.formula(fit.formula),
        weighting=weighting,
        returns=Scatter(plan.outliers(weighted.returns), draft.weightings[weighting].mean_return),
        residuals=residuals,
        episode_range=(s.metric.return_range or UNBOUNDED) if s.is_episodic else None,
    )
