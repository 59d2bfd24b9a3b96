"""How much data it takes to detect a lift."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._types import Floats
from ..storage import stored
from ..tables import Tabular
from .digits import count
from .estimate import worded


@stored
class Exploration(NamedTuple):
    """What another logger would need, and cost."""

    #: The share of its actions that are uniform.
    rate: float
    units: float
    #: Its relative loss on the metric against today's logger, while it logs.
    cost: float


@stored
@dataclass(repr=False)
class SamplePlan(Tabular):
    """The size of log at which `compare` detects a relative `lift` with this `power`.

    Attributes:
        units: The independent units needed: rows, episodes or clusters, as in the pilot.
        rows: The rows that those units would hold.
        exploration: An `Exploration` for each of several rates, if the logger's choices are known.
        curve_lifts, curve_units: The units needed for other lifts.
        reasons: Why the pilot's estimate, and so the plan, is unreliable, if it is.
    """

    metric: str
    lift: float
    power: float
    units: int
    rows: int
    pilot_units: int
    exploration: list[Exploration]
    curve_lifts: Floats
    curve_units: Floats
    reasons: tuple[str, ...]
    caveats: tuple[str, ...]

    @property
    def reliable(self) -> bool:
        return not self.reasons

    @property
    def heading(self) -> str:
        in_rows = "" if self.rows == self.units else f" ({self.rows:,} rows)"
        return (
            f"Detecting a lift of {100 * self.lift:g}% in {worded(self.metric)} with power {self.power:g} "
            f"takes "
            f"{self.units:,} units{in_rows}, {self.units / self.pilot_units:.3g} times the pilot."
        )

    def records(self) -> list[dict[str, Any]]:
        today = {"exploration": None, "units": float(self.units), "cost": 0.0}
        return [
            today,
            *({"exploration": rate, "units": units, "cost": cost} for rate, units, cost in self.exploration),
        ]

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        rows = [
            {"exploration": f"{rate:.0%}", "units": count(units), "cost while logging": f"{cost:.1%}"}
            for rate, units, cost in self.exploration
        ]
        return rows, len(rows)

    def notes(self) -> list[str]:
        return [*self.reasons, *self.caveats]
