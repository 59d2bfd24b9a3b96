"""Guaranteed bounds and bands, for any distribution that can give evidence."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from .. import _core
from .._types import Floats, Range
from ..errors import InputError, number_in
from ..inference.diagnostics import Diagnostics
from ..inference.intervals import IMPLIED_RANGE, NOT_EXACT, NOT_FIRM
from ..inference.outcome import error_rate
from .band import Band, Bounds, bound, require_declared
from .cdf import HasStatistics, StepCDF
from .statistics import Builtin, Statistic


class Declared(NamedTuple):
    """What the core's `Setting` holds, and what decides the method's name."""

    range: Range
    cap: float | None
    full_support: bool
    support: Floats | None
    is_exact: bool
    is_firm: bool
    #: Whether the range follows from rewards that are all 0 or 1.
    is_implied: bool
    shift: float = 0.0
    anytime: bool = False
    delta: float = 0.05

    @property
    def method(self) -> str:
        return "approximate" if not self.is_firm else "anytime" if self.anytime else "guaranteed"

    @property
    def caveats(self) -> tuple[str, ...]:
        return (NOT_FIRM,) * (not self.is_firm) + (IMPLIED_RANGE,) * self.is_implied


class Guaranteed(HasStatistics):
    diagnostics: Diagnostics

    @abstractmethod
    def _declared(self) -> Declared: ...

    @abstractmethod
    def _evidence(self) -> _core.Evidence: ...

    @abstractmethod
    def _steps(self) -> StepCDF:
        """The CDF, exact or on bins, without another pass."""

    def _values(self, statistics: Sequence[Statistic]) -> list[float]:
        return [own.value(self._steps()) for own in statistics]

    def _setting(self, confidence: float, shift: float, anytime: bool) -> Declared:
        declared = self._declared()
        if not declared.is_exact:
            raise InputError(f"A guaranteed bound {NOT_EXACT} Use method='bootstrap'.")
        return declared._replace(
            shift=number_in("shift", shift, 0, 1), anytime=bool(anytime), delta=error_rate(confidence)
        )

    def _band(self, setting: Declared) -> Band:
        worst, best = (StepCDF(*edge, 1.0) for edge in self._evidence().band(setting))
        return Band(
            worst,
            best,
            self._steps(),
            setting.method,
            1 - setting.delta,
            self.diagnostics,
            setting.support,
            setting.caveats,
        )

    def _bounds(self, statistics: list[Statistic], setting: Declared) -> Bounds:
        require_declared(statistics, any(abs(end) < float("inf") for end in setting.range), setting.support)
        direct = [own for own in statistics if isinstance(own, Builtin)]
        others = [own for own in statistics if own not in direct]
        # Users' own statistics all come from one band, which takes one share of the error rate.
        share = setting.delta / (len(direct) + bool(others))
        ends: dict[Statistic, Range] = {}
        if others:
            band = self._band(setting._replace(delta=share))
            ends |= {own: own.from_band(band) for own in others}
        if direct:
            found = self._evidence().bounds(
                setting._replace(delta=share * len(direct)), [own.named for own in direct]
            )
            ends |= zip(direct, found, strict=True)
        values = zip(statistics, self._values(statistics), strict=True)
        return Bounds(
            {
                own: bound(own, value, ends[own], setting.method, self.diagnostics, setting.caveats)
                for own, value in values
            }
        )

    def notes(self) -> list[str]:
        return [
            *self.diagnostics.reasons,
            *(note for note in self.diagnostics.caveats if "normal interval" not in note),
        ]
