"""What the weights say about how far an estimate can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from .._cached import cached_property
from .._types import Flags, Floats
from ..storage import stored
from ..tables import Tabular
from .notes import Note, noted, sentences


@stored
@dataclass(repr=False)
class Diagnostics(Tabular):
    """One policy's weights, and a verdict on them.

    Attributes:
        units: The number of independent units: rows, episodes or clusters.
        effective_sample_size: (Σw)²/Σw² over the units.
        mean_weight: Should be 1. Less means that the logger never takes some of the target's actions.
        largest_share: The share of all weight that the heaviest unit holds.
        tail_index: Hill's estimate from the 100 largest weights. NaN for segments and short logs.
        uncovered_mass: 1 less the mean weight, or the mass on actions that the log never shows, or 0.
        unseen_mass: How much of the target's mass may lie on weights that were never drawn.
        weight_cap: The cap that was declared, or that follows from what was.
        effective_by_step: For episodes, the effective sample size of the weights up to each step.
        reasons: Why the verdict is "unreliable"; none if it is "reliable".
        caveats: What the verdict assumes.
    """

    units: int
    rows: int
    skipped_rows: int
    effective_sample_size: float
    mean_weight: float
    mean_weight_error: float
    max_weight: float
    largest_share: float
    tail_index: float
    uncovered_mass: float
    unseen_mass: float
    weight_cap: float | None
    effective_by_step: dict[int, float]
    reasons: tuple[str, ...]
    caveats: tuple[str, ...]
    largest_weights: tuple[float, ...] = field(default=(), compare=False)
    unlogged_mass: float = field(default=0.0, compare=False)

    @property
    def unexplained_shortfall(self) -> float:
        """How far the mean weight surely lies below 1, beyond the mass on actions that are known to be
        absent."""
        return max(1 - self.unlogged_mass - self.mean_weight - 2 * self.mean_weight_error, 0.0)

    @property
    def reliable(self) -> bool:
        return not self.reasons

    @property
    def verdict(self) -> str:
        return "reliable" if self.reliable else "unreliable"

    def to_dict(self) -> dict[str, Any]:
        numbers = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.compare}
        return {"verdict": self.verdict, "reliable": self.reliable, **numbers}

    def records(self) -> list[dict[str, Any]]:
        numbers = {
            name: value
            for name, value in self.to_dict().items()
            if isinstance(value, int | float) and name != "reliable"
        }
        numbers |= {f"effective_at_step_{step}": size for step, size in self.effective_by_step.items()}
        return [{"diagnostic": name, "value": value} for name, value in numbers.items()]

    def notes(self) -> list[str]:
        return [f"Verdict: {self.verdict}.", *self.reasons, *self.caveats]


@stored
class WeightSet(NamedTuple):
    """What is particular to one column of a `WeightTable`."""

    key: dict[str, Any]
    cap: float | None
    is_estimated: bool
    #: (segments, ranks), falling.
    largest: Floats
    #: By step, each segment's effective sample size.
    effective_by_step: dict[int, Floats]


@stored
class WeightNumbers(NamedTuple):
    sets: list[WeightSet]
    skipped_rows: int
    # These are (segments,).
    units: Floats
    rows: Floats
    # These are (segments, sets).
    mean: Floats
    mean_error: Floats
    effective: Floats
    tail_index: Floats
    largest_share: Floats
    #: The target's mass on actions that the log never shows, if there are any, and one of those actions.
    unlogged_mass: Floats | None = None
    unlogged_examples: list[list[str]] | None = None
    #: If rows were skipped: the share that each segment lost, and the labels of those that kept none.
    skipped_shares: Floats | None = None
    lost_segments: tuple[str, ...] = ()


@stored
@dataclass(eq=False)
class WeightTable:
    """The diagnostics of every set of weights in every segment."""

    numbers: WeightNumbers
    #: Whether the mean weight agrees with 1.
    is_centred: Flags
    reasons: list[Note]
    caveats: list[Note]
    #: Whether nothing speaks against the weights but mass that the log lacks.
    is_otherwise_sound: Flags

    @property
    def has_full_support(self) -> Flags:
        """Whether the weights' expectation may be taken to be 1."""
        unlogged = self.numbers.unlogged_mass
        return self.is_centred if unlogged is None else self.is_centred & (unlogged == 0)

    @property
    def reliable(self) -> Flags:
        return ~noted(self.reasons, self.is_centred.shape)

    @cached_property
    def _built(self) -> dict[tuple[int, int], Diagnostics]:
        return {}

    def diagnostics(self, segment: int, index: int) -> Diagnostics:
        if (segment, index) not in self._built:
            self._built[segment, index] = self._build(segment, index)
        return self._built[segment, index]

    def _build(self, segment: int, index: int) -> Diagnostics:
        numbers = self.numbers
        weights = numbers.sets[index]
        units = int(numbers.units.item(segment))
        mean = numbers.mean.item(segment, index)
        error = numbers.mean_error.item(segment, index)
        unseen = min(max(1 - mean + 2 * error, 3 / units), 1.0) if math.isfinite(mean + error) else 1.0
        unlogged = 0.0 if numbers.unlogged_mass is None else numbers.unlogged_mass.item(segment, index)
        return Diagnostics(
            units=units,
            rows=int(numbers.rows.item(segment)),
            skipped_rows=numbers.skipped_rows,
            effective_sample_size=numbers.effective.item(segment, index),
            mean_weight=mean,
            mean_weight_error=error,
            max_weight=weights.largest.item(segment, 0),
            largest_share=numbers.largest_share.item(segment, index),
            tail_index=numbers.tail_index.item(segment, index),
            uncovered_mass=max(1 - mean, unlogged),
            unseen_mass=max(unseen, unlogged),
            weight_cap=weights.cap,
            effective_by_step={
                step: sizes.item(segment) for step, sizes in weights.effective_by_step.items()
            },
            reasons=sentences(self.reasons, segment, index),
            caveats=sentences(self.caveats, segment, index),
            unlogged_mass=unlogged,
            largest_weights=tuple(weights.largest[segment, :units].tolist()),
        )
