"""Numbers as they are printed: with only the digits that their interval supports."""

from __future__ import annotations

import math
from typing import NamedTuple

#: With no interval to go by, this many significant digits are shown.
_PLAIN_DIGITS = 6
_MOST_DECIMALS = 9


class Digits(NamedTuple):
    """How one estimate and its ends are written."""

    #: `None` if the interval says nothing about them.
    decimals: int | None
    is_percent: bool = False
    is_signed: bool = False

    @classmethod
    def supported(
        cls, value: float, low: float, high: float, is_percent: bool = False, is_signed: bool = False
    ) -> Digits:
        """The narrower side of the interval gets two significant digits."""
        margins = [margin for margin in (value - low, high - value) if 0 < margin < math.inf]
        if not margins:
            return cls(None, is_percent, is_signed)
        # An estimate at the very end of its interval is no more precise for that.
        margin = max(min(margins), max(margins) / 100) * (100 if is_percent else 1)
        return cls(max(1 - math.floor(math.log10(margin)), 0), is_percent, is_signed)

    def __call__(self, number: float) -> str:
        if math.isnan(number):
            return "–"
        sign = "+" if self.is_signed else ""
        if math.isinf(number):
            return f"{number:{sign}}"
        scaled = 100 * number if self.is_percent else number
        unit = "%" if self.is_percent else ""
        if self.decimals is None:
            return f"{scaled:{sign}.{_PLAIN_DIGITS}g}{unit}"
        if self.decimals > _MOST_DECIMALS or abs(scaled) >= 1e15:
            digits = self.decimals + math.floor(math.log10(abs(scaled) or 1e-300))
            return f"{scaled:{sign}.{min(max(digits, 1), 15)}e}{unit}"
        return f"{scaled:{sign},.{self.decimals}f}{unit}"


def count(number: float) -> str:
    return "–" if math.isnan(number) else f"{number:,.0f}"
