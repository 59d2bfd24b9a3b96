"""Actions that a policy takes and the log never shows. The mean weight can be too noisy to reveal them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core import Moments
from .._types import Floats
from ..storage import stored
from .request import Weighting


@stored
class Absence(NamedTuple):
    """One action that one segment lacks."""

    segment: int
    weighting: int
    action: str
    #: The target's chance of taking it.
    mass: float
    #: Chance explains the absence only if the logger is so far from the target that a weight exceeds this.
    excusing_weight: float

    @property
    def subject(self) -> tuple[int, int, str]:
        return self.segment, self.weighting, self.action

    def is_telling(self, largest_weights: Floats) -> bool:
        return bool(self.excusing_weight >= largest_weights[self.segment, self.weighting])


class Unlogged(NamedTuple):
    """Both are (segments, weightings)."""

    #: The target's chance of taking an action whose absence is telling.
    mass: Floats
    #: The likeliest of those actions.
    examples: list[list[str]]


def largest_weights(weightings: list[Weighting], moments: Moments) -> Floats:
    """(segments, weightings), and at least 1."""
    tops = [moments.tail(weighting.weight_tail)[:, 0] for weighting in weightings]
    return np.fmax(np.column_stack(tops), 1)


def unlogged_of(absences: list[Absence], weightings: list[Weighting], moments: Moments) -> Unlogged | None:
    if not absences:
        return None
    largest = largest_weights(weightings, moments)
    mass = np.zeros(largest.shape)
    examples = np.full(largest.shape, "", object)
    for absence in sorted(absences, key=lambda absence: absence.mass):
        if absence.is_telling(largest):
            mass[absence.segment, absence.weighting] += absence.mass
            examples[absence.segment, absence.weighting] = absence.action
    return Unlogged(mass, examples.tolist()) if mass.any() else None
