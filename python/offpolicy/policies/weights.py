"""Policies known by a weight that is no exact ratio of probabilities."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from .._types import Column
from ..engine.expr import STEP, Expr, Input, field_column, spread
from ..errors import InputError, number_in, one_of
from ..log import Log
from ..sources import Batch, Field
from ..sources.ids import Index
from ..sources.naming import action_field
from .base import Choices, Chooser, Policy
from .continuous import gaps

_KERNELS: dict[str, Callable[[Expr], Expr]] = {
    "gaussian": lambda u: (-0.5 * u * u).exp() / math.sqrt(2 * math.pi),
    "epanechnikov": lambda u: 0.75 * (1 - u * u).maximum(0),
    "triangular": lambda u: (1 - abs(u)).maximum(0),
    "cosine": lambda u: math.pi / 4 * (math.pi / 2 * u).cos() * (1 - (abs(u) >= 1)),
}


def given_weights(spec: Column, role: str) -> Expr:
    field = Field(spec, role)
    return field_column(field).checked(0, 1e100, field, "must be a finite number of 0 or more")


@dataclass(frozen=True, eq=False)
class Weights(Policy):
    """Each step's importance weight itself, such as an estimated density ratio. No propensity is needed.

    Pass `exact=True` only for true likelihood ratios: guaranteed bounds rest on it.
    """

    column: Column
    exact: bool = False

    @property
    def probability_range(self) -> tuple[float | None, float]:
        return None, math.inf

    def probability(self, log: Log) -> Expr:
        raise InputError(
            "This estimator needs the policy's probabilities, and Weights gives only their ratio."
        )

    def ratio(self, log: Log, propensity: Callable[[], Expr]) -> Expr:
        return given_weights(self.column, "weights")


class _Logger(Weights):
    def ratio(self, log: Log, propensity: Callable[[], Expr]) -> Expr:
        return spread(1.0, STEP)


#: The logging policy itself: every weight is 1.
LOGGER = _Logger(None, exact=True)


@dataclass(frozen=True, eq=False)
class Kernel(Policy):
    """A continuous `action`, smoothed over `bandwidth` (Kallus and Zhou 2018). The log needs `density`.

    `kernel` is `"gaussian"`, `"epanechnikov"`, `"triangular"` or `"cosine"`. An action of several columns
    gets the product of their kernels.
    """

    action: Column
    bandwidth: float
    kernel: str = "gaussian"
    exact = False

    def probability(self, log: Log) -> Expr:
        one_of("kernel", self.kernel, _KERNELS)
        bandwidth = number_in("bandwidth", self.bandwidth, 0, math.inf, "()")
        if not log.is_continuous:
            raise InputError("Kernel needs the logger's density: pass density= to Log.")
        kernel = _KERNELS[self.kernel]
        factors = [kernel(gap / bandwidth) / bandwidth for gap in gaps(log, self._field(log), "Kernel")]
        return reduce(operator.mul, factors)

    def _field(self, log: Log) -> Field:
        return action_field(log.source, self.action, "the policy's action")

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        field = self._field(log)

        def choices(batch: Batch) -> Choices:
            return Choices(np.arange(batch.rows), batch.points(field), np.ones(batch.rows))

        return Chooser(Input(choices, [field]), 1)
