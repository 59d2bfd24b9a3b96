"""The default: the calibrated interval where enough units are effective, and betting elsewhere."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..inference.arithmetic import Ends
from ..inference.diagnostics import FEWEST_EFFECTIVE
from ..inference.draft import Draft
from ..inference.error_rate import ErrorRate
from ..inference.limits import Limits
from ..inference.sample import Sample
from ..inference.verdicts import growth_beyond_normal
from ..results.notes import Note, in_column, note
from .base import IntervalMethod
from .betting import Betting
from .calibrated.causes import why_wide
from .calibrated.checks import fails
from .calibrated.interval import Calibrated
from .calibrated.planning import calibrations
from .calibrated.recipe import Calibration
from .calibrated.refits import refitted

OLD_SUMMARY = (
    "This is the betting interval, since a summary of format version 1 lacks the sums for the narrower "
    "default. "
    "Summarise the log again to get that."
)
TOO_LITTLE = (
    "The interval is wide because the log shows too little for the calibrated one, so this is the betting "
    "interval: it takes 30 effective units, returns that vary and, for a lift, rows on which the policies "
    "differ."
)
NO_WEIGHTS = (
    "With no propensities, nothing measures the bias from {bias}, so there is no interval. "
    "Pass propensity= to Log, or EstimatedPropensity(classifier)."
)
CONTRADICTED = "The interval from the weights alone, [{low:.3g}, {high:.3g}], contradicts the model."
AT_FLOOR = "{count:,.0f} estimated propensities lie at their floor, so their weights are too small."


class _Column(NamedTuple):
    """One quantity's intervals, by segment."""

    ends: Ends
    method: str | None
    #: Elsewhere, the betting interval stands in.
    applies: Flags | bool = True
    caveats: tuple[Note, ...] = ()
    reasons: tuple[Note, ...] = ()
    allows_for_missing_mass: Flags | bool = False
    standard_error: Floats | float = np.nan


class Default(IntervalMethod):
    def prepare(self, draft: Draft) -> dict[str, Any]:
        return {"calibrations": calibrations(draft)}

    @np.errstate(all="ignore")
    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        recipes: list[Calibration] | None = sample.kept["calibrations"]
        if recipes is None:
            wide = Betting().limits(sample, wanted, rate)
            return wide._replace(caveats=[*note(OLD_SUMMARY, True), *wide.caveats])
        columns = [_column(sample, place, recipe, rate) for place, recipe in enumerate(recipes)]

        def table(values: list[Any], dtype: type) -> Array:
            filled: Array = np.empty(wanted.shape, dtype)
            for place, value in enumerate(values):
                filled[:, place] = value
            return filled

        limits = Limits(
            low=table([column.ends.low for column in columns], float),
            high=table([column.ends.high for column in columns], float),
            method=table([column.method for column in columns], object),
            caveats=_side_by_side([column.caveats for column in columns]),
            reasons=_side_by_side([column.reasons for column in columns]),
            allows_for_missing_mass=table([column.allows_for_missing_mass for column in columns], bool),
            standard_error=table([column.standard_error for column in columns], float),
        )
        applies = table([column.applies for column in columns], bool)
        if np.count_nonzero(wanted & ~applies):
            wide = Betting().limits(sample, wanted & ~applies, rate)
            limits = limits.where(applies, wide._replace(caveats=note(TOO_LITTLE, True)))
        return limits._replace(
            caveats=[*limits.caveats, *_side_by_side([_assumptions(sample, recipe) for recipe in recipes])],
            reasons=[*limits.reasons, *_side_by_side([_refutations(sample, recipe) for recipe in recipes])],
        )

    @np.errstate(all="ignore")
    def growth(self, sample: Sample, limits: Limits, rate: ErrorRate) -> Floats:
        """With more data, the interval nears the normal one."""
        value = sample.estimates.value
        error = np.fmax(sample.estimates.standard_error, limits.standard_error)
        margin = np.where(value > 0, value - limits.low, limits.high - value)
        if_calibrated = growth_beyond_normal(value, error, margin, rate)
        effective = sample.weights.numbers.effective
        fewest = np.column_stack([effective[:, each.weightings].min(1) for each in sample.request.quantities])
        if_betting = np.maximum(
            growth_beyond_normal(value, error, 0, rate), np.maximum(FEWEST_EFFECTIVE / fewest, 2)
        )
        return np.where(limits.method == "calibrated", if_calibrated, if_betting)


def _column(sample: Sample, place: int, recipe: Calibration, rate: ErrorRate) -> _Column:
    bias = sample.request.quantities[place].bias
    if recipe.model_errors is not None:
        ends, standard_error = refitted(sample, recipe, recipe.model_errors, rate)
        reasons = _contradictions(Calibrated(sample, recipe, rate), ends) if recipe.forms else []
        return _Column(ends, "calibrated", reasons=tuple(reasons), standard_error=standard_error)
    if not recipe.forms:
        nothing = np.full(len(sample.moments.units), np.nan)
        return _Column(
            Ends(nothing, nothing), None, reasons=tuple(note(NO_WEIGHTS, True, bias=bias or "its model"))
        )
    interval = Calibrated(sample, recipe, rate)
    return _Column(
        interval.ends,
        "calibrated",
        interval.applies,
        caveats=tuple(why_wide(interval, place, rate)),
        allows_for_missing_mass=interval.allows_for_missing_mass,
        standard_error=interval.standard_error,
    )


def _contradictions(weighted: Calibrated, modelled: Ends) -> list[Note]:
    low, high = weighted.ends
    is_apart = weighted.applies & ((low > modelled.high) | (high < modelled.low))
    return note(CONTRADICTED, is_apart[:, None], low=low[:, None], high=high[:, None])


def _assumptions(sample: Sample, recipe: Calibration) -> list[Note]:
    notes = note("It assumes {assumes}.", recipe.assumes is not None, assumes=recipe.assumes)
    if recipe.at_floor is not None:
        count = sample.moments.mean([recipe.at_floor]) * sample.moments.total_weight([recipe.at_floor])
        notes += note(AT_FLOOR, count > 0, count=count)
    return notes


def _refutations(sample: Sample, recipe: Calibration) -> list[Note]:
    """The first check that fails, in each segment."""
    notes = []
    has_failed = np.zeros(len(sample.moments.units), bool)
    for check in recipe.checks:
        is_first = fails(sample, check) & ~has_failed
        notes += note("{failure}", is_first[:, None], failure=check.failure)
        has_failed |= is_first
    return notes


def _side_by_side(columns: list[Any]) -> list[Note]:
    return [in_column(each, place, len(columns)) for place, notes in enumerate(columns) for each in notes]
