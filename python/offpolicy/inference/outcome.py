"""Putting the numbers of one call together with their verdicts."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.plan import Moments
from ..errors import InputError, ReliabilityWarning, number_in, one_of, whole_number
from ..results import Estimate
from . import intervals
from .design import Design
from .diagnostics import NO_OVERLAP, Assessment, Diagnostics
from .intervals import METHODS, Intervals
from .passes import Passes

RESAMPLES = 2000
MOST_RESAMPLES = 10_000_000
ZERO_WIDTH = "The interval has no width, since the log shows no spread. That is no proof that there is none."
_METHOD_NOTES = {
    intervals.PERCENTILE: "BCa's correction is undefined here, so these are plain bootstrap percentiles.",
    intervals.APPROXIMATE: intervals.NOT_FIRM,
}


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
        self.numbers, self.method = np.array([found.value, found.low, found.high, found.error]), found.method
        cells, first = design.cells, [cell.weightings[0] for cell in design.cells]
        self._limits = weights.seen.take(first, 1)
        for index, cell in enumerate(cells):
            declared = design.weightings[first[index]].declared_range
            if declared is not None or not cell.is_value:
                self._limits[:, index] = declared if cell.is_value else (-np.inf, np.inf)
        slack = 1e-9 * abs(found.value)
        with np.errstate(invalid="ignore"):
            self._in_range = (
                (found.value + slack >= self._limits[..., 0])
                & (found.value - slack <= self._limits[..., 1])
                & (slack < np.inf)
            )
        self.reliable = self._in_range & (found.low != found.high)
        if not weights.reliable.all():
            self.reliable &= np.column_stack([weights.reliable[:, cell.weightings].all(1) for cell in cells])

    def estimate(self, segment: int, index: int) -> Estimate:
        cell, at = self.design.cells[index], (segment, index)
        value, low, high, error = self.numbers[:, segment, index].tolist()
        diagnostics = [self.weights.diagnostics(segment, weighting) for weighting in cell.weightings]
        reasons = [reason for own in diagnostics for reason in own.reasons]
        if not math.isfinite(value):
            reasons.append("The estimate is undefined: it divides by 0, or its weights overflow.")
        elif not self._in_range.item(at):
            kind = "possible" if self.design.weightings[cell.weightings[0]].declared_range else "logged"
            reasons.append(
                "The estimate lies outside the range of {} returns, [{:g}, {:g}].".format(
                    kind, *self._limits[at]
                )
            )
        if low == high:
            reasons.append(ZERO_WIDTH)
        method = self.method.item(at)
        notes = [_METHOD_NOTES[method]] if method in _METHOD_NOTES else []
        ranges = (self.design.weightings[own].declared_range for own in cell.weightings)
        if method in (intervals.GUARANTEED, intervals.ANYTIME) and not all(ranges):
            notes.append(intervals.IMPLIED_RANGE)
        if cell.bias and method in (intervals.NORMAL, intervals.BOOTSTRAP, intervals.PERCENTILE):
            notes.append(f"The interval leaves out the bias from {cell.bias}.")
        key = cell.key if self.segments is None else {**cell.key, "segment": self.segments[segment]}
        tuned = {name: picks[segment] for name, picks in cell.tuned.items()}
        return Estimate(
            key,
            value,
            low,
            high,
            METHODS[method],
            error,
            tuple(dict.fromkeys(reasons)),
            tuple(notes),
            tuned,
            diagnostics[0],
        )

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
    if not outcome.reliable.all():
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
