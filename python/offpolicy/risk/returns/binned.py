"""Returns of which only a histogram is left."""

from __future__ import annotations

from collections.abc import Sequence

from ... import _core
from ..._types import Array
from ...storage import stored
from ..cdf import StepCDF
from ..statistics import Statistic, Variance

stored(_core.Histogram)


def filled_bins(histogram: _core.Histogram) -> Array:
    """Each has the `least`, `greatest` and `mean` of its returns, its `rows`, `mass` and `spread`."""
    bins = histogram.bins
    return bins[bins["rows"] > 0]


def binned_value(statistic: Statistic, bins: Array, total: float | None = None) -> float:
    """With each bin's mass at its mean. The variance also counts the spread within the bins."""
    steps = StepCDF(bins["mean"], bins["mass"], total)
    within = bins["spread"].sum() / steps.core.total if statistic == Variance() else 0.0
    return float(statistic.value(steps) + within)


class Binned:
    def __init__(self, histogram: _core.Histogram) -> None:
        self.histogram = histogram
        self.bins = filled_bins(histogram)
        self.steps = StepCDF(self.bins["mean"], self.bins["mass"])

    def values(self, statistics: Sequence[Statistic]) -> list[float]:
        return [binned_value(statistic, self.bins) for statistic in statistics]

    def evidence(self) -> _core.Evidence:
        return _core.Evidence.binned(self.histogram)
