"""How far one more return could lie from the fit, and how much of a target's mass the log lacks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._types import Floats, Range
from ...engine.shape import Formula
from ...inference.diagnostics import ROUNDING
from ...inference.ranges import UNBOUNDED, Origin
from ...inference.sample import Sample
from .reach import Influence
from .recipe import Component, Scatter

#: The error rate of the test for missing mass.
_FALSELY_MISSING = 0.001


class Room(NamedTuple):
    """By segment, distances from the fit."""

    below: Floats
    above: Floats


def known_range(sample: Sample, part: Component) -> Range:
    low, high, origin = sample.ranges[part.weighting]
    return UNBOUNDED if origin == Origin.SEEN else (low, high)


def seen_room(sample: Sample, scatter: Scatter, is_stretched: bool = False) -> Room:
    """To the extremes; if stretched, beyond each by its distance from the fifth most extreme."""
    ranks = sample.moments.outliers(scatter.outliers)
    centre = sample.moments.mean([scatter.mean]).ravel()
    least = ranks.least[:, 0]
    greatest = ranks.greatest[:, 0]
    if is_stretched:
        least = 2 * least - ranks.least[:, -1]
        greatest = 2 * greatest - ranks.greatest[:, -1]
    return Room(centre - least, greatest - centre)


def room_for(sample: Sample, part: Component, scatter: Scatter, is_stretched: bool) -> Room:
    """To a declared end, and otherwise as far as the `scatter` suggests."""
    seen = seen_room(sample, scatter, is_stretched)
    centre = sample.moments.mean([part.returns.mean]).ravel()
    least, greatest = known_range(sample, part)
    low_end, high_end = part.episode_range or (least, greatest)
    below = centre - low_end if np.isfinite(low_end) else np.minimum(seen.below, centre - least)
    above = high_end - centre if np.isfinite(high_end) else np.minimum(seen.above, greatest - centre)
    return Room(np.maximum(below, 0), np.maximum(above, 0))


def missing_mass(sample: Sample, place: int, mean_weight: Formula) -> Floats:
    """By segment: 1 less the mean weight, if that is surely below 1; or the mass on actions never logged."""
    numbers = sample.weights.numbers
    mean = numbers.mean[:, place]
    missing = np.zeros_like(mean) if numbers.unlogged_mass is None else numbers.unlogged_mass[:, place]
    if not np.count_nonzero(mean < 1 - ROUNDING):
        return missing
    estimates = sample.moments.estimates([mean_weight])
    influence = Influence.of(numbers.units, estimates.standard_error.ravel(), estimates.skew.ravel())
    one_more = (numbers.sets[place].largest[:, 0] - mean) / numbers.units
    is_short = mean + influence.reach(one_more, _FALSELY_MISSING, share=1) < 1 - ROUNDING
    return np.maximum(missing, np.where(is_short, 1 - mean, 0))
