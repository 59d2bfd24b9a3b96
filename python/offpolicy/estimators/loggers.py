"""Logs that several policies wrote (Agarwal et al. 2017). Plain IPW and DR pool them naively."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..engine.expr import SMALLEST, Expr, Input, column, field_column
from ..errors import InputError, within_limit
from ..log import ALMOST_ONE
from ..sources import Field
from ..sources.ids import Index
from .base import Estimator, Fitting
from .fit import Fit
from .scores import Scores


def _indicators(s: Scores, loggers: Index) -> list[Expr]:
    """For each logger, 1 for its episodes and 0 for the rest."""
    field = s.log.needs("logger", "An estimator for several loggers")
    within_limit("The number of loggers", len(loggers), 100, "Is logger= the right column?")
    logger = Input(lambda batch: loggers.find(batch.keys(field, per_episode=True)), [field])
    places = s.first(
        column(logger, [field]).checked(0, np.inf, field, "must be a logger whose propensities are given")
    )
    return [abs(places - place) <= 0 for place in range(len(loggers))]


def _probabilities(spec: Any, least: float) -> Expr:
    field = Field(spec, "propensities")
    return field_column(field).checked(least, ALMOST_ONE, field, "must be a probability")


@dataclass(frozen=True, eq=False)
class Balanced(Fitting):
    """Runs `estimator` with the loggers' mixture as the propensity, which never has more variance.

    `propensities` maps each logger's id to its probability of the logged action in every row; or it is one
    column that holds their mean, weighted by the loggers' shares of the log.
    """

    estimator: Estimator
    propensities: Any

    def fit_to(self, s: Scores) -> Fit:
        fit = self.estimator.fit_to(s.with_ratio(self._ratio(s)))
        mixed = fit.weighted_return
        # A mixture's weights are as true as its loggers', but no declared cap holds for them.
        is_exact = mixed.is_ratio and s.target.is_exact
        return fit._replace(weighted_return=mixed._replace(is_exact=is_exact, is_policys_own=False))

    def _ratio(self, s: Scores) -> Expr:
        target = s.target.policy.probability(s.log)
        if not isinstance(self.propensities, Mapping):
            return target / _probabilities(self.propensities, SMALLEST)
        shares = s.measure(
            [s.mean(is_theirs) for is_theirs in _indicators(s, Index(list(self.propensities)))]
        )[0]
        # A mixture of loggers is a mixture over whole episodes, so each step divides by a ratio of prefixes.
        prefixes = [
            s.running_product(_probabilities(spec, 0) / s.target.propensity())
            for spec in self.propensities.values()
        ]
        mixture = sum(
            (prefix * s.per_segment(share) for prefix, share in zip(prefixes, shares.T, strict=True)), 0.0
        )
        assert isinstance(mixture, Expr)
        mixture = mixture.checked(SMALLEST, np.inf, "The loggers' mixture", "must be above 0")
        return s.ratio * s.previous(mixture, 1.0) / mixture


@dataclass(frozen=True)
class VarianceWeighted(Fitting):
    """Averages each logger's own IPW or DR estimate, weighted by the inverse of its variance."""

    estimator: Estimator

    def fit_to(self, s: Scores) -> Fit:
        pooled = self.estimator.fit_to(s)
        if pooled.formula.op != "mean" or len(pooled.formula.args) > 1:
            raise InputError("VarianceWeighted needs an estimator that is a plain mean, such as IPW or DR.")
        (score,) = pooled.formula.args
        loggers = _indicators(s, s.reader.distinct(s.log.needs("logger", "VarianceWeighted")))
        # Each logger's share stays a mean of its own, so that the variance is that of a stratified sample.
        parts = [
            s.mean(score * is_theirs * s.per_segment(weight)).divide_or_zero(s.mean(is_theirs))
            for is_theirs, weight in zip(loggers, _precision_weights(s, score, loggers).T, strict=True)
        ]
        bias = pooled.bias or "weights that are estimated from the same rewards"
        return pooled._replace(formula=sum(parts[1:], parts[0]), bias=bias, is_self_normalised=False)


def _precision_weights(s: Scores, score: Expr, loggers: list[Expr]) -> Floats:
    """(segments, loggers)."""
    estimates = [s.mean(score, is_theirs) for is_theirs in loggers]
    values, errors = s.measure([*estimates, *map(s.mean, loggers)], with_errors=True)
    variances = errors[:, : len(loggers)] ** 2
    shares = values[:, len(loggers) :]
    # A logger with no spread would take all the weight on no evidence: then pool by size.
    is_measured = np.all((variances > 0) | (shares == 0), axis=1, keepdims=True)
    precisions = np.divide(1, variances, out=shares.copy(), where=is_measured & (shares > 0))
    return np.asarray(precisions / precisions.sum(1, keepdims=True))
