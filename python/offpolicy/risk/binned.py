"""The distribution that a saved summary holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _core
from ..errors import InputError
from ..inference.diagnostics import Diagnostics
from .band import Band, Bounds
from .cdf import StepCDF
from .guarantees import Declared, Guaranteed
from .statistics import Entropy, Mean, Statistic, Variance, listed
from .streamed import GREATEST, LEAST, MASS, MEAN, Histogram, binned_variance, filled_bins


class Bracket(NamedTuple):
    """The exact estimate lies between these. It is no confidence interval."""

    low: float
    high: float


class BinnedDistribution(Guaranteed):
    """A distribution on bins: the mean and variance are exact, and the rest are `Bracket`s."""

    def __init__(self, histogram: Histogram, declared: Declared, diagnostics: Diagnostics) -> None:
        self._histogram, self._known, self.diagnostics = histogram, declared, diagnostics
        self._bins = filled_bins(histogram)
        worst, best, middle = (
            StepCDF(self._bins[:, column], self._bins[:, MASS]) for column in (LEAST, GREATEST, MEAN)
        )
        self._bracket = Band(worst, best, middle, "bracket", 1.0, diagnostics)

    def statistic(self, statistic: Statistic) -> float | Bracket:
        if statistic in (Mean(), Variance()):
            return self._values([statistic])[0]
        if statistic != Entropy():
            return Bracket(*statistic.from_band(self._bracket))
        if (self._bins[:, LEAST] < self._bins[:, GREATEST]).any():
            raise InputError("This summary's bins mix distinct returns, so it does not know their entropy.")
        return statistic.value(self._steps())

    def cdf(self, x: Any) -> Bracket:
        return Bracket(self._bracket.lower(x), self._bracket.upper(x))

    def bounds(
        self,
        statistics: Statistic | Sequence[Statistic],
        *,
        confidence: float = 0.95,
        shift: float = 0.0,
        anytime: bool = False,
    ) -> Bounds:
        """Guaranteed bounds, as in `Distribution.bounds`."""
        return self._bounds(listed(statistics), self._setting(confidence, shift, anytime))

    def band(self, *, confidence: float = 0.95, shift: float = 0.0, anytime: bool = False) -> Band:
        return self._band(self._setting(confidence, shift, anytime))

    def _declared(self) -> Declared:
        return self._known

    def _evidence(self) -> _core.Evidence:
        return _core.Evidence.binned(self._histogram)

    def _steps(self) -> StepCDF:
        return self._bracket.estimate

    def _values(self, statistics: Sequence[Statistic]) -> list[float]:
        return [
            binned_variance(self._bins, self._steps()) if own == Variance() else own.value(self._steps())
            for own in statistics
        ]

    def columns(self) -> dict[str, Any]:
        return {
            "least": self._bins[:, LEAST],
            "greatest": self._bins[:, GREATEST],
            "probability": self._bins[:, MASS] / self._bins[:, MASS].sum(),
        }

    def plot(self, ax: Any = None) -> Any:
        return self.band().plot(ax) if self._known.is_exact else self._steps().plot(ax)
