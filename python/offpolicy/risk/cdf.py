"""Step CDFs, and the statistics that every distribution offers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Floats
from ..errors import InputError
from ..storage import stored
from ..tables import Tabular
from .statistics import IQR, CVaR, Entropy, Mean, Quantile, Statistic, Variance


def elementwise(
    name: str, points: Any, function: Callable[[Floats], Floats], low: float = -np.inf, high: float = np.inf
) -> Any:
    """A number for a number, and an array for an array."""
    try:
        given = np.asarray(points, np.float64)
    except (TypeError, ValueError):
        given = np.array(np.nan)
    if not np.all((given >= low) & (given <= high)):
        raise InputError(f"{name} must be one or more numbers from {low:g} to {high:g}, not {points!r}.")
    answers = function(np.ascontiguousarray(given.reshape(-1))).reshape(given.shape)
    return answers if given.ndim else float(answers)


class HasStatistics(Tabular):
    @abstractmethod
    def statistic(self, statistic: Statistic) -> Any:
        """The value of any statistic."""

    def mean(self) -> Any:
        return self.statistic(Mean())

    def variance(self) -> Any:
        return self.statistic(Variance())

    def quantile(self, p: Any) -> Any:
        """The least return at which the CDF reaches `p`."""
        return self.statistic(Quantile(p))

    def iqr(self, low: float = 0.25, high: float = 0.75) -> Any:
        return self.statistic(IQR(low, high))

    def cvar(self, alpha: float, tail: str = "lower") -> Any:
        """The mean of the lowest (or highest) share `alpha` of returns."""
        return self.statistic(CVaR(alpha, tail))

    def entropy(self) -> Any:
        """Of the distinct returns, in nats. On continuous returns it only tracks the log's size."""
        return self.statistic(Entropy())

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        shown = (Mean(), Variance(), CVaR(0.1), Quantile(0.1), Quantile(0.5), Quantile(0.9))
        return [{"statistic": statistic, "value": self.statistic(statistic)} for statistic in shown], len(
            shown
        )

    def records(self) -> list[dict[str, Any]]:
        columns = self.columns()
        return [
            dict(zip(columns, map(float, row), strict=True)) for row in zip(*columns.values(), strict=True)
        ]


@stored
class StepCDF(HasStatistics):
    """A distribution on finitely many rising `values`. `total` is the mass that counts as 1."""

    def __init__(self, values: Floats, masses: Floats, total: float | None = None) -> None:
        self.core = _core.Cdf(
            np.ascontiguousarray(values, np.float64), np.ascontiguousarray(masses, np.float64), total
        )

    @classmethod
    def of(cls, core: _core.Cdf) -> StepCDF:
        steps = cls.__new__(cls)
        steps.core = core
        return steps

    def parts(self) -> dict[str, Any]:
        return {"values": self.core.values, "masses": self.core.masses, "total": self.core.total}

    def statistic(self, statistic: Statistic) -> float:
        return statistic.value(self)

    def cdf(self, x: Any) -> Any:
        """The probability of a return of at most `x`."""
        return elementwise("x", x, self.core.probabilities)

    def quantile(self, p: Any) -> Any:
        return elementwise("p", p, self.core.quantiles, 0, 1)

    def pmf(self) -> tuple[Floats, Floats]:
        """The distinct returns that have weight, and their probabilities."""
        return self.core.atoms()

    def columns(self) -> dict[str, Any]:
        values, masses = self.pmf()
        return {"return": values, "probability": masses, "cdf": np.cumsum(masses)}


class Curves(NamedTuple):
    """A picture of CDFs by name, and perhaps a `Band`."""

    curves: dict[str, StepCDF]
    band: Any = None
