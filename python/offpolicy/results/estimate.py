"""One value with its interval."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from ..storage import stored
from ..tables import Tabular, printable
from .diagnostics import Diagnostics

_MOST_NOTES = 8
_MOST_LABELS = 4


def key_columns(key: dict[str, Any]) -> dict[str, Any]:
    """Labels as a frame can hold them, with a column for each part of a tuple."""
    columns: dict[str, Any] = {}
    for name, label in key.items():
        if isinstance(label, tuple):
            columns |= {f"{name}_{n}": _plain(part) for n, part in enumerate(label, 1)}
        else:
            columns[name] = _plain(label)
    return columns


def _plain(label: Any) -> Any:
    return label if isinstance(label, (str, int, float, date)) else str(label)


@stored
@dataclass(repr=False)
class Estimate(Tabular):
    """A value with its interval.

    Attributes:
        key: What was estimated: the estimator, and the policy, metric or segment where there are several.
        low, high: The interval; NaN if none was asked for.
        method: `"calibrated"`, `"normal"`, `"bootstrap"` (BCa), `"percentile"`, `"guaranteed"`, `"anytime"`,
            `"approximate"` (the betting test on an assumption that was not declared) or `"cressie-read"`.
        standard_error: By the delta method; NaN where it does not apply.
        reasons: Why it is unreliable, if it is.
        caveats: What its interval leaves out.
        tuned: The thresholds that were picked from the data.
    """

    key: dict[str, Any]
    value: float
    low: float
    high: float
    method: str | None
    standard_error: float
    reasons: tuple[str, ...]
    caveats: tuple[str, ...]
    tuned: dict[str, float]
    diagnostics: Diagnostics

    @property
    def reliable(self) -> bool:
        return not self.reasons

    @property
    def label(self) -> str:
        return ", ".join(map(printable, self.key.values()))

    def record(self) -> dict[str, Any]:
        return {
            **key_columns(self.key),
            "value": self.value,
            "low": self.low,
            "high": self.high,
            "method": self.method,
            "reliable": self.reliable,
            **self.tuned,
        }

    def records(self) -> list[dict[str, Any]]:
        return [self.record()]

    def notes(self) -> list[str]:
        return [*self.reasons, *self.caveats]


@stored
@dataclass(repr=False)
class Lift(Estimate):
    """A policy's gain over the baseline."""

    #: −1 for statistics of which less is better, such as the variance.
    direction: int = 1
    #: The factor on the data that would take the interval off 0.
    growth: float = math.nan
    #: Whether only missing mass makes it unreliable, and the interval holds whatever that would earn.
    survives_missing_mass: bool = False

    @property
    def is_decisive(self) -> bool:
        """Whether its interval may decide anything."""
        return self.reliable or self.survives_missing_mass or self.method in ("guaranteed", "anytime")

    @property
    def assured(self) -> float:
        """The least improvement that the interval allows."""
        return self.low if self.direction > 0 else -self.high

    @property
    def verdict(self) -> str:
        """`"better"`, `"worse"` or `"cannot tell"`."""
        if self.is_decisive and (self.low > 0 or self.high < 0):
            return "better" if self.assured > 0 else "worse"
        return "cannot tell"

    @property
    def more_data(self) -> float:
        """For a tie: how many times this log's size settles it 4 times in 5, if the lift is as estimated."""
        return self.growth if self.low <= 0 <= self.high else math.nan

    def record(self) -> dict[str, Any]:
        return {**super().record(), "verdict": self.verdict, "more_data": float(f"{self.more_data:.2g}")}


def shared_notes(estimates: Sequence[Estimate]) -> list[str]:
    """Each note once, with the estimates that it is about."""
    about: dict[str, list[str]] = {}
    for estimate in estimates:
        for note in (*estimate.notes(), *estimate.diagnostics.caveats):
            about.setdefault(note, []).append(estimate.label)
    lines = []
    for note, labels in about.items():
        if len(labels) == len(estimates):
            lines.append(note)
            continue
        shown = labels if len(labels) <= _MOST_LABELS else [*labels[:_MOST_LABELS], "…"]
        lines.append(f"{'; '.join(shown)}: {note}")
    if len(lines) <= _MOST_NOTES:
        return lines
    return [*lines[:_MOST_NOTES], f"… and {len(lines) - _MOST_NOTES} more notes: see each estimate."]
