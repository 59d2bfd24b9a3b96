"""One policy's weighted returns, read from the log a batch at a time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._cached import cached_property
from .._types import Codes, Floats, Range
from ..engine.layout import Layout
from ..engine.plan import EXPONENT, MANTISSA, checker, values
from ..errors import InputError, within_limit
from ..estimators import SNIPW
from ..evaluation import first_pass
from ..inference.design import Designer
from ..inference.diagnostics import NO_OVERLAP
from ..inference.intervals import largest_unit
from ..inference.ranges import ReturnRange, return_range
from ..log import HoldsClosures, Log
from ..sources import Batch
from ..sources.source import Merge, T

MOST_IN_MEMORY = 2**28


class Episodes(NamedTuple):
    returns: Floats
    #: Importance weight times sample weight, in units of 2**exponent.
    masses: Floats
    #: Where units pool episodes or have sample weights: each episode's unit, and each unit's size.
    members: Codes | None = None
    sizes: Floats | None = None
    times: Floats | None = None

    @property
    def membership(self) -> tuple[Codes, int] | None:
        return None if self.members is None or self.sizes is None else (self.members, len(self.sizes))

    @classmethod
    def joined(cls, parts: Sequence[Episodes]) -> Episodes:
        if len(parts) == 1:
            return parts[0]
        start, renumbered = 0, []
        for part in parts:
            renumbered.append(part if part.members is None else part._replace(members=part.members + start))
            start += 0 if part.sizes is None else len(part.sizes)
        columns = zip(*renumbered, strict=True)
        return cls._make(None if own[0] is None else np.concatenate(own) for own in columns)


def declared_support(support: Any) -> Floats | None:
    if support is None:
        return None
    try:
        points = np.unique(np.array(list(support), np.float64))
    except (TypeError, ValueError):
        points = np.empty(0)
    if len(points) < 2 or not np.isfinite(points).all():
        raise InputError("support must list at least two finite returns.")
    return points


class Weighted(HoldsClosures):
    """The first pass, which checks the log and sizes it up, and the means to read it again."""

    def __init__(
        self,
        log: Log,
        policy: Any,
        max_weight: float | None,
        support: Any,
        rng: Any = None,
        may_be_empty: bool = False,
    ) -> None:
        self.support = declared_support(support)
        designer = Designer(log, {None: policy}, max_weight=max_weight, rng=rng)
        reward = log.single_reward("A distribution")
        designer.add_value({}, designer.arm(SNIPW(), None, next(iter(log.metrics)), {}))
        _, moments, weights = first_pass(designer)
        self.reader, self.scores, weighting = (
            designer.reader,
            designer.scores(None, reward),
            designer.design.weightings[0],
        )
        self.diagnostics = weights.diagnostics(0, 0)
        if not self.diagnostics.effective_sample_size and not may_be_empty:
            raise InputError(NO_OVERLAP)
        self.weighting, self.is_centred = weighting, bool(weights.centred[0, 0])
        self.voids_guarantee = bool(weights.voids_guarantee[0, 0])
        self.is_pooled, self.largest_unit = designer.design.is_pooled, largest_unit(designer.design, moments)
        self.seen: Range = tuple(moments.extremes[0, weighting.return_watch].tolist())
        self.exponent = float(moments.terms[0, weighting.return_term, EXPONENT])
        #: The episodes' total sample weight.
        self.count = float(moments.terms[0, weighting.weight_term, MANTISSA])
        self.fields = checker([self.scores.returns, self.scores.weight, *log.checked_inputs]).fields

    @cached_property
    def range(self) -> ReturnRange:
        if self.support is not None:
            return ReturnRange(self.support[0], self.support[-1], is_firm=True)
        found = return_range(self.reader, self.scores.metric, self.seen)
        return found if found.is_firm else ReturnRange(-math.inf, math.inf, is_firm=False)

    def reduce(
        self,
        work: Callable[[Episodes, int], T],
        merge: Merge[T],
        exponent: float | None = None,
        with_times: bool = False,
    ) -> T:
        """Merges `work(episodes, part)` over the batches."""
        log, support, is_pooled = self.reader.log, self.support, self.is_pooled
        returns, weight, sample_weight = self.scores.returns, self.scores.weight, log.sample_weight
        structure = log.structure
        time, scale = log.time if with_times else None, self.exponent if exponent is None else exponent

        def read(batch: Batch, _: Layout) -> T:
            # Clusters need not stand together, which spares a jump through memory for every row.
            layout = structure.episodes(batch)
            own = Episodes(
                _snapped(values(returns, batch, layout), support, batch, layout),
                values(weight, batch, layout, scale),
            )
            if is_pooled:
                members = structure.units(batch)[0]
                shares = None if sample_weight is None else values(sample_weight, batch, layout)
                sizes = np.bincount(members, shares).astype(np.float64)
                own = Episodes(
                    own.returns, own.masses if shares is None else own.masses * shares, members, sizes
                )
            if with_times:
                own = own._replace(
                    times=(batch.positions if time is None else batch.moments(time, True))[
                        layout.first_rows()
                    ].astype(np.float64)
                )
            return work(own, batch.part)

        return self.reader.reduce([*self.fields, *filter(None, [time])], read, merge)

    def collect(self, exponent: float | None = None, with_times: bool = False) -> Episodes:
        within_limit(
            "The number of rows to hold in memory",
            self.diagnostics.rows,
            math.inf if self.is_in_memory else MOST_IN_MEMORY,
            "Use a sample of the log.",
        )
        return Episodes.joined(
            self.reduce(lambda episodes, _: [episodes], operator.add, exponent, with_times)
        )

    @property
    def is_in_memory(self) -> bool:
        return self.reader.whole(self.fields) is not None


def _snapped(returns: Floats, support: Floats | None, batch: Batch, layout: Layout) -> Floats:
    """Each return as the point of the support that it is, but for rounding."""
    if support is None:
        return returns
    nearest = support[np.searchsorted((support[1:] + support[:-1]) / 2, returns)]
    off = np.flatnonzero(
        abs(nearest - returns) > np.maximum(1e-6 * np.diff(support).min(), 1e-7 * abs(nearest))
    )
    if len(off):
        shown = np.zeros(batch.rows)
        shown[layout.first_rows()] = returns
        raise batch.refusal(layout.first_rows()[off], "The return", "must be in the declared support", shown)
    return nearest
