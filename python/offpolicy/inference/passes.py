"""What an interval may need beyond the moments, and reading it from the log."""

from __future__ import annotations

import math
import operator
import zlib
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .. import _core
from .._types import Flags, Floats
from ..engine.layout import Layout
from ..engine.plan import DD, MEAN, Moments
from ..errors import within_limit
from ..sources import Batch, MemorySource
from .cressie_read import cressie_read_limits
from .design import Designer
from .ranges import ReturnRange, return_range

MOST_REPLICATES = 2**27
#: Each leaf has four tests: plain from below and above, then capped from below and above.
TESTS = 4


class Passes(Protocol):
    """A log that can be read again, or a saved summary that holds the answers."""

    def power_sums(self, cells: Sequence[int], segments: Flags | None = None) -> Floats | None:
        """Σψ², Σψ³ and Σψ⁴ by segment and cell, if they can be had exactly. Only `segments` need them."""

    def weight_spread(self, centres: Floats) -> Floats | None:
        """Σw⁴/(Σw²)² and the returns' plain variance around `centres`: (segments, weightings, 2)."""

    def bootstrap(self, resamples: int) -> tuple[list[int], Floats, Floats]:
        """The terms resampled; their replicates (segments, resamples, terms, 2); each cell's power sums."""

    def range(self, weighting: int) -> ReturnRange: ...

    def sketches(self, wanted: Flags) -> Floats:
        """The entries of the tests that are wanted, by (segment, leaf)."""

    def cressie_read(self, delta: float) -> Floats:
        """Each weighting's interval: (2, segments, weightings)."""


class LogPasses:
    def __init__(self, designer: Designer, moments: Moments, is_part: bool = False) -> None:
        self.designer, self.moments, self.reader, self.plan = (
            designer,
            moments,
            designer.reader,
            designer.plan,
        )
        #: Whether other parts of the log may be added later.
        self.is_part = is_part
        self._ranges: dict[object, ReturnRange] = {}

    def power_sums(self, cells: Sequence[int], segments: Flags | None = None) -> Floats:
        plan, lines, cells = self.plan, self.moments.lines, list(cells)

        def sums(batch: Batch, layout: Layout) -> Floats:
            return plan.core.power_sums(plan.arrays(batch, layout), lines, cells, segments)

        total: Floats = self.reader.reduce(plan.fields, sums, operator.add)
        return total.reshape(len(lines), len(cells), 3)

    def weight_spread(self, centres: Floats) -> Floats:
        plan, terms = self.reader.plan(), []
        for (s, basis), centre in zip(self.designer.bases, centres.T, strict=True):
            gap = basis.returns - s.per_segment(centre)
            terms.append([plan.term(s.mean(1.0, basis.weight * basis.weight)), plan.term(s.mean(gap * gap))])
        found = self.reader.summarize(plan).terms[:, terms]
        # Squares that underflow leave no concentration, which must not pass for a low one.
        spread = np.where(found[:, :, 0, DD] > 0, found[:, :, 0, DD], 1), found[:, :, 1, MEAN]
        return np.ascontiguousarray(np.stack(spread, -1))

    def bootstrap(self, resamples: int) -> tuple[list[int], Floats, Floats]:
        plan, segments, seed = self.plan, self.reader.segment_count, self.reader.seed
        terms = plan.shape.estimated_terms
        within_limit(
            "Resamples × segments × means",
            resamples * segments * len(terms),
            MOST_REPLICATES,
            "Ask for fewer of one.",
        )
        is_whole = not self.is_part and self.reader.whole(plan.fields) is not None
        lines = self.moments.lines if is_whole and isinstance(self.reader.log.source, MemorySource) else None
        # Parts that are summarised with one seed must still draw apart.
        salt = zlib.crc32(self.moments.lines.tobytes()) if self.is_part else 0

        def resample(batch: Batch, layout: Layout) -> tuple[Floats, Floats]:
            own = plan.summarize(batch, layout) if lines is None else lines
            seeds = np.random.default_rng([seed, batch.part, salt]).integers(2**63, size=segments).tolist()
            ids = np.arange(resamples, dtype=np.uint64)
            return own, plan.core.resample(
                plan.arrays(batch, layout), own, terms, seeds, ids, 0 if is_whole else None
            )

        def merge(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
            return plan.core.merge(a[0], b[0]), plan.core.merge_replicates(a, b, terms)

        replicates = self.reader.reduce(plan.fields, resample, merge)[1].reshape(
            segments, resamples, len(terms), 2
        )
        return terms, replicates, self.power_sums(range(len(plan.shape.formulas)))

    def range(self, weighting: int) -> ReturnRange:
        reward = self.designer.bases[weighting][0].metric
        watch = self.designer.design.weightings[weighting].return_watch
        if (reward, watch) not in self._ranges:
            seen = self.moments.extremes[:, watch]
            self._ranges[reward, watch] = return_range(
                self.reader, reward, (float(seen[:, 0].min()), float(seen[:, 1].max()))
            )
        return self._ranges[reward, watch]

    def sketches(self, wanted: Flags) -> Floats:
        plan, possible = self.reader.plan(), []
        for leaf, is_wanted in zip(self.designer.design.leaves, wanted.any(0).flat, strict=True):
            (s, own), cap = (
                self.designer.bases[leaf.weighting],
                self.designer.design.weightings[leaf.weighting].cap,
            )
            low, high, _ = self.range(leaf.weighting) if is_wanted else (-math.inf, math.inf, False)
            gaps, finite = [own.returns - low, high - own.returns], [math.isfinite(low), math.isfinite(high)]
            plain = [own.weight * gap + (own.floor and own.floor * (high - low)) for gap in gaps]
            if leaf.baseline is not None:
                other = self.designer.bases[leaf.baseline][1]
                opposite = [high - other.returns, other.returns - low]
                plain = [
                    x + other.weight * gap + (other.floor and other.floor * (high - low))
                    for x, gap in zip(plain, opposite, strict=True)
                ]
            if leaf.baseline is not None or own.floor:
                finite = [all(finite)] * 2
            # The sketch's grid of weights has a node at 1, so the cap goes there.
            for mean in (*map(s.mean, plain), *(s.mean(gap, own.weight / (cap or 1)) for gap in gaps)):
                plan.term(mean, is_shared=False)
            possible += finite + [end and cap is not None and leaf.baseline is None for end in finite]
        tests = wanted.repeat(TESTS, axis=1) & np.array(possible)
        if not tests.any():
            return np.empty((0, 5))

        def sketch(batch: Batch, layout: Layout) -> Floats:
            return plan.core.sketch(plan.arrays(batch, layout), tests)

        return self.reader.reduce(
            plan.fields, sketch, lambda a, b: _core.merge_sketches(np.concatenate([a, b]))
        ).reshape(-1, 5)

    def cressie_read(self, delta: float) -> Floats:
        own = zip(self.designer.bases, self.designer.design.weightings, strict=True)
        return np.stack(
            [
                cressie_read_limits(s, basis, weighting.cap, self.range(index), delta)
                for index, ((s, basis), weighting) in enumerate(own)
            ],
            -1,
        )
