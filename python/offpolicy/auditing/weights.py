"""Tests on the weights: under right propensities, w − 1 has mean 0 whatever the context."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Floats
from ..engine.expr import STEP, Expr, spread
from ..estimators.target import Target
from ..inference.covariates import Covariate
from ..inference.diagnostics import FEWEST_EFFECTIVE, ROUNDING
from ..inference.error_rate import ErrorRate
from ..intervals.calibrated.reach import Influence
from .alarms import BALANCE, MEAN_WEIGHT, Alarm


class Gaps(NamedTuple):
    """(segments, functions): the mean of (w − 1)·f over the rows, with its interval. The first f is 1."""

    value: Floats
    low: Floats
    high: Floats
    standard_error: Floats
    #: The mean of |f|, which rounding is a share of.
    size: Floats
    #: (segments,).
    units: Floats


def _reach(influence: Influence, extreme: float, rate: ErrorRate) -> Floats:
    """With one more extreme unit. This far in the tail, a skew may lengthen a side, but not shorten it."""
    lengthening = influence._replace(cubes=np.maximum(influence.cubes, 0))
    return lengthening.reach(max(extreme, 0) / influence.units, rate.per_side, share=1)


@np.errstate(all="ignore")
def weight_gaps(target: Target, covariates: list[Covariate], rates: list[ErrorRate]) -> Gaps:
    """One pass. Each interval misses at its function's rate."""
    s = target
    plan = s.reader.plan()
    steps = s.mean(s.total(1.0))
    functions: list[Expr] = [spread(1.0, STEP), *(covariate.values for covariate in covariates)]
    totals = [s.total((target.ratio - 1) * function) for function in functions]
    formulas = [plan.formula(s.mean(total)) for total in totals]
    for formula in formulas:
        plan.skew(formula)
    sizes = [plan.formula(s.mean(s.total(abs(function))), with_error=False) for function in functions]
    steps_formula = plan.formula(steps)
    spans = [plan.extremes(total) for total in totals]
    moments = s.reader.summarize(plan.program())

    estimates = moments.estimates(formulas)
    size = moments.estimates(sizes).value
    per_episode = moments.estimates([steps_formula]).value
    low = np.empty_like(size)
    high = np.empty_like(size)
    for place, rate in enumerate(rates):
        influence = Influence.of(moments.units, estimates.standard_error[:, place], estimates.skew[:, place])
        # Heavy rows are rare, so the whole log knows better than a segment how heavy one can be.
        least, greatest = moments.range(spans[place])
        low[:, place] = estimates.value[:, place] - _reach(influence.mirrored(), -least, rate)
        high[:, place] = estimates.value[:, place] + _reach(influence, greatest, rate)
    return Gaps(
        value=estimates.value / per_episode,
        low=low / per_episode,
        high=high / per_episode,
        standard_error=estimates.standard_error / per_episode,
        size=size / per_episode,
        units=moments.units,
    )


@np.errstate(all="ignore")
def weight_alarms(gaps: Gaps, covariates: list[Covariate]) -> list[Alarm]:
    """At most one for the mean weight and one for the balance, in each segment of enough units."""
    slack = ROUNDING * gaps.size
    is_off = ((gaps.low > slack) | (gaps.high < -slack)) & (gaps.units >= FEWEST_EFFECTIVE)[:, None]
    strength = np.where(is_off, abs(gaps.value) / (gaps.standard_error + slack), 0)
    alarms = []
    for segment in np.flatnonzero(is_off[:, 0]).tolist():
        evidence = f"The mean weight is {1 + gaps.value[segment, 0]:.4g}, and should be 1."
        alarms.append(Alarm(segment, MEAN_WEIGHT, evidence, strength[segment, 0]))
    for segment in np.flatnonzero(is_off[:, 1:].any(1)).tolist():
        worst = int(strength[segment, 1:].argmax())
        evidence = f"The weights do not balance {covariates[worst].name}."
        alarms.append(Alarm(segment, BALANCE, evidence, strength[segment, 1 + worst]))
    return alarms
