"""Lifts by label."""

from __future__ import annotations

import math
from typing import Any

from ..storage import stored
from ..tables import Tabular
from .estimate import Lift
from .evaluation import Evaluation


@stored
class Comparison(Evaluation):
    """`Lift`s by policy, and by metric and segment where there are several. Their intervals hold together."""

    def columns(self) -> dict[str, Any]:
        # Row by row, since each `Lift` works out its own verdict.
        return Tabular.columns(self)

    @property
    def ranking(self) -> list[Any]:
        """The policies by their lower bound (their worst one, over metrics and segments), best first."""
        worst: dict[Any, float] = {}
        for lift in self._each():
            assert isinstance(lift, Lift)
            assured = lift.value * lift.direction if lift.method is None else lift.assured
            worst[lift.key["policy"]] = min(worst.get(lift.key["policy"], math.inf), assured)
        return sorted(worst, key=lambda policy: -worst[policy])

    def notes(self) -> list[str]:
        if "policy" in self._axes and len(self._segments) == 1 and len(ranking := self.ranking) > 1:
            return [f"By lower bound: {', '.join(map(str, ranking))}.", *super().notes()]
        return super().notes()
