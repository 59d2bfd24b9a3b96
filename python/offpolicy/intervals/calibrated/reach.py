"""How far a value may lie from its estimate: the gamma interval of Fay and Feuer (1997), extended."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._types import Floats


class Influence(NamedTuple):
    """By segment, sums over the units of their influence ψ on an estimate."""

    units: Floats
    squares: Floats
    cubes: Floats

    @classmethod
    def of(cls, units: Floats, standard_error: Floats, skew: Floats) -> Influence:
        squares = standard_error**2 * (units - 1) / units
        return cls(units, squares, np.where(squares > 0, skew * squares**1.5, 0))

    def mirrored(self) -> Influence:
        return self._replace(cubes=-self.cubes)

    def reach(self, extra: Floats, tail: float, share: float = 0.5) -> Floats:
        """Upwards, with this `share` of one more unit, whose influence is `extra`.

        k₂ = Σψ² + su², k₃ = 2(Σψ³ + su³), and the reach is su + √k₂·q, for q the gamma quantile of skew
        k₃/k₂^1.5.
        """
        variance = self.squares + share * extra**2
        third = 2 * (self.cubes + share * extra**3)
        skew = np.where(variance > 0, third / variance**1.5, 0)
        quantile = _core.skewed_quantiles(tail, self.units - 1, skew)
        return np.asarray(share * extra + np.sqrt(variance) * quantile)
