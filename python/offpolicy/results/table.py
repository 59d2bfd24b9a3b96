"""All the estimates of one call: a line for each segment, and a column for each quantity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, starmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._types import Array, Flags, Floats
from ..storage import stored
from .diagnostics import Diagnostics, WeightTable
from .estimate import Estimate, Lift, Stakes, key_columns
from .notes import Note, sentences


class Grid(Protocol):
    #: Each quantity's labels.
    keys: list[dict[str, Any]]
    segments: list[Any] | None
    #: Whether the segments are periods.
    is_trend: bool

    def estimate(self, segment: int, quantity: int) -> Estimate: ...

    def diagnostics(
        self, segments: Sequence[int], quantities: Sequence[int]
    ) -> dict[tuple[Any, ...], Diagnostics]: ...

    def columns(self, segments: Sequence[int], quantities: Sequence[int]) -> dict[str, list[Any]]:
        """The columns of `Evaluation.records` that differ between segments."""


@stored
class LiftTable(NamedTuple):
    """What a `Lift` has beyond an `Estimate`. Its arrays are (segments, quantities)."""

    stakes: list[Stakes]
    baseline: Floats
    events: Floats
    growth: Floats
    survives_missing_mass: Flags

    def lift(self, estimate: Estimate, segment: int, quantity: int) -> Lift:
        return Lift(
            **vars(estimate),
            **self.stakes[quantity]._asdict(),
            baseline=self.baseline.item(segment, quantity),
            events=self.events.item(segment, quantity),
            growth=self.growth.item(segment, quantity),
            survives_missing_mass=self.survives_missing_mass.item(segment, quantity),
        )


@stored
@dataclass(eq=False)
class EstimateTable:
    """Its arrays are (segments, quantities). An `Estimate` is built only when it is asked for."""

    keys: list[dict[str, Any]]
    segments: list[Any] | None
    value: Floats
    low: Floats
    high: Floats
    standard_error: Floats
    method: Array
    reliable: Flags
    #: Besides those of the weights.
    reasons: list[Note]
    caveats: list[Note]
    weights: WeightTable
    #: For each quantity, its columns of `weights`. The first is the target's.
    weight_sets: list[list[int]]
    #: For each quantity, what was tuned in each segment.
    tuned: list[dict[str, list[float]]]
    #: `None` unless the quantities are lifts.
    lifts: LiftTable | None
    is_trend: bool
    #: For each quantity, whether what speaks against its weights speaks against it.
    rests_on_weights: list[bool]

    def estimate(self, segment: int, quantity: int) -> Estimate:
        key = self.keys[quantity]
        estimate = Estimate(
            key=key if self.segments is None else {**key, "segment": self.segments[segment]},
            value=self.value.item(segment, quantity),
            low=self.low.item(segment, quantity),
            high=self.high.item(segment, quantity),
            method=self.method.item(segment, quantity),
            standard_error=self.standard_error.item(segment, quantity),
            reasons=() if self.reliable.item(segment, quantity) else self._reasons(segment, quantity),
            caveats=sentences(self.caveats, segment, quantity),
            tuned={name: picks[segment] for name, picks in self.tuned[quantity].items()},
            diagnostics=self.weights.diagnostics(segment, self.weight_sets[quantity][0]),
        )
        return estimate if self.lifts is None else self.lifts.lift(estimate, segment, quantity)

    def _reasons(self, segment: int, quantity: int) -> tuple[str, ...]:
        reasons: list[str] = []
        for index in self.weight_sets[quantity] if self.rests_on_weights[quantity] else ():
            reasons += self.weights.diagnostics(segment, index).reasons
        reasons += sentences(self.reasons, segment, quantity)
        return tuple(dict.fromkeys(reasons))

    def diagnostics(
        self, segments: Sequence[int], quantities: Sequence[int]
    ) -> dict[tuple[Any, ...], Diagnostics]:
        by_labels = {}
        for index in dict.fromkeys(self.weight_sets[quantity][0] for quantity in quantities):
            labels = tuple(self.weights.numbers.sets[index].key.values())
            for segment in segments:
                key = labels if self.segments is None else (*labels, self.segments[segment])
                by_labels[key] = self.weights.diagnostics(segment, index)
        return by_labels

    def columns(self, segments: Sequence[int], quantities: Sequence[int]) -> dict[str, list[Any]]:
        chosen = np.ix_(segments, quantities)
        names = ("value", "low", "high", "standard_error", "method", "reliable")
        columns = {name: getattr(self, name)[chosen].ravel().tolist() for name in names}
        labels = [key_columns({"segment": (self.segments or [])[segment]}) for segment in segments]
        columns |= {name: [label[name] for label in labels for _ in quantities] for name in labels[0]}
        tuned = [self.tuned[quantity] for quantity in quantities]
        for name in set().union(*tuned):
            columns[name] = [
                picks[name][segment] if name in picks else None for segment in segments for picks in tuned
            ]
        return columns


@stored
@dataclass(eq=False)
class EstimateList:
    """Estimates that were worked out one by one: segment by segment, and within each, quantity by
    quantity."""

    estimates: Sequence[Estimate]
    segments: list[Any] | None = None
    is_trend: bool = False

    def __post_init__(self) -> None:
        first = self.estimates[: len(self.estimates) // len(self.segments or [None])]
        self.keys = [{axis: label for axis, label in each.key.items() if axis != "segment"} for each in first]

    def estimate(self, segment: int, quantity: int) -> Estimate:
        return self.estimates[segment * len(self.keys) + quantity]

    def diagnostics(
        self, segments: Sequence[int], quantities: Sequence[int]
    ) -> dict[tuple[Any, ...], Diagnostics]:
        chosen = starmap(self.estimate, product(segments, quantities))
        return {tuple(estimate.key.values()): estimate.diagnostics for estimate in chosen}

    def columns(self, segments: Sequence[int], quantities: Sequence[int]) -> dict[str, list[Any]]:
        records = [estimate.record() for estimate in starmap(self.estimate, product(segments, quantities))]
        return {name: [record[name] for record in records] for name in records[0]}
