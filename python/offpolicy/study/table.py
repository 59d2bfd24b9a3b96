"""A small table of a study's results."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..storage import stored
from ..tables import Tabular


@stored
@dataclass(frozen=True, repr=False)
class Table(Tabular):
    """Rows of a study's results. `table[estimator]` is that estimator's first row."""

    rows: list[dict[str, Any]]
    #: The columns that print, and the one that plots.
    printed: tuple[str, ...]
    plotted: str
    remarks: tuple[str, ...] = ()

    def __getitem__(self, estimator: str) -> dict[str, Any]:
        firsts: dict[str, dict[str, Any]] = {row["estimator"]: row for row in reversed(self.rows)}
        return firsts[estimator]

    def records(self) -> list[dict[str, Any]]:
        return self.rows

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        def short(value: Any) -> Any:
            return float(f"{value:.3g}") if isinstance(value, float) else value

        return [{name: short(row[name]) for name in self.printed} for row in self.rows], len(self.rows)

    def notes(self) -> list[str]:
        return list(self.remarks)
