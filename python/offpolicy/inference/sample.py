"""What one pass over the log found: all that an interval method starts from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from .. import _core
from .._cached import cached_property
from ..engine.program import Program
from ..errors import InputError
from ..log import Reward
from ..reader import Reader
from ..results.diagnostics import WeightTable
from .diagnostics import judge_weights, weight_numbers
from .draft import Draft, Reweighted
from .guarantee import Guarantee
from .ranges import ReturnRange, return_range
from .request import Request
from .unlogged import Unlogged, fields_to_sample, find_unlogged, spread_rows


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
    skipped_rows: int
    #: `None` for a summary, which brings `kept` and `kept_ranges` instead.
    log: OpenLog | None
    #: What interval methods prepared, or gathered while the log was open, under their own names.
    kept: Mapping[str, Any]
    unlogged: Unlogged | None
    kept_ranges: list[ReturnRange] | None = None

    @cached_property
    def estimates(self) -> _core.Estimates:
        """Each quantity's value and standard error."""
        return self.moments.estimates(self.request.formulas)

    @cached_property
    def weights(self) -> WeightTable:
        return judge_weights(
            weight_numbers(self.request.weightings, self.moments, self.skipped_rows, self.unlogged)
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
        return Guarantee(
            has_true_weights=request.weightings[weighting].is_exact,
            range_origin=self.ranges[weighting].origin,
            has_bounded_units=not request.is_pooled or request.largest_unit is not None,
            is_contradicted=is_too_heavy[:, weighting] | (self.skipped_rows > 0),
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
    moments, unlogged = _summarize(draft, program)
    return Sample(
        request=draft.request(),
        segments=None if reader.segments is None else reader.segments.labels,
        moments=moments,
        skipped_rows=reader.skipped_rows(moments.rows.sum()) if reader.log.skips_bad_rows else 0,
        log=OpenLog(reader, program, draft.reweighted, draft.zero_one_extremes),
        kept=kept or {},
        unlogged=unlogged,
    )


def _summarize(draft: Draft, program: Program) -> tuple[_core.Moments, Unlogged | None]:
    fields = fields_to_sample(list(draft.targets.values())) if draft.looks_for_unlogged_actions else {}
    if not fields:
        return draft.reader.summarize(program), None
    moments, rows = draft.reader.summarize_and_sample(program, list(chain(*fields.values())), spread_rows)
    targets = [
        s.target if weighted.is_ratio and s.target in fields else None for s, weighted in draft.reweighted
    ]
    largest = [moments.tail(weighting.weight_tail).max() for weighting in draft.weightings]
    return moments, find_unlogged(targets, rows, moments.rows.sum(), largest)
