"""Putting a sample's estimates together with their limits, and saying which can be relied on."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from .. import _core
from .._types import Flags, Floats
from ..errors import ReliabilityWarning
from ..results import Estimate
from ..results.notes import Note, note, noted
from ..results.table import EstimateTable, LiftTable
from .arithmetic import Ends
from .diagnostics import FEWEST_EFFECTIVE
from .error_rate import ErrorRate
from .limits import Limits
from .ranges import Origin
from .sample import Sample

ZERO_WIDTH = "The interval has no width, since the log shows no spread. That is no proof that there is none."

CONSTANT_RETURNS = (
    "Every logged return is the same, which says nothing of rare others. "
    "Pass reward_range, or a Boolean column."
)
NO_MODEL_ERROR = "Only the default interval allows for the error of a model of the environment."
FEW_TO_REFIT = "The log has too few independent units for resamples to show the model's error."
_FROM_SCORES = ("normal", "bootstrap", "percentile")
#: `Lift.more_data` is the size at which this share of comparisons settle.
POWER = 0.8


def estimate_table(sample: Sample, limits: Limits, growth: Floats | None) -> EstimateTable:
    quantities = sample.request.quantities
    value = sample.estimates.value
    is_declared = [
        sample.request.weightings[each.weightings[0]].declared_range is not None for each in quantities
    ]
    reasons = own_reasons(value, Ends(limits.low, limits.high), _possible_values(sample), is_declared)
    reasons += [*limits.reasons, *_doubts(sample), *_constant_rewards(sample, limits)]
    is_modelled = np.array([not quantity.rests_on_weights for quantity in quantities])
    if is_modelled.any():
        reasons += note(NO_MODEL_ERROR, is_modelled & np.isin(limits.method, _FROM_SCORES))
        reasons += note(FEW_TO_REFIT, is_modelled & (sample.moments.units[:, None] < FEWEST_EFFECTIVE))
    reliable = ~noted(reasons, value.shape)
    survives_missing_mass = reliable & limits.allows_for_missing_mass
    if sample.weights.reasons:
        has_good_weights = sample.weights.reliable
        for place, quantity in enumerate(quantities):
            if quantity.rests_on_weights:
                reliable[:, place] &= has_good_weights[:, quantity.weightings].all(1)
                is_sound = sample.weights.is_otherwise_sound[:, quantity.weightings].all(1)
                survives_missing_mass[:, place] &= is_sound
    standard_error = sample.estimates.standard_error
    if limits.noise is not None:
        standard_error = np.where(is_modelled, limits.noise.standard_error, standard_error)
    return EstimateTable(
        keys=[quantity.key for quantity in quantities],
        segments=sample.segments,
        value=value,
        low=limits.low,
        high=limits.high,
        standard_error=standard_error,
        method=limits.method,
        reliable=reliable,
        reasons=reasons,
        caveats=list(limits.caveats),
        weights=sample.weights,
        weight_sets=[quantity.weightings for quantity in quantities],
        tuned=[quantity.tuned for quantity in quantities],
        shares={place: _shares(sample, place) for place in sample.blends},
        lifts=None if growth is None else _lift_table(sample, growth, survives_missing_mass),
        is_trend=sample.request.is_trend,
        rests_on_weights=[quantity.rests_on_weights for quantity in quantities],
    )


def _shares(sample: Sample, place: int) -> dict[str, Floats]:
    sums = sample.request.quantities[place].blend
    assert sums is not None
    return dict(zip(sums.names, sample.blends[place].shares.T, strict=True))


def _lift_table(sample: Sample, growth: Floats, survives_missing_mass: Flags) -> LiftTable:
    lifts = [quantity.lift for quantity in sample.request.quantities if quantity.lift is not None]
    moments = sample.moments
    events = [lift.events for lift in lifts]
    return LiftTable(
        stakes=[lift.stakes for lift in lifts],
        baseline=moments.estimates([lift.baseline for lift in lifts]).value,
        events=np.round(moments.mean(events) * moments.total_weight(events)),
        growth=growth,
        survives_missing_mass=survives_missing_mass,
    )


def _doubts(sample: Sample) -> list[Note]:
    notes = []
    for place, quantity in enumerate(sample.request.quantities):
        for doubt in quantity.doubts:
            applies = np.zeros(sample.estimates.value.shape, bool)
            applies[:, place] = doubt.applies
            notes += note("{sentence}", applies, sentence=doubt.sentence)
    return notes


def has_constant_returns(sample: Sample, weighting: int) -> bool:
    """A rare other reward would leave the same log, unless a range rules it out."""
    least, greatest = sample.moments.range(sample.request.weightings[weighting].return_extremes)
    return least == greatest and sample.ranges[weighting].origin != Origin.DECLARED


def _constant_rewards(sample: Sample, limits: Limits) -> list[Note]:
    quantities = sample.request.quantities
    is_constant = [has_constant_returns(sample, quantity.weightings[0]) for quantity in quantities]
    if not any(is_constant):
        return []
    return note(CONSTANT_RETURNS, np.array(is_constant) & limits.method.astype(bool))


def own_reasons(value: Floats, interval: Ends, possible: Ends, is_declared: list[bool]) -> list[Note]:
    """What makes an estimate unreliable, whatever its weights."""
    is_defined = np.isfinite(value)
    reasons = note("The estimate is undefined: it divides by 0, or its weights overflow.", ~is_defined)
    is_outside = (value < possible.low) | (value > possible.high)
    if np.count_nonzero(is_outside):
        with np.errstate(invalid="ignore"):
            is_beyond_rounding = abs(value - value.clip(*possible)) > 1e-9 * abs(value)
        reasons += note(
            "The estimate lies outside the range of {kind} returns, [{low:g}, {high:g}].",
            is_outside & is_beyond_rounding,
            kind=np.where(is_declared, "possible", "logged"),
            low=possible.low,
            high=possible.high,
        )
    return reasons + note(ZERO_WIDTH, interval.low == interval.high)


def _possible_values(sample: Sample) -> Ends:
    """For a value, the declared range of returns, or else the logged one."""
    request = sample.request
    weightings = [request.weightings[quantity.weightings[0]] for quantity in request.quantities]
    extremes = [weighting.return_extremes for weighting in weightings]
    low = sample.moments.least(extremes)
    high = sample.moments.greatest(extremes)
    for place, (quantity, weighting) in enumerate(zip(request.quantities, weightings, strict=True)):
        known = weighting.declared_range if quantity.is_value else (-np.inf, np.inf)
        if known is None and not quantity.rests_on_weights:
            # A model joins the best steps of many episodes, and so may beat every logged one.
            known = (-np.inf, np.inf)
        if known is not None:
            low[:, place], high[:, place] = known
    return Ends(low, high)


@np.errstate(all="ignore")
def growth(value: Any, low: Any, high: Any, rate: ErrorRate) -> Floats:
    """The factor on the data that takes an interval off 0 with `POWER`, if it narrows as the root."""
    margin = np.where(value > 0, value - low, high - value)
    return np.asarray((margin / value * (1 + _core.normal_quantile(POWER) / rate.normal_errors)) ** 2)


def growth_beyond_normal(
    value: Any, standard_error: Any, margin: Any, rate: ErrorRate, power: float = POWER
) -> Floats:
    """The same, if the part of the `margin` beyond the normal one narrows in proportion.

    It solves |value| = (z + z_power)·error/√g + excess/g for g.
    """
    excess = np.maximum(margin - rate.normal_errors * standard_error, 0)
    noise = (rate.normal_errors + _core.normal_quantile(power)) * standard_error
    size = abs(value)
    return np.asarray(((noise + np.sqrt(noise**2 + 4 * size * excess)) / (2 * size)) ** 2)


def warn_of(first: Estimate, others: int, stacklevel: int) -> None:
    """`stacklevel` counts from the caller."""
    message = f"{first.label} is unreliable."
    if others:
        verb = "is" if others == 1 else "are"
        message += f" So {verb} {others:,} more."
    warnings.warn(f"{message} {' '.join(first.reasons)}", ReliabilityWarning, stacklevel=stacklevel + 1)
