"""The chance that an interval misses, and every way in which it is split."""

from __future__ import annotations

from typing import NamedTuple

from .. import _core
from ..errors import number_in


class ErrorRate(NamedTuple):
    delta: float

    @classmethod
    def of(cls, confidence: float) -> ErrorRate:
        return cls(1 - number_in("confidence", confidence, 0, 1, "()"))

    @property
    def confidence(self) -> float:
        return 1 - self.delta

    def split(self, among: int, shares: int = 1) -> ErrorRate:
        """What `shares` of `among` intervals may spend, if all are to hold together (Bonferroni)."""
        return ErrorRate(self.delta / among * shares)

    @property
    def per_side(self) -> float:
        return self.split(among=2).delta

    def per_test(self, has_cap: bool) -> float:
        """The error rate of one betting test behind a two-sided bound. A cap adds a second on each side."""
        return _core.per_test(self.per_side, has_cap)

    @property
    def normal_errors(self) -> float:
        """The half-width of the normal interval, in standard errors."""
        return _core.normal_quantile(1 - self.per_side)
