"""Guaranteed bounds and bands, for any distribution that can give evidence."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

from .. import _core
from .._cached import cached_property
from .._types import Range
from ..errors import number_in
from ..inference.error_rate import ErrorRate
from ..results import Diagnostics
from .band import Band, Bounds, bound, require_declared
from .cdf import HasStatistics, StepCDF
from .grounds import Grounds, Setting
from .returns.base import Returns
from .statistics import Builtin, Statistic


class Guaranteed(HasStatistics):
    diagnostics: Diagnostics
    _returns: Returns

    @property
    @abstractmethod
    def grounds(self) -> Grounds: ...

    @cached_property
    def _evidence(self) -> _core.Evidence:
        return self._returns.evidence()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_evidence"}

    def _setting(self, confidence: float, shift: float, anytime: bool) -> Setting:
        self.grounds.guarantee.require("A guaranteed bound", remedy="Use method='bootstrap'.")
        return self.grounds.setting._replace(
            shift=number_in("shift", shift, 0, 1), anytime=bool(anytime), delta=ErrorRate.of(confidence).delta
        )

    def _band(self, setting: Setting) -> Band:
        return self._band_of(self._evidence.band(setting), setting, self.grounds.method(setting.anytime))

    def _band_of(self, edges: _core.BandEdges, setting: Setting, method: str) -> Band:
        return Band(
            worst=StepCDF.of(edges.worst),
            best=StepCDF.of(edges.best),
            estimate=self._returns.steps,
            method=method,
            confidence=ErrorRate(setting.delta).confidence,
            diagnostics=self.diagnostics,
            support=setting.support,
            caveats=self.grounds.caveats,
        )

    def _bounds(self, statistics: list[Statistic], setting: Setting) -> Bounds:
        require_declared(statistics, any(map(math.isfinite, setting.range)), setting.support)
        direct = [statistic for statistic in statistics if isinstance(statistic, Builtin)]
        others = [statistic for statistic in statistics if statistic not in direct]
        # Users' own statistics all come from one band, which takes one share of the error rate.
        shares = len(direct) + bool(others)
        rate = ErrorRate(setting.delta)
        ends: dict[Statistic, Range] = {}
        if others:
            band = self._band(setting._replace(delta=rate.split(among=shares).delta))
            ends |= {statistic: statistic.from_band(band) for statistic in others}
        if direct:
            together = setting._replace(delta=rate.split(among=shares, shares=len(direct)).delta)
            ends |= zip(direct, self._evidence.bounds(together, [each.core for each in direct]), strict=True)
        method = self.grounds.method(setting.anytime)
        caveats = self.grounds.caveats
        return Bounds(
            {
                statistic: bound(statistic, value, *ends[statistic], method, self.diagnostics, caveats)
                for statistic, value in zip(statistics, self._returns.values(statistics), strict=True)
            }
        )

    def notes(self) -> list[str]:
        return [*self.diagnostics.reasons, *self.diagnostics.caveats]
