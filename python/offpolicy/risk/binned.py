"""The distribution that a saved summary holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _core
from ..errors import InputError
from ..results import Diagnostics
from ..storage import stored
from .band import Band, Bounds
from .cdf import StepCDF
from .grounds import Grounds
from .guarantees import Guaranteed
from .returns.binned import Binned
from .statistics import Entropy, Mean, Statistic, Variance, listed


class Bracket(NamedTuple):
    """The exact estimate lies between these. It is no confidence interval."""

    low: float
    high: float


@stored
class BinnedDistribution(Guaranteed):
    """A distribution on bins: the mean and variance are exact, and the rest are `Bracket`s."""

    _returns: Binned

    def __init__(self, histogram: _core.Histogram, grounds: Grounds, diagnostics: Diagnostics) -> None:
        self._returns = Binned(histogram)
        self._known = grounds
        self.diagnostics = diagnostics
        bins = self._returns.bins
        worst = StepCDF(bins["least"], bins["mass"])
        best = StepCDF(bins["greatest"], bins["mass"])
        self._bracket = Band(worst, best, self._returns.steps, "bracket", 1.0, diagnostics)

    @property
    def grounds(self) -> Grounds:
        return self._known

    def parts(self) -> dict[str, Any]:
        return {"histogram": self._returns.histogram, "grounds": self._known, "diagnostics": self.diagnostics}

    def statistic(self, statistic: Statistic) -> float | Bracket:
        if statistic not in (Mean(), Variance(), Entropy()):
            return Bracket(*statistic.from_band(self._bracket))
        bins = self._returns.bins
        if statistic == Entropy() and (bins["least"] < bins["greatest"]).any():
            raise InputError("This summary's bins mix distinct returns, so it does not know their entropy.")
        (value,) = self._returns.values([statistic])
        return value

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

    def columns(self) -> dict[str, Any]:
        bins = self._returns.bins
        return {
            "least": bins["least"],
            "greatest": bins["greatest"],
            "probability": bins["mass"] / bins["mass"].sum(),
        }

    def plot(self, ax: Any = None) -> Any:
        return (self.band() if self._known.guarantee.may_be_asked else self._returns.steps).plot(ax)
