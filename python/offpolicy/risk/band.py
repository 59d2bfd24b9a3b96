"""Bands around a CDF, and bounds on statistics."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..errors import InputError
from ..inference.diagnostics import Diagnostics
from ..inference.ranges import NO_RANGE
from ..results import Estimate, shared_notes
from ..tables import Tabular
from .cdf import StepCDF
from .statistics import Builtin, Entropy, Statistic, listed


class Bounds(Tabular, Mapping[Statistic, Estimate]):
    """An `Estimate` for each statistic. Their intervals hold together."""

    def __init__(self, estimates: dict[Statistic, Estimate]) -> None:
        self._estimates = estimates

    def __getitem__(self, statistic: Statistic) -> Estimate:
        return self._estimates[statistic]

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

    def notes(self) -> list[str]:
        return shared_notes(self.estimates)

    def plot(self, ax: Any = None) -> Any:
        from ..drawing import intervals

        return intervals(self.estimates, ax)


def bound(
    statistic: Statistic,
    value: float,
    ends: Sequence[float],
    method: str,
    diagnostics: Diagnostics,
    caveats: Sequence[str] = (),
) -> Estimate:
    return Estimate(
        {"statistic": statistic},
        value,
        ends[0],
        ends[1],
        method,
        math.nan,
        diagnostics.reasons,
        tuple(caveats),
        {},
        diagnostics,
    )


def require_declared(statistics: Sequence[Statistic], has_range: bool, support: Floats | None) -> None:
    for statistic in statistics:
        if statistic == Entropy() and support is None:
            raise InputError("Bounds on entropy need every possible return: pass support= to distribution.")
        if isinstance(statistic, Builtin) and statistic.needs_range and not has_range:
            raise InputError(f"A guaranteed bound on {statistic} {NO_RANGE} Or use method='bootstrap'.")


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
        return Bounds(
            {
                own: bound(
                    own,
                    own.value(self.estimate),
                    own.from_band(self),
                    self.method,
                    self.diagnostics,
                    self.caveats,
                )
                for own in chosen
            }
        )

    def records(self) -> list[dict[str, Any]]:
        return self._at(np.union1d(self.worst.core.values, self.best.core.values))

    def _at(self, points: Floats) -> list[dict[str, Any]]:
        columns = zip(
            *(
                own.tolist()
                for own in (points, self.lower(points), self.estimate.cdf(points), self.upper(points))
            ),
            strict=True,
        )
        return [dict(zip(("return", "lower", "estimate", "upper"), row, strict=True)) for row in columns]

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        records = self._at(np.unique(self.estimate.quantile([0.05, 0.25, 0.5, 0.75, 0.95])))
        return records, len(records)

    def notes(self) -> list[str]:
        return [
            f"A {self.confidence:.4g} band ({self.method}) of area {self.area:.4g}.",
            *self.diagnostics.reasons,
            *self.caveats,
        ]

    def plot(self, ax: Any = None) -> Any:
        from ..drawing import cdfs

        return cdfs({"estimate": self.estimate}, self, ax)
