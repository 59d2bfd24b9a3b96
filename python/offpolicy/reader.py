"""One call's passes over a log."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._cached import cached_property
from ._types import Codes, Flags, Indices
from .engine import cluster_table
from .engine.expr import Expr, Input
from .engine.layout import Layout
from .engine.plan import Plan
from .engine.program import Program
from .engine.segments import Segments
from .engine.side_work import SideWork, together
from .errors import BadRows, InputError, seed_from, within_limit
from .log import Log
from .screen import Screen
from .sources import Batch, Field
from .sources.ids import Index, concatenate, distinct
from .sources.source import Merge, Piece, T

if TYPE_CHECKING:
    from .engine.pushdown.passes import Pushdown

MOST_SUMS = 2**28
#: The fewest and the most that an engine is asked to draw.
_SAMPLED_ROWS = (4096, 1 << 18)


class Reader:
    """A log as one call sees it: cut into segments, cleaned of bad rows if asked, or resampled."""

    def __init__(
        self,
        log: Log,
        rng: Any = None,
        *,
        inputs: Iterable[Expr] = (),
        by: Any = None,
        counts: Codes | None = None,
    ) -> None:
        self.log = log
        self._rng = rng
        #: How often each unit is drawn, when the log stands for a resample of itself.
        self.counts = counts
        #: Whatever this call has fitted, to share between estimators.
        self.fitted: dict[Any, Any] = {}
        #: How many passes estimators have taken to look at the rewards or weights.
        self.measurements = 0
        self._screen: Input | None = None
        self._layout: Input | None = None
        self.segments: Segments | None = None
        by_fields = Field.each(by, "by", split=True)
        self.screen = Screen(log, inputs, by_fields) if log.skips_bad_rows else None
        if self.screen is not None:
            self._screen = Input(self.screen, self.screen.fields)
        self._side_work: list[SideWork[Any]] = []
        self._side_results: dict[SideWork[Any], Any] = {}
        self._has_plain_rows = not (log.structure.is_episodic or log.skips_bad_rows) and counts is None
        self._engine: Pushdown | None = None
        if log.source.computes and self._has_plain_rows:
            from .engine.pushdown import passes  # It loads Polars.

            self._engine = passes.Pushdown(log.source, log.structure.cluster)
        if by_fields:
            self.segments = Segments(by_fields, self.reduce_distinct, log.source.untyped)
            self._layout = None

    @cached_property
    def seed(self) -> int:
        return seed_from(self._rng)

    @property
    def segment_count(self) -> int:
        return 1 if self.segments is None else len(self.segments.labels)

    @property
    def _segment_codes(self) -> Input | None:
        return None if self.segments is None else self.segments.codes

    def _layouts(self) -> Input:
        if self._layout is None:
            structure = self.log.structure
            counts = self.counts
            codes = self._segment_codes

            def layout(batch: Batch) -> Layout:
                laid_out = (
                    structure.layout(batch, codes(batch), codes.fields) if codes else structure.layout(batch)
                )
                return (
                    laid_out
                    if counts is None
                    else laid_out.choose(_core.repeat_indices(counts).view(np.intp))
                )

            self._layout = Input(layout, [*structure.fields, *(codes.fields if codes else ())])
        return self._layout

    def whole(self, fields: Iterable[Field]) -> Batch | None:
        """All the rows, if they are in memory."""
        screen = self._screen
        batch = self.log.source.whole([*fields, *self._layouts().fields, *(screen.fields if screen else ())])
        return screen(batch) if screen and batch is not None else batch

    def reduce(
        self,
        fields: Iterable[Field],
        work: Callable[[Batch, Layout], T],
        merge: Merge[T],
        grouped: bool = True,
    ) -> T:
        """Merges `work` over the batches. Unless `grouped`, units may be cut, and the layout is flat."""
        screen = self._screen
        grouped = grouped or screen is not None
        layouts = self._layouts() if grouped else None

        def run(batch: Batch) -> T | None:
            batch = screen(batch) if screen else batch
            return work(batch, layouts(batch) if layouts else Layout(batch.rows)) if batch.rows else None

        fields = [*fields, *(layouts.fields if layouts else ()), *(screen.fields if screen else ())]
        result = self.log.source.reduce(fields, self.log.structure.unit_keys if grouped else (), run, merge)
        if result is None:
            raise InputError("The log is empty" + (" once its bad rows are skipped." if screen else "."))
        return result

    def total(self, fields: Iterable[Field], work: Callable[[Batch, Layout], T]) -> T:
        """Adds `work` up over the batches."""
        add: Merge[T] = operator.add
        return self.reduce(fields, work, add)

    def plan(self, tail_length: int = 0) -> Plan:
        return Plan(self.log.sample_weight, tail_length)

    def add_to_next_pass(self, job: SideWork[T]) -> SideWork[T]:
        """The next pass for a program's sums will do this too."""
        self._side_work.append(job)
        return job

    def result_of(self, job: SideWork[T]) -> T:
        """From the pass that did it too, or else from a pass of its own."""
        if job in self._side_results:
            return self._side_results[job]  # type: ignore[no-any-return]
        return self.reduce(job.fields, job.work, job.merge)

    def summarize(self, program: Program) -> _core.Moments:
        self._require_room(program)
        moments = self._summarize_in_engine(program)
        return self._summarize_rows(program) if moments is None else moments

    def summarize_and_sample(
        self, program: Program, fields: Sequence[Field], pick: Callable[[Batch], Indices]
    ) -> tuple[_core.Moments, Batch]:
        """One pass for the sums, and for these `fields` of the rows that `pick` takes from each batch.

        An engine that computes the sums draws the rows at random instead.
        """
        if (whole := self.whole([*program.fields, *fields])) is not None:
            return self.summarize(program), whole.take(pick(whole))
        self._require_room(program)
        if self._engine and (moments := self._summarize_in_engine(program)) is not None:
            rows = moments.rows.sum()
            drawn = self._engine.sample(fields, np.clip(rows / 512, *_SAMPLED_ROWS) / rows)
            return moments, self.log.source.collect(fields, pick) if drawn is None else drawn
        columns = list(self.log.source.select(fields))

        def take(batch: Batch, _: Layout) -> list[Piece]:
            return [Piece.of(batch.take(pick(batch)), columns)]

        sample = SideWork(fields, take, operator.add, needs_units=False)
        moments = self._summarize_rows(program, sample)
        return moments, self.log.source.assemble(self.result_of(sample))

    def _summarize_in_engine(self, program: Program) -> _core.Moments | None:
        if self._engine is None or not self.has_engine:
            return None
        return self._engine.summarize(program, self._segment_codes, self.segment_count)

    def _summarize_rows(self, program: Program, *more: SideWork[Any]) -> _core.Moments:
        jobs = [*self._side_work, *more]
        self._side_work = []
        side = together(jobs)
        outcome = None
        cluster = self.log.structure.cluster
        if (
            cluster
            and self._has_plain_rows
            and not side.needs_units
            and cluster_table.suits(program, self.log.source, cluster)
            and self.whole(program.fields) is None
        ):
            outcome = cluster_table.summarize(program, self.log.source, cluster, self._segment_codes, side)
        if outcome is None:
            both = together([SideWork(program.fields, program.summarize, operator.add), side])
            outcome = self.reduce(both.fields, both.work, both.merge)
        moments, results = outcome
        self._side_results |= dict(zip(jobs, results, strict=True))
        return moments  # type: ignore[no-any-return]

    @property
    def has_engine(self) -> bool:
        """Whether the next sums may be computed where the log lies. Side work needs the rows anyway."""
        return self._engine is not None and not self._side_work

    def sketch(self, program: Program, wanted: Flags) -> _core.Sketch:
        """Of the program's terms, where they are `wanted`, by (segment, term)."""
        if self._engine and (sketch := self._engine.sketch(program, self._segment_codes, wanted)) is not None:
            return sketch
        return self.total(program.fields, partial(program.sketch, wanted))

    def reduce_distinct(
        self, fields: Sequence[Field], work: Callable[[Batch, Layout], T], merge: Merge[T]
    ) -> T:
        """`reduce`, for work that needs each distinct row of the fields only once."""
        if self._engine and (rows := self._engine.distinct(fields)) is not None:
            # Only a pass can count the bad rows.
            with suppress(BadRows):
                return work(rows, Layout(rows.rows))
        return self.reduce(fields, work, merge, grouped=False)

    def _require_room(self, program: Program) -> None:
        sums = self.segment_count * program.shape.sums_per_segment
        remedy = "Ask for fewer segments, policies or estimators at once."
        within_limit("Segments × sums", sums, MOST_SUMS, remedy)

    def measure(self, exprs: Sequence[Expr], with_errors: bool = False) -> _core.Estimates:
        """One pass for these functions of means."""
        plan = self.plan()
        formulas = [plan.formula(expr, with_errors) for expr in exprs]
        return self.summarize(plan.program()).estimates(formulas)

    def distinct(self, field: Field) -> Index:
        """The field's ids, in order of appearance."""
        merge = lambda a, b: distinct(concatenate(a, b))  # noqa: E731
        return Index(self.reduce_distinct([field], lambda batch, _: distinct(batch.keys(field, True)), merge))

    @cached_property
    def longest(self) -> int:
        """The number of steps that no episode exceeds."""
        structure = self.log.structure
        if not structure.episode:
            return structure.steps or 1
        return structure.horizon or self.reduce([], lambda _, layout: int(layout.lengths.max()), max)
