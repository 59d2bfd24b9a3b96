"""The rules by which weights are judged, each with its sentence."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import Moments
from .._types import Flags
from ..estimators.mean_weight import is_near_one
from ..results.diagnostics import WeightNumbers, WeightSet, WeightTable
from ..results.notes import Note, note, noted
from ..tables import printable
from .request import Weighting
from .skipped import Skipped
from .unlogged import Absence, unlogged_of

#: Fewer effective units than 30, but for rounding, cannot carry an estimate.
FEWEST_EFFECTIVE = 30 * (1 - 1e-9)
#: From this Hill index on, averages of the weights settle too slowly to use (Vehtari et al. 2024).
HEAVY_TAIL = 0.7
#: Skipping a larger share of the rows could well bias the rest.
MOST_SKIPPED = 0.1
NO_OVERLAP = "There is no overlap: the target never takes the logged actions, so every weight is 0."


def weight_numbers(
    weightings: list[Weighting],
    moments: Moments,
    segments: list[Any] | None,
    skipped: Skipped,
    absences: list[Absence],
) -> WeightNumbers:
    unlogged = unlogged_of(absences, weightings, moments)
    mean_weights = [weighting.mean_weight for weighting in weightings]
    mean_returns = [weighting.mean_return for weighting in weightings]
    return WeightNumbers(
        sets=[_weight_set(weighting, moments) for weighting in weightings],
        skipped_rows=skipped.rows,
        units=moments.units,
        rows=moments.rows,
        mean=moments.mean(mean_weights),
        mean_error=moments.standard_error(mean_weights),
        effective=moments.effective_units(mean_returns),
        tail_index=moments.tail_index([weighting.weight_tail for weighting in weightings]),
        largest_share=moments.largest_share(mean_returns),
        unlogged_mass=None if unlogged is None else unlogged.mass,
        unlogged_examples=None if unlogged is None else unlogged.examples,
        skipped_shares=skipped.shares(segments, moments.rows) if skipped.rows else None,
        lost_segments=tuple(map(printable, skipped.lost_segments(segments))) if skipped.rows else (),
    )


def _weight_set(weighting: Weighting, moments: Moments) -> WeightSet:
    by_step = {step: moments.effective_units([term]).ravel() for step, term in weighting.step_terms.items()}
    largest = moments.tail(weighting.weight_tail)
    return WeightSet(weighting.key, weighting.cap, weighting.is_estimated, largest, by_step)


def judge_weights(numbers: WeightNumbers) -> WeightTable:
    mean = numbers.mean
    effective = numbers.effective
    units = numbers.units[:, None]
    has_weight = effective > 0
    reasons = note(NO_OVERLAP, ~has_weight)
    reasons += note(
        "The effective sample size is {effective:.3g}, of {units:,.0f} units.",
        has_weight & (effective < FEWEST_EFFECTIVE),
        effective=effective,
        units=units,
    )

    is_centred = is_near_one(mean, numbers.mean_error)
    is_off = has_weight & ~is_centred
    reasons += note(
        "The mean weight is {mean:.4g}, not 1: the probabilities are wrong.", is_off & ~(mean < 1), mean=mean
    )

    if np.count_nonzero(is_heavy := numbers.tail_index > HEAVY_TAIL):
        is_uncapped = np.array([weights.cap is None for weights in numbers.sets])
        is_heavy &= is_uncapped & (effective < 0.1 * units)
        reasons += note(
            "The weights have a heavy tail (index {index:.2f}).", is_heavy, index=numbers.tail_index
        )

    is_estimated = [weights.is_estimated for weights in numbers.sets]
    caveats = note("The propensities are estimated, and their error is left out.", is_estimated)
    if numbers.skipped_shares is not None:
        share = numbers.skipped_shares[:, None]
        reasons += note(
            "{share:.0%} of the rows were skipped, and the rest may not be typical.",
            share > MOST_SKIPPED,
            share=share,
        )
        caveats += note("{rows:,} bad rows were skipped.", True, rows=numbers.skipped_rows)
    for label in numbers.lost_segments[:1]:
        caveats += note("A segment that lost every row is left out, such as {label}.", True, label=label)
    is_otherwise_sound = ~noted(reasons, mean.shape)
    reasons += _missing_mass(numbers, is_off & (mean < 1))
    return WeightTable(numbers, is_centred, reasons, caveats, is_otherwise_sound)


def _missing_mass(numbers: WeightNumbers, is_too_light: Flags) -> list[Note]:
    reasons = note(
        "The mean weight is {mean:.4g}, not 1: the logger never or rarely takes some of the target's "
        "actions, or the probabilities are wrong.",
        is_too_light,
        mean=numbers.mean,
    )
    if numbers.unlogged_mass is None:
        return reasons
    return reasons + note(
        "The target puts {mass:.2%} on actions that the log never shows, such as {example}.",
        numbers.unlogged_mass > 0,
        mass=numbers.unlogged_mass,
        example=numbers.unlogged_examples,
    )
