"""The bias-corrected and accelerated bootstrap (Efron 1987)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Array, Flags, Floats
from ..engine.layout import Layout
from ..engine.shape import Formula, Shape
from ..engine.units import Units
from ..errors import InputError, within_limit
from ..inference.draft import Draft
from ..inference.error_rate import ErrorRate
from ..inference.limits import Limits
from ..inference.sample import OpenLog, Sample
from ..results.notes import note
from ..sources import Batch, MemorySource
from ..storage import stored
from .base import IntervalMethod, bias_caveats
from .buckets import Buckets

MOST_REPLICATES = 2**27
#: The power sums of a statistic whose influence is unknown: no acceleration.
UNKNOWN_INFLUENCE = {"squares": 1.0, "cubes": 0.0}
NOT_CORRECTED = "BCa's correction is undefined here, so these are plain bootstrap percentiles."

stored(_core.Replicates)


class Interval(NamedTuple):
    low: float
    high: float
    method: str | None


def bca(estimate: float, replicates: Floats, power_sums: Any, rate: ErrorRate) -> Interval:
    """The one place that labels a bootstrap. `power_sums` has the influence's `squares` and `cubes`."""
    replicates = np.ascontiguousarray(replicates)
    interval = _core.Bca(estimate, replicates, power_sums["squares"], power_sums["cubes"], rate.delta)
    return Interval(interval.low, interval.high, "bootstrap" if interval.is_corrected else "percentile")


def require_resamples(count: int, tail: float) -> None:
    """Refuses too few resamples to put one in a tail of this probability."""
    if (count + 1) * tail < 1 - 1e-9:
        raise InputError(
            f"{count:,} resamples cannot reach this confidence. Give at least {math.ceil(1 / tail):,}."
        )


@stored
class Resampled(NamedTuple):
    """All that the bootstrap needs from the log."""

    count: int  # type: ignore[assignment]
    replicates: _core.Replicates
    #: Of each quantity's influence values, by segment: `squares`, `cubes` and `fourths`.
    power_sums: Array


class Bootstrap(IntervalMethod):
    def prepare(self, draft: Draft) -> dict[str, Any]:
        """Where the number of units is known in advance, the first pass fills the buckets."""
        reader = draft.reader
        source = reader.log.source
        if reader.log.structure.unit_keys or not source.streams_here:
            return {}
        terms = terms_of(draft.request().formulas)
        buckets = Buckets.that_pay(source.expected_rows() or 0, terms, reader.segment_count)
        if buckets is None:
            return {}
        return {"dealing": reader.add_to_next_pass(buckets.dealing(draft.plan.program(), reader.seed))}

    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        resampled: Resampled | None = sample.kept.get("bootstrap")
        require_resamples(self.options.resamples if resampled is None else resampled.count, rate.per_side)
        resampled = resampled or self.resample(sample)
        quantities = sample.request.quantities
        value = sample.estimates.value
        units = sample.moments.units
        low = np.full(wanted.shape, np.nan)
        high = np.full(wanted.shape, np.nan)
        method = np.full(wanted.shape, None)
        for segment, place in np.argwhere(wanted).tolist():
            at = (segment, place)
            values = resampled.replicates.values(quantities[place].formula, segment, units[segment])
            low[at], high[at], method[at] = bca(value[at], values, resampled.power_sums[at], rate)
        caveats = note(NOT_CORRECTED, method == "percentile")
        return Limits(low, high, method, caveats + bias_caveats([quantity.bias for quantity in quantities]))

    def resample(self, sample: Sample, part: int | None = None) -> Resampled:
        """`part` marks a log to which others may be added, and makes each draw apart under one seed."""
        log = sample.open_log(
            "This summary has no bootstrap replicates. Make it with summarize(resamples=…)."
        )
        reader = log.reader
        program = log.program
        count = self.options.resamples
        segments = reader.segment_count
        formulas = sample.request.formulas
        terms = terms_of(formulas)
        within_limit(
            "Resamples × segments × means",
            count * segments * len(terms),
            MOST_REPLICATES,
            "Ask for fewer of one.",
        )
        is_whole = part is None and reader.whole(program.fields) is not None
        size = _core.Size.same if is_whole else _core.Size.poisson
        known = sample.moments if is_whole and isinstance(reader.log.source, MemorySource) else None
        seed = reader.seed
        ids = np.arange(count, dtype=np.uint64)

        def seeds_of(batch: int) -> list[int]:
            return list(
                np.random.default_rng([seed, batch, part or 0]).integers(2**63, size=segments).tolist()
            )

        if (units := _bucketed(sample, log, terms)) is not None:
            in_buckets = units.summarize(Shape(program.shape.terms, (), (), (), 0))
            size = _core.Size.same if part is None else _core.Size.poisson
            replicates = units.program.resample(units.inputs, in_buckets, terms, seeds_of(0), ids, size())
            return Resampled(
                count, replicates, units.program.power_sums(units.inputs, sample.moments, formulas, None)
            )

        def draw(batch: Batch, layout: Layout) -> _core.Replicates:
            moments = known or program.summarize(batch, layout)
            return program.core.resample(
                program.inputs(batch, layout), moments, terms, seeds_of(batch.part), ids, size()
            )

        replicates = reader.total(program.fields, draw)
        return Resampled(count, replicates, power_sums(log, sample.moments, formulas))


def _bucketed(sample: Sample, log: OpenLog, terms: list[int]) -> Units | None:
    moments = sample.moments
    reader = log.reader
    buckets = Buckets.that_pay(moments.units.sum(), terms, reader.segment_count)
    if buckets is None or moments.weight_exponent(terms).any():
        return None
    dealing = sample.kept.get("dealing") or buckets.dealing(log.program, reader.seed)
    return buckets.as_units(reader.result_of(dealing), log.program.shape.terms)


def terms_of(formulas: list[Formula]) -> list[int]:
    return sorted({term for formula in formulas for term in formula.terms})


def power_sums(
    log: OpenLog, whole: _core.Moments, formulas: list[Formula], segments: Flags | None = None
) -> Array:
    """A pass for the `squares`, `cubes` and `fourths` of each formula's influence values, by segment."""
    program = log.program

    def of_batch(batch: Batch, layout: Layout) -> Array:
        return program.core.power_sums(program.inputs(batch, layout), whole, formulas, segments)

    return log.reader.reduce(program.fields, of_batch, add_power_sums)


def add_power_sums(first: Array, second: Array) -> Array:
    total = first.copy()
    for power in ("squares", "cubes", "fourths"):
        total[power] += second[power]
    return total
