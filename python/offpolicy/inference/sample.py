"""What one pass over the log found: all that an interval method starts from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._cached import cached_property
from .._types import Floats
from ..engine.program import Program
from ..errors import InputError
from ..estimators.blending import Blend, blend
from ..log import Reward
from ..reader import Reader
from ..results.diagnostics import WeightTable
from .absent_actions import fields_to_sample, find_absences, spread_in_segments, spread_rows
from .diagnostics import judge_weights, weight_numbers
from .draft import Draft, Reweighted
from .guarantee import Guarantee
from .ranges import ReturnRange, return_range
from .request import Request
from .skipped import Skipped, count_skipped
from .unlogged import Absence, largest_weights


class Estimates(NamedTuple):
    """Each is (segments, quantities)."""

    value: Floats
    standard_error: Floats


class OpenLog(NamedTuple):
    """The means to take further passes."""

    reader: Reader
    #: Of the first pass.
    program: Program
    #: For each of the request's weightings.
    reweighted: list[Reweighted]
    zero_one_extremes: Mapping[Reward, int]


@dataclass(eq=False)
class Sample:
    """Tables in it have a line for each segment; an unsegmented log has one."""

    request: Request
    segments: list[Any] | None
    moments: _core.Moments
    skipped: Skipped
    #: `None` for a summary, which brings `kept` and `kept_ranges` instead.
    log: OpenLog | None
    #: What interval methods prepared, or gathered while the log was open, under their own names.
    kept: Mapping[str, Any]
    absences: list[Absence]
    kept_ranges: list[ReturnRange] | None = None

    @cached_property
    def estimates(self) -> Estimates:
        estimates = self.moments.estimates(self.request.formulas)
        value = estimates.value
        standard_error = estimates.standard_error
        for place, blended in self.blends.items():
            value[:, place] = blended.value
            standard_error[:, place] = blended.anchor_error
        return Estimates(value, standard_error)

    @cached_property
    def blends(self) -> dict[int, Blend]:
        """By the place of each quantity that is one."""
        blends = {}
        for place, quantity in enumerate(self.request.quantities):
            if (sums := quantity.blend) is not None:
                members = self.moments.estimates(sums.formulas)
                effective = self.weights.numbers.effective[:, quantity.weightings].min(1)
                keeps_ipw = np.asarray(self.weights.is_centred[:, quantity.weightings].all(1))
                blends[place] = blend(
                    members.value,
                    members.standard_error,
                    len(sums.names),
                    sums.unbiased,
                    effective,
                    keeps_ipw,
                )
        return blends

    @cached_property
    def weights(self) -> WeightTable:
        return judge_weights(
            weight_numbers(self.request.weightings, self.moments, self.segments, self.skipped, self.absences)
        )

    @cached_property
    def ranges(self) -> list[ReturnRange]:
        """Each weighting's range of returns."""
        if self.log is None:
            assert self.kept_ranges is not None
            return self.kept_ranges
        off_seen = {reward: self.moments.range(place) for reward, place in self.log.zero_one_extremes.items()}
        return [
            return_range(
                s.reader, s.metric, self.moments.range(weighting.return_extremes), off_seen.get(s.metric)
            )
            for (s, _), weighting in zip(self.log.reweighted, self.request.weightings, strict=True)
        ]

    def open_log(self, refusal: str) -> OpenLog:
        if self.log is None:
            raise InputError(refusal)
        return self.log

    def guarantee(self, weighting: int) -> Guarantee:
        request = self.request
        is_too_heavy = ~self.weights.is_centred & (self.weights.numbers.mean > 1)
        is_doubted = np.zeros(len(is_too_heavy), bool)
        for quantity in request.quantities:
            if quantity.rests_on_weights and weighting in quantity.weightings:
                for doubt in quantity.doubts:
                    is_doubted = is_doubted | doubt.applies
        return Guarantee(
            has_true_weights=request.weightings[weighting].is_exact,
            range_origin=self.ranges[weighting].origin,
            has_bounded_units=not request.is_pooled or request.largest_unit is not None,
            is_contradicted=is_too_heavy[:, weighting] | (self.skipped.rows > 0) | is_doubted,
        )

    def largest_unit(self) -> float:
        """The most episodes, or sample weight, in a unit: as declared, or else as seen."""
        if not self.request.is_pooled:
            return 1.0
        sizes = self.moments.heaviest_unit([self.request.weightings[0].mean_weight])
        seen = float(f"{sizes.max():.12g}")  # A share times a total is a little off a whole number.
        declared = self.request.largest_unit
        if declared is not None and seen > declared * (1 + 1e-9):
            raise InputError(f"A unit has size {seen:g}, above max_cluster_size={declared:g}.")
        return declared or seen


def read_sample(draft: Draft, kept: Mapping[str, Any] | None = None) -> Sample:
    """The first pass. `kept` is what the interval method prepared."""
    reader = draft.reader
    program = draft.plan.program()
    moments, absences = _summarize(draft, program)
    return Sample(
        request=draft.request(),
        segments=None if reader.segments is None else reader.segments.labels,
        moments=moments,
        skipped=count_skipped(reader, moments.rows.sum()),
        log=OpenLog(reader, program, draft.reweighted, draft.zero_one_extremes),
        kept=kept or {},
        absences=absences,
    )


def _summarize(draft: Draft, program: Program) -> tuple[_core.Moments, list[Absence]]:
    reader = draft.reader
    by_target = fields_to_sample(list(draft.targets.values())) if draft.looks_for_unlogged_actions else {}
    if not by_target:
        return reader.summarize(program), []
    segments = reader.segments
    fields = [*chain(*by_target.values()), *(segments.fields if segments else ())]
    pick = spread_rows if segments is None else partial(spread_in_segments, segments)
    moments, sampled = reader.summarize_and_sample(program, fields, pick)
    targets = [
        s.target if weighted.is_ratio and s.target in by_target else None for s, weighted in draft.reweighted
    ]
    largest = largest_weights(draft.weightings, moments)
    return moments, find_absences(targets, sampled, moments.rows, largest, draft.is_part)
