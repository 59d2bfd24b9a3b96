"""Picking a threshold from the data."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._types import Floats
from ..engine.expr import Expr, Operand
from ..errors import InputError, number_in, one_of
from .fit import Fit
from .scores import Scores

THRESHOLDS = (1, 5, 10, 50, 100, 500, 1000, 5000, 10_000, math.inf)
CHANGED_WEIGHTS = "changing the weights"


@dataclass(frozen=True)
class Tuned:
    """Stands for a threshold, and picks it from `values` on the data (on each segment, in each IEOE seed).

    Args:
        values: The candidates.
        method: `"slope"` takes the narrowest interval that agrees with all wider ones (Su et al. 2020,
            with the rule of Tucker and Lee 2021). `"mse"` minimises variance plus squared estimated bias.
        delta: The error rate of SLOPE's intervals, or of the bias bound.
        bias_bound: Makes `"mse"` use a high-probability bound on the bias, as OBP does by default.
    """

    values: Sequence[float] = THRESHOLDS
    method: str = "slope"
    delta: float = 0.1
    bias_bound: bool = False

    def pick(self, s: Scores, formula: Callable[[Operand], Expr], neutral: float) -> Floats:
        one_of("method", self.method, ("slope", "mse"))
        number_in("delta", self.delta, 0, 1, "()")
        if not len(self.values):
            raise InputError("Tuned needs at least one value.")
        references = [formula(neutral), s.units, s.mean(s.weight * s.weight)]
        measured, measured_errors = s.measure([*map(formula, self.values), *references], with_errors=True)
        count = len(self.values)
        values = measured[:, :count]
        errors = np.nan_to_num(measured_errors[:, :count])
        unbiased, units, mean_square = np.hsplit(measured[:, count:], len(references))
        if self.method == "slope":
            best = self._slope(values, errors, units)
        else:
            bias = abs(values - unbiased)
            if self.bias_bound:
                # Bernstein's inequality.
                surprise = math.log(2 / self.delta)
                heaviest = s.largest(s.weight)[:, None]
                bias += np.sqrt(2 * mean_square * surprise / units) + 2 * heaviest * surprise / (3 * units)
            best = np.argmin(errors**2 * (units - 1) / units + bias**2, axis=1)
        return np.asarray(np.take(self.values, best), np.float64)

    def _slope(self, values: Floats, errors: Floats, units: Floats) -> Any:
        from scipy.special import stdtrit

        widths = errors * stdtrit(np.maximum(units - 1, 1), 1 - self.delta)
        order = np.argsort(-widths, axis=1, kind="stable")
        values = np.take_along_axis(values, order, 1)
        widths = np.take_along_axis(widths, order, 1)
        gaps = abs(values[:, :, None] - values[:, None, :])
        clashes = np.tril(gaps > widths[:, :, None] + (math.sqrt(6) - 1) * widths[:, None, :], -1).any(2)
        return order[np.arange(len(order)), np.logical_and.accumulate(~clashes, 1).sum(1) - 1]


Threshold: TypeAlias = float | Tuned


def with_threshold(
    s: Scores, name: str, given: Threshold, formula: Callable[[Operand], Expr], neutral: float = math.inf
) -> Fit:
    """The formula at a given or tuned threshold. At `neutral` (∞ or 0) it leaves the weights as they are."""
    most, ends = (math.inf, "(]") if neutral else (1, "[]")
    if not isinstance(given, Tuned):
        bias = None if given == neutral else CHANGED_WEIGHTS
        return Fit(formula(number_in(name, given, 0, most, ends)), s.weighted_return, bias)
    for value in given.values:
        number_in(name, value, 0, most, ends)
    picks = given.pick(s, formula, neutral)
    return Fit(formula(s.per_segment(picks)), s.weighted_return, CHANGED_WEIGHTS, choices={name: picks})
