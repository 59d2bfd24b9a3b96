"""What every estimator is, and picking a threshold from the data."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._types import Floats
from ..engine.expr import Expr, Operand
from ..errors import InputError, number_in, one_of
from .scores import Basis, Scores

THRESHOLDS = (1, 5, 10, 50, 100, 500, 1000, 5000, 10_000, math.inf)


class Estimator(ABC):
    """Subclass this, and write `formula`. As a frozen dataclass, its fields can be searched by `ieoe`."""

    #: If not, poor weights do not rule out its normal interval.
    uses_weights = True

    @abstractmethod
    def formula(self, s: Scores) -> Expr:
        """The estimate, as a smooth function of means: `s.mean(s.weight * s.returns)` is IPW."""

    def basis(self, s: Scores) -> Basis:
        """The weights that its diagnostics describe, and that its wide interval rests on."""
        return s.basis

    @property
    def bias(self) -> str | None:
        """The source of a bias that its normal and bootstrap intervals leave out."""
        return None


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
        extras = [formula(neutral), s.units, s.mean(s.weight * s.weight)]
        values, errors = s.measure([*map(formula, self.values), *extras], with_errors=True)
        unbiased, units, square = values[:, -3:, None].transpose(1, 0, 2)
        values, errors = values[:, :-3], np.nan_to_num(errors[:, :-3])
        if self.method == "slope":
            best = self._slope(values, errors, units)
        else:
            bias = abs(values - unbiased)
            if self.bias_bound:
                log = math.log(2 / self.delta)
                bias += np.sqrt(2 * square * log / units) + 2 * s.largest(s.weight)[:, None] * log / (
                    3 * units
                )
            best = np.argmin(errors**2 * (units - 1) / units + bias**2, axis=1)
        return np.asarray(np.take(self.values, best), np.float64)

    def _slope(self, values: Floats, errors: Floats, units: Floats) -> Any:
        from scipy.special import stdtrit

        widths = errors * stdtrit(np.maximum(units - 1, 1), 1 - self.delta)
        order = np.argsort(-widths, axis=1, kind="stable")
        values, widths = np.take_along_axis(values, order, 1), np.take_along_axis(widths, order, 1)
        gaps = abs(values[:, :, None] - values[:, None, :])
        clashes = np.tril(gaps > widths[:, :, None] + (math.sqrt(6) - 1) * widths[:, None, :], -1).any(2)
        return order[np.arange(len(order)), np.logical_and.accumulate(~clashes, 1).sum(1) - 1]


Threshold: TypeAlias = float | Tuned


def with_threshold(
    s: Scores, name: str, given: Threshold, formula: Callable[[Operand], Expr], neutral: float = math.inf
) -> Expr:
    """The formula at a given or tuned threshold. At `neutral` (∞ or 0) it leaves the weights as they are."""
    most, ends = (math.inf, "(]") if neutral else (1, "[]")
    if not isinstance(given, Tuned):
        return formula(number_in(name, given, 0, most, ends))
    for value in given.values:
        number_in(name, value, 0, most, ends)
    s.picks[name] = given.pick(s, formula, neutral)
    return formula(s.per_segment(s.picks[name]))


def named(estimators: Any) -> dict[str, Any]:
    """Estimators by the user's keys, or by class name."""
    if (is_list := isinstance(estimators, (list, tuple))) or not isinstance(estimators, Mapping):
        listed = estimators if is_list else [estimators]
        estimators = {type(estimator).__name__: estimator for estimator in listed}
        if len(estimators) < len(listed):
            raise InputError(
                "Two estimators have one class. Name them: pass a mapping such as {'clipped': IPW(clip=10)}."
            )
    if not estimators:
        raise InputError("Give at least one estimator.")
    for estimator in estimators.values():
        if not isinstance(estimator, Estimator):
            raise InputError(f"{estimator!r} is no estimator. Pass objects such as IPW() or DR(model).")
    return dict(estimators)
