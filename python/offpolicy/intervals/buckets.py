"""A large log's units, dealt at random into buckets. These are independent too, and far fewer to resample."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Floats
from ..engine.layout import Layout
from ..engine.program import Program
from ..engine.side_work import SideWork
from ..engine.units import TermSums, Units
from ..sources import Batch

#: Buckets add a relative error of about √(2/buckets) to the variance. Segments share this many between them.
BUCKETS = 1 << 16
FEWEST_IN_A_SEGMENT = 1 << 12
#: With fewer units than this to a bucket, the units themselves are resampled.
FEWEST_UNITS_IN_EACH = 8
_MOST_SUMS = 1 << 22


class Buckets(NamedTuple):
    """How to deal: the program's `terms` into `count` buckets in each segment."""

    terms: list[int]
    segments: int
    count: int  # type: ignore[assignment]

    @classmethod
    def that_pay(cls, units: float, terms: list[int], segments: int) -> Buckets | None:
        count = max(BUCKETS >> (segments - 1).bit_length(), FEWEST_IN_A_SEGMENT)
        in_all = count * segments
        pays = units >= FEWEST_UNITS_IN_EACH * in_all and in_all * len(terms) <= _MOST_SUMS
        return cls(terms, segments, count) if pays else None

    def dealing(self, program: Program, seed: int) -> SideWork[Floats]:
        def deal(batch: Batch, layout: Layout) -> Floats:
            sums = np.zeros((self.segments, self.count, len(self.terms), len(TermSums._fields)))
            # No other pass needs these draws, so the order of the rows does not matter.
            batch_seed = int(np.random.default_rng([seed, batch.origin.part]).integers(2**63))
            program.core.deal(program.inputs(batch, layout), self.terms, batch_seed, sums)
            return sums

        return SideWork(program.fields, deal, lambda first, second: np.add(first, second, out=first))

    def as_units(self, sums: Floats, term_count: int) -> Units:
        """With each term in its place among the program's. The others have no weight."""
        by_term = np.ascontiguousarray(
            sums.reshape(-1, len(self.terms), len(TermSums._fields)).transpose(1, 2, 0)
        )
        dealt = {term: TermSums(*columns) for term, columns in zip(self.terms, by_term, strict=True)}
        nothing = np.zeros(self.segments * self.count)
        terms = [dealt.get(term, TermSums(nothing, nothing)) for term in range(term_count)]
        codes = np.arange(self.segments, dtype=np.uint32).repeat(self.count)
        return Units.of(terms, [], (codes, self.segments) if self.segments > 1 else None)
