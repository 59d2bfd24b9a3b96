"""Putting the numbers of one call together with their verdicts."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from ..engine.plan import Moments
from ..errors import InputError, ReliabilityWarning, number_in, one_of, whole_number
from ..results import Estimate, key_columns
from . import intervals
from .design import Cell, Design
from .diagnostics import NO_OVERLAP, Assessment, Diagnostics
from .intervals import METHODS, Intervals
from .passes import Passes

RESAMPLES = 2000
MOST_RESAMPLES = 10_000_000
ZERO_WIDTH = "The interval has no width, since the log shows no spread. That is no proof that there is none."
_METHOD_NOTES: dict[int, tuple[str, ...]] = {
    intervals.PERCENTILE: ("BCa's correction is undefined here, so these are plain bootstrap percentiles.",),
    intervals.APPROXIMATE: (intervals.NOT_FIRM,),
}
_GUARANTEES = intervals.GUARANTEED, intervals.ANYTIME
_AROUND_THE_ESTIMATE = intervals.NORMAL, intervals.BOOTSTRAP, intervals.PERCENTILE


def error_rate(confidence: float) -> float:
    return 1 - number_in("confidence", confidence, 0, 1, "()")


def check_options(interval: str | None, confidence: float, resamples: int) -> float:
    """Returns the error rate."""
    one_of("interval", interval, intervals.KINDS)
    whole_number("resamples", resamples, 2, MOST_RESAMPLES)
    return error_rate(confidence)


class Outcome:
    """Every estimate of a call, as arrays. An `Estimate` is built only when it is asked for."""

    def __init__(
        self, design: Design, segments: list[Any] | None, weights: Assessment, found: Intervals
    ) -> None:
        #: For lifts: see `Intervals.growth`.
        self.growth = None if design.cells[0].is_value else found.growth()
        self.design, self.segments, self.weights = design, segments, weights
        self.keys = [cell.key for cell in design.cells]
        self.numbers, self.method = found.numbers[:4], found.method
        self._limits, flags = _core.verdicts(found.estimated, weights.reliable)
        self._in_range, self.reliable = flags[0], flags[1]

    def estimate(self, segment: int, index: int) -> Estimate:
        cell, method = self.design.cells[index], self.method.item(segment, index)
        value, low, high, error = self.numbers[:, segment, index].tolist()
        return Estimate(
            cell.key if self.segments is None else {**cell.key, "segment": self.segments[segment]},
            value,
            low,
            high,
            METHODS[method],
            error,
            () if self.reliable.item(segment, index) else self._reasons(segment, index),
            self._caveats(cell, method),
            {name: picks[segment] for name, picks in cell.tuned.items()} if cell.tuned else {},
            self.weights.diagnostics(segment, cell.weightings[0]),
        )

    def _reasons(self, segment: int, index: int) -> tuple[str, ...]:
        cell, (value, low, high, _) = self.design.cells[index], self.numbers[:, segment, index].tolist()
        reasons = [
            reason for own in cell.weightings for reason in self.weights.diagnostics(segment, own).reasons
        ]
        if not math.isfinite(value):
            reasons.append("The estimate is undefined: it divides by 0, or its weights overflow.")
        elif not self._in_range[segment, index]:
            kind = "possible" if self.design.weightings[cell.weightings[0]].declared_range else "logged"
            least, most = self._limits[segment, index]
            reasons.append(f"The estimate lies outside the range of {kind} returns, [{least:g}, {most:g}].")
        if low == high:
            reasons.append(ZERO_WIDTH)
        return tuple(dict.fromkeys(reasons))

    def _caveats(self, cell: Cell, method: int) -> tuple[str, ...]:
        if method in _GUARANTEES:
            is_declared = all(self.design.weightings[own].declared_range for own in cell.weightings)
            return () if is_declared else (intervals.IMPLIED_RANGE,)
        notes = _METHOD_NOTES.get(method, ())
        if cell.bias and method in _AROUND_THE_ESTIMATE:
            return (*notes, f"The interval leaves out the bias from {cell.bias}.")
        return notes

    def columns(self, segments: Sequence[int], cells: Sequence[int]) -> dict[str, list[Any]]:
        at, tuned = np.ix_(segments, cells), [self.design.cells[cell].tuned for cell in cells]
        names = "value", "low", "high", "standard_error", "reliable"
        layers = zip(names, [*self.numbers, self.reliable], strict=True)
        found = {name: layer[at].ravel().tolist() for name, layer in layers}
        found["method"] = [METHODS[method] for method in self.method[at].ravel().tolist()]
        labels = [key_columns({"segment": (self.segments or [])[segment]}) for segment in segments]
        found |= {name: [label[name] for label in labels for _ in cells] for name in labels[0]}
        for name in set().union(*tuned):
            found[name] = [
                own[name][segment] if name in own else None for segment in segments for own in tuned
            ]
        return found

    def diagnostics(
        self, segments: Sequence[int], cells: Sequence[int]
    ) -> dict[tuple[Any, ...], Diagnostics]:
        weightings = dict.fromkeys(self.design.cells[cell].weightings[0] for cell in cells)
        return {
            (
                *self.design.weightings[index].key.values(),
                *([] if self.segments is None else [self.segments[segment]]),
            ): self.weights.diagnostics(segment, index)
            for index in weightings
            for segment in segments
        }


def conclude(
    design: Design,
    segments: list[Any] | None,
    moments: Moments,
    weights: Assessment,
    passes: Passes,
    interval: str | None,
    delta: float,
    resamples: int,
    depth: int = 1,
) -> Outcome:
    """Computes the intervals, and warns if any is unreliable. `depth` counts our own frames above this."""
    if (
        segments is None
        and not np.count_nonzero(weights.effective)
        and np.isnan(moments.estimates()[0]).any()
    ):
        raise InputError(NO_OVERLAP)
    found = Intervals(design, moments, weights, passes, delta)
    found.compute(interval, resamples)
    outcome = Outcome(design, segments, weights, found)
    if np.count_nonzero(outcome.reliable) < outcome.reliable.size:
        doubtful = np.argwhere(~outcome.reliable)
        first = outcome.estimate(*doubtful[0].tolist())
        others = f" So {'is' if len(doubtful) == 2 else 'are'} {len(doubtful) - 1:,} more." * (
            len(doubtful) > 1
        )
        warnings.warn(
            f"{first.label} is unreliable.{others} {' '.join(first.reasons)}",
            ReliabilityWarning,
            stacklevel=2 + depth,
        )
    return outcome
