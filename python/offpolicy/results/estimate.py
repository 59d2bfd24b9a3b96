"""One value with its interval."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from ..storage import stored
from ..tables import Tabular, printable
from .diagnostics import Diagnostics
from .digits import Digits, count

MISSING = "(missing)"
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
    return label if label is None or isinstance(label, (str, int, float, date)) else str(label)


def worded(label: Any) -> str:
    """A label as people read it."""
    if isinstance(label, tuple):
        return ", ".join(map(worded, label))
    return MISSING if label is None else printable(label)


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
        return ", ".join(map(worded, self.key.values()))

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

    @property
    def digits(self) -> Digits:
        return Digits.supported(self.value, self.low, self.high)

    @property
    def span(self) -> str:
        """The value with its interval, for a sentence."""
        return f"{self.digits(self.value)} ({self.digits(self.low)} to {self.digits(self.high)})"

    def row(self) -> dict[str, Any]:
        """The record as it is printed."""
        labels = {name: worded(label) for name, label in key_columns(self.key).items()}
        numbers = {name: self.digits(getattr(self, name)) for name in ("value", "low", "high")}
        return labels | numbers | {"method": self.method, "reliable": self.reliable} | self.tuned

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        return [self.row()], 1

    def records(self) -> list[dict[str, Any]]:
        return [self.record()]

    def notes(self) -> list[str]:
        return [*self.reasons, *self.caveats]


@stored
class Stakes(NamedTuple):
    """How a lift is measured and judged: see `Lift`."""

    is_relative: bool = False
    direction: int = 1
    margin: float = 0.0


@stored
@dataclass(repr=False)
class Lift(Estimate):
    """A policy's value less the baseline's.

    Attributes:
        is_relative: Whether it is divided by the size of the baseline's value.
        direction: −1 if less is better, as for a metric to minimize or for the variance; otherwise 1.
        margin: The loss that is tolerated, in the lift's own units.
        baseline: The baseline's value.
        events: How many logged rewards are not 0.
    """

    is_relative: bool = False
    direction: int = 1
    margin: float = 0.0
    baseline: float = math.nan
    events: float = math.nan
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
    def at_best(self) -> float:
        """The greatest improvement that the interval allows."""
        return self.high if self.direction > 0 else -self.low

    @property
    def not_worse(self) -> bool:
        """Whether a loss beyond `margin` is ruled out."""
        return self.is_decisive and self.assured >= -self.margin

    @property
    def is_beyond_margin(self) -> bool:
        """Whether a loss beyond `margin` is shown."""
        return self.is_decisive and self.at_best < -self.margin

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

    @property
    def digits(self) -> Digits:
        return Digits.supported(self.value, self.low, self.high, self.is_relative, is_signed=True)

    def row(self) -> dict[str, Any]:
        plain = super().row()
        labels = {name: plain[name] for name in key_columns(self.key)}
        # The baseline is known about as well as its distance from the policy.
        scale = abs(self.baseline) if self.is_relative else 1
        in_units = Digits.supported(self.value * scale, self.low * scale, self.high * scale)
        row = labels | {"baseline": in_units(self.baseline), "lift": plain["value"]}
        row |= {
            "low": plain["low"],
            "high": plain["high"],
            "events": count(self.events),
            "verdict": self.verdict,
        }
        if self.margin:
            row["not_worse"] = self.not_worse
        row["more_data"] = f"{float(f'{self.more_data:.2g}'):,g}x" if math.isfinite(self.more_data) else None
        return row | {"method": self.method, "reliable": self.reliable} | self.tuned


def _varies(axis: str, estimates: Sequence[Estimate]) -> bool:
    return any(estimate.key[axis] != estimates[0].key[axis] for estimate in estimates)


def shared_notes(estimates: Sequence[Estimate]) -> list[str]:
    """Each note once, with the estimates that it is about."""
    about: dict[str, list[str]] = {}
    for estimate in estimates:
        label = ", ".join(worded(label) for axis, label in estimate.key.items() if _varies(axis, estimates))
        for note in (*estimate.notes(), *estimate.diagnostics.caveats):
            about.setdefault(note, []).append(label)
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
