"""The likely cause of a fault, from the marks that each kind leaves on the propensities."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..engine.expr import STEP, spread
from ..estimators.target import Target
from .alarms import ACTION_COUNTS, Alarm

#: Rounding to this many decimals or fewer can bias an estimate.
_DECIMALS = 3
#: A floor holds at least this share of the rows.
_PILED = 0.02


class Marks(NamedTuple):
    """Of the propensities, by segment."""

    least: Floats
    share_at_least: Floats
    is_round: Flags
    varies: Flags


def marks_of(target: Target) -> Marks:
    """Takes two passes."""
    s = target
    propensity = spread(target.propensity(), STEP)
    plan = s.reader.plan()
    extremes = plan.extremes(propensity)
    # The cosine is 1 just at the multiples of the last decimal.
    off_grid = plan.extremes(1 - (propensity * (2 * np.pi * 10**_DECIMALS)).cos())
    moments = s.reader.summarize(plan.program())
    least = moments.least([extremes]).ravel()
    is_least = propensity <= s.per_segment(least * (1 + 1e-6))
    share = s.reader.measure([s.mean(s.total(is_least)) / s.mean(s.total(1.0))]).value.ravel()
    return Marks(
        least,
        share,
        moments.greatest([off_grid]).ravel() < 1e-6,
        moments.greatest([extremes]).ravel() > least,
    )


class Cause(NamedTuple):
    name: str
    explanation: str


def likely_cause(alarms: list[Alarm], marks: Marks, is_sound: Flags, mean_weight: float) -> Cause:
    """For one segment's alarms. Segments that passed, if there are any, show what is usual."""
    segment = alarms[0].segment
    least = marks.least[segment]
    has_usual = bool(is_sound.any())
    is_round = marks.is_round[segment] and marks.varies[segment]
    if is_round and has_usual and not marks.is_round[is_sound].all():
        return _rounded()
    is_piled = marks.share_at_least[segment] > _PILED and mean_weight < 1
    if (
        is_piled
        and has_usual
        and least > 1.05 * marks.least[is_sound].min()
        and not _are_piled(marks, is_sound)
    ):
        return _floored(least)
    for alarm in alarms:
        if alarm.test == ACTION_COUNTS and alarm.has_excess:
            return Cause(
                "overridden",
                f"Likely, something replaced the drawn action with {alarm.action} after the draw.",
            )
        if alarm.test == ACTION_COUNTS and alarm.has_excess is not None:
            return Cause(
                "filtered",
                f"Likely, rows with some actions, such as {alarm.action}, were filtered out after the draw.",
            )
    if is_round and not has_usual:
        return _rounded()
    if is_piled and marks.varies[segment] and not _are_piled(marks, is_sound):
        return _floored(least)
    explanation = (
        "Likely, the propensities are stale: another policy than the one that acted worked them out."
    )
    if mean_weight < 1:
        explanation += " The audited policy may also take actions that the logger never does."
    return Cause("stale", explanation)


def _are_piled(marks: Marks, among: Flags) -> bool:
    """An ε-greedy logger gives many rows its least propensity by design."""
    return bool(among.any() and np.median(marks.share_at_least[among]) > _PILED)


def _rounded() -> Cause:
    return Cause(
        "rounded", f"Likely, the propensities were rounded: none has more than {_DECIMALS} decimals."
    )


def _floored(least: float) -> Cause:
    return Cause("floored", f"Likely, small propensities were raised to a floor of {least:.3g}.")
