"""Whether the propensities are logged right, and if not, where."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..storage import stored
from ..tables import Tabular
from .decision import in_words
from .estimate import key_columns, worded

_MOST_NAMED = 4


@stored
@dataclass(repr=False)
class Finding(Tabular):
    """A fault in one part of the log.

    Attributes:
        key: `{"segment": label}`; empty for a fault that shows only in the whole log.
        tests: Those that failed: `"mean weight"`, `"action counts"`, `"calibration"` or `"balance"`.
        evidence: What each of them saw.
        cause: The likeliest: `"stale"`, `"rounded"`, `"floored"`, `"filtered"` or `"overridden"`.
        explanation: That cause, in a sentence.
    """

    key: dict[str, Any]
    tests: tuple[str, ...]
    evidence: tuple[str, ...]
    cause: str
    explanation: str

    @property
    def segment(self) -> Any:
        return self.key.get("segment")

    @property
    def place(self) -> str:
        return worded(self.key["segment"]) if self.key else "the whole log"

    @property
    def sentence(self) -> str:
        return f"In {self.place}: {' '.join(self.evidence)} {self.explanation}"

    def records(self) -> list[dict[str, Any]]:
        facts = {"tests": ", ".join(self.tests), "cause": self.cause, "evidence": " ".join(self.evidence)}
        return [key_columns(self.key) | facts]

    def __repr__(self) -> str:
        return self.sentence


@stored
@dataclass(repr=False)
class MeanWeights:
    """Of the audited policy, with the reach of its test, in each place."""

    places: list[str]
    value: list[float]
    low: list[float]
    high: list[float]


@stored
@dataclass(repr=False)
class Audit(Tabular):
    """What the tests of the propensities found.

    Attributes:
        findings: One for each segment with a fault, the clearest first.
        tests: Those that were run.
        skipped: For each of the others, what it needs.
    """

    findings: list[Finding]
    tests: list[str]
    skipped: dict[str, str]
    mean_weights: MeanWeights

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def heading(self) -> str:
        if self.passed:
            return f"The audit found no fault in the propensities, by {in_words(self.tests)}."
        places = [finding.place for finding in self.findings[:_MOST_NAMED]]
        if others := len(self.findings) - len(places):
            places.append(f"{others:,} more")
        return f"The audit failed: the propensities are wrong in {in_words(places)}."

    def records(self) -> list[dict[str, Any]]:
        return [record for finding in self.findings for record in finding.records()]

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        rows = [
            {"where": finding.place, "likely cause": finding.cause, "failed": ", ".join(finding.tests)}
            for finding in self.findings[:most]
        ]
        return rows, len(self.findings)

    def notes(self) -> list[str]:
        skipped = [f"Not tested: {test}, which needs {need}." for test, need in self.skipped.items()]
        return [*(finding.sentence for finding in self.findings[: 2 * _MOST_NAMED]), *skipped]
