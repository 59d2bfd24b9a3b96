"""Bands around a CDF, and bounds on statistics."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..errors import InputError
from ..inference.ranges import NO_RANGE
from ..results import Diagnostics, Estimate
from ..results.estimate import shared_notes
from ..storage import stored
from ..tables import Tabular
from .cdf import StepCDF
from .statistics import Builtin, Entropy, Statistic, listed


@stored
@dataclass(repr=False, eq=False)
class Bounds(Tabular, Mapping[Statistic, Estimate]):
    """An `Estimate` for each statistic. Their intervals hold together."""

    _estimates: dict[Any, Estimate]

    def __getitem__(self, statistic: Statistic) -> Estimate:
        # A saved file holds a user's own statistic as its text.
        return self._estimates.get(str(statistic)) or self._estimates[statistic]

    def __iter__(self) -> Iterator[Statistic]:
        return iter(self._estimates)

    def __len__(self) -> int:
        return len(self._estimates)

    @property
    def estimates(self) -> list[Estimate]:
        return list(self.values())

    @property
    def reliable(self) -> bool:
        return all(estimate.reliable for estimate in self.values())

    @property
    def diagnostics(self) -> Diagnostics:
        return self.estimates[0].diagnostics

    def records(self) -> list[dict[str, Any]]:
        return [estimate.record() for estimate in self.values()]

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        return [estimate.row() for estimate in self.estimates[:most]], len(self)

    def notes(self) -> list[str]:
        return shared_notes(self.estimates)


def bound(
    statistic: Statistic,
    value: float,
    low: float,
    high: float,
    method: str | None,
    diagnostics: Diagnostics,
    caveats: tuple[str, ...] = (),
) -> Estimate:
    return Estimate(
        key={"statistic": statistic},
        value=value,
        low=low,
        high=high,
        method=method,
        standard_error=math.nan,
        reasons=diagnostics.reasons,
        caveats=caveats,
        tuned={},
        diagnostics=diagnostics,
    )


def require_declared(statistics: Sequence[Statistic], has_range: bool, support: Floats | None) -> None:
    for statistic in statistics:
        if statistic == Entropy() and support is None:
            raise InputError("Bounds on entropy need every possible return: pass support= to distribution.")
        if isinstance(statistic, Builtin) and statistic.needs_range and not has_range:
            raise InputError(f"A guaranteed bound on {statistic} {NO_RANGE} Or use method='bootstrap'.")


@stored
@dataclass(frozen=True, repr=False, eq=False)
class Band(Tabular):
    """Holds the whole CDF with the stated confidence, and so bounds any number of statistics at once.

    Attributes:
        worst, best: The distributions in the band with the lowest and the highest returns.
        estimate: The CDF's point estimate; for a streamed or saved log, on bins.
    """

    worst: StepCDF
    best: StepCDF
    estimate: StepCDF
    method: str
    confidence: float
    diagnostics: Diagnostics
    support: Floats | None = None
    caveats: tuple[str, ...] = ()

    def lower(self, x: Any) -> Any:
        """The least that the CDF can be at `x`."""
        return np.minimum(self.best.cdf(x), self.worst.cdf(x)).clip(0, 1)

    def upper(self, x: Any) -> Any:
        return np.maximum(self.best.cdf(x), self.worst.cdf(x)).clip(0, 1)

    @property
    def area(self) -> float:
        """The area between its edges, which is the width of the mean's bound."""
        return float(abs(self.best.mean() - self.worst.mean()))

    def bounds(self, statistics: Statistic | Sequence[Statistic]) -> Bounds:
        chosen = listed(statistics)
        has_range = math.isfinite(self.worst.core.values[0]) or math.isfinite(self.best.core.values[-1])
        require_declared(chosen, has_range, self.support)
        estimates = {}
        for statistic in chosen:
            value = statistic.value(self.estimate)
            low, high = statistic.from_band(self)
            estimates[statistic] = bound(
                statistic, value, low, high, self.method, self.diagnostics, self.caveats
            )
        return Bounds(estimates)

    def records(self) -> list[dict[str, Any]]:
        return self._at(np.union1d(self.worst.core.values, self.best.core.values))

    def _at(self, points: Floats) -> list[dict[str, Any]]:
        columns = {
            "return": points,
            "lower": self.lower(points),
            "estimate": self.estimate.cdf(points),
            "upper": self.upper(points),
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        records = self._at(np.unique(self.estimate.quantile([0.05, 0.25, 0.5, 0.75, 0.95])))
        return records, len(records)

    def notes(self) -> list[str]:
        return [
            f"A {self.confidence:.4g} band ({self.method}) of area {self.area:.4g}.",
            *self.diagnostics.reasons,
            *self.caveats,
        ]
