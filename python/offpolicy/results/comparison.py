"""Lifts by label."""

from __future__ import annotations

import math
from typing import Any, cast

from ..storage import stored
from ..tables import Tabular
from .estimate import Lift
from .evaluation import Evaluation


@stored
class Comparison(Evaluation):
    """`Lift`s by policy, and by metric and segment where there are several. Their intervals hold together."""

    def records(self) -> list[dict[str, Any]]:
        lifts = self.lifts
        extras = [
            {"not_worse": lift.not_worse, "baseline": lift.baseline, "events": lift.events} for lift in lifts
        ]
        return [record | extra for record, extra in zip(super().records(), extras, strict=True)]

    def columns(self) -> dict[str, Any]:
        # Row by row, since each `Lift` works out its own verdict.
        return Tabular.columns(self)

    @property
    def lifts(self) -> list[Lift]:
        return cast(list[Lift], self.estimates)

    @property
    def ranking(self) -> list[Any]:
        """The policies by their estimate on the first metric, best first. Unreliable ones come last.

        For another metric, select it first: `result["click"].ranking`. Segments count by their units.
        """
        lifts = self.lifts
        by_policy: dict[Any, list[Lift]] = {}
        for lift in lifts:
            if lift.key.get("metric") == lifts[0].key.get("metric"):
                by_policy.setdefault(lift.key["policy"], []).append(lift)
        return sorted(by_policy, key=lambda policy: _standing(by_policy[policy]))

    def notes(self) -> list[str]:
        if "policy" not in self._axes or len(self._segments) > 1 or len(ranking := self.ranking) < 2:
            return super().notes()
        on_metric = f" of {self.first(1)[0].key['metric']}" if "metric" in self._axes else ""
        return [f"By estimate{on_metric}: {', '.join(map(str, ranking))}.", *super().notes()]


def _standing(lifts: list[Lift]) -> tuple[bool, float]:
    """Sorts the best first."""
    defined = [lift for lift in lifts if math.isfinite(lift.value)]
    units = sum(lift.diagnostics.units for lift in defined)
    gain = sum(lift.direction * lift.value * lift.diagnostics.units for lift in defined)
    return not all(lift.reliable for lift in lifts), -gain / units if units else math.inf
