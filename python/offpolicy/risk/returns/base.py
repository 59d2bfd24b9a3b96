"""What a distribution needs from its returns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ... import _core
from ..._types import Floats, Range
from ..cdf import StepCDF
from ..statistics import Builtin, Statistic

EQUAL_WIDTH_BINS = 512


class Bootstrapped(NamedTuple):
    """One statistic, self-normalised."""

    value: float
    replicates: Floats
    #: The `squares` and `cubes` of its influence values.
    power_sums: Any


class Returns(Protocol):
    @property
    def steps(self) -> StepCDF:
        """The CDF, exact or on bins, without another pass."""

    def values(self, statistics: Sequence[Statistic]) -> list[float]: ...

    def evidence(self) -> _core.Evidence:
        """What guaranteed bounds are solved from."""


class LoggedReturns(Returns, Protocol):
    """Returns whose log is at hand, so that every answer is exact."""

    def exact(self) -> StepCDF: ...

    def probabilities(self, points: Floats) -> Floats: ...

    def quantiles(self, levels: Floats) -> Floats: ...

    def concentration(self, statistic: Builtin) -> float:
        """Σψ⁴/(Σψ²)² of the influence values: about 1 over the number of units that carry the variance."""

    def bootstrap(self, statistics: Sequence[Statistic], count: int, seed: int) -> list[Bootstrapped]:
        """One seed pairs two policies' draws."""


def bin_edges(ordered: Floats, count: float, seen: Range) -> Floats:
    """Bins of equal count, finer for longer logs, cut further by bins of equal width."""
    parts = int(min(max(2 * math.sqrt(count), 1024), 8192, len(ordered)))
    return np.union1d(_core.equal_count_edges(ordered, parts), np.linspace(*seen, EQUAL_WIDTH_BINS + 1))


def replicate_values(statistics: Sequence[Statistic], returns: Floats, masses: Floats) -> Floats:
    """(statistics, replicates), from masses of shape (replicates, returns)."""

    def in_replicate(drawn: Floats) -> list[float]:
        steps = StepCDF(returns, drawn)
        return [statistic.value(steps) if steps.core.total else math.nan for statistic in statistics]

    return np.array([in_replicate(drawn) for drawn in masses]).T
