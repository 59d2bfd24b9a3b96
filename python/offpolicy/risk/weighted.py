"""One policy's weighted returns, read from the log a batch at a time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._cached import cached_property
from .._types import Floats
from ..engine.layout import Layout
from ..engine.plan import checker, values
from ..engine.side_work import SideWork
from ..errors import InputError, within_limit
from ..estimators import SNIPW, Scores
from ..inference.diagnostics import NO_OVERLAP
from ..inference.draft import Draft
from ..inference.sample import read_sample
from ..intervals.calibrated.checks import Checks
from ..log import HoldsClosures, Log
from ..sources import Batch
from ..sources.source import Merge, T
from .doubts import diagnostics_of
from .episodes import Episodes
from .grounds import Grounds
from .sparse import Sparse

MOST_IN_MEMORY = 2**28
#: About this many returns set the edges of a streamed log's bins.
_SAMPLE = 1 << 16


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


class _Survey(NamedTuple):
    spread_returns: list[Floats]
    sparse: Sparse | None

    def plus(self, other: _Survey) -> _Survey:
        return _Survey(self.spread_returns + other.spread_returns, Sparse.joined(self.sparse, other.sparse))


class WeightedEpisodes(HoldsClosures):
    """The first pass, which checks the log and sizes it up, and the means to read it again."""

    def __init__(
        self,
        log: Log,
        policy: Any,
        max_weight: float | None = None,
        support: Any = None,
        rng: Any = None,
        may_be_empty: bool = False,
    ) -> None:
        self.support = declared_support(support)
        draft = Draft(log, {None: policy}, max_weight=max_weight, rng=rng)
        self.scores = draft.scores(None, log.single_reward("A distribution"))
        mean = draft.value(SNIPW(), None, draft.metrics[0], {})
        draft.add_value({}, mean)
        checks = Checks(draft).of(mean.rewards[0])
        draft.watch_assumptions()
        self.reader = draft.reader
        self.fields = checker([self.scores.returns, self.scores.weight, *log.checked_inputs]).fields
        survey = None if self.is_in_memory else self._survey(draft)
        self.sample = sample = read_sample(draft)
        self.diagnostics = diagnostics_of(sample, checks)
        if not self.diagnostics.effective_sample_size and not may_be_empty:
            raise InputError(NO_OVERLAP)

        (weighting,) = sample.request.weightings
        self.cap = weighting.cap
        self.is_pooled = sample.request.is_pooled
        self.largest_unit = sample.largest_unit()
        self.seen = sample.moments.range(weighting.return_extremes)
        #: Masses count in units of 2**exponent, so that they fit in floats.
        self.exponent: float = sample.moments.weight_exponent([weighting.mean_return]).item()
        #: The episodes' total sample weight.
        self.count: float = sample.moments.total_weight([weighting.mean_weight]).item()
        surveyed = None if survey is None else self.reader.result_of(survey)
        #: Some returns from all over a streamed log, if the first pass took them.
        self.spread_returns = None if surveyed is None else np.concatenate(surveyed.spread_returns)
        self.sparse = None if surveyed is None or self.exponent else surveyed.sparse

    def stride(self, rows: int) -> int:
        """Between the episodes whose returns set the edges of the bins."""
        return max(rows // self.reader.longest // _SAMPLE, 1)

    def _survey(self, draft: Draft) -> SideWork[_Survey] | None:
        """Has the first pass collect what later ones would."""
        source = self.reader.log.source
        if draft.request().is_pooled or not source.streams_here:
            return None
        stride = self.stride(source.expected_rows() or 0)
        cap = draft.weightings[0].cap
        episodes_of = episode_reader(self.scores, 0.0, self.support)

        def survey(batch: Batch, _: Layout) -> _Survey:
            episodes = episodes_of(batch)
            return _Survey([episodes.returns[::stride].copy()], Sparse.of(episodes, cap))

        return self.reader.add_to_next_pass(SideWork(self.fields, survey, _Survey.plus))

    @cached_property
    def grounds(self) -> Grounds:
        return Grounds.of(self.sample, self.support)

    def reduce(
        self,
        work: Callable[[Episodes, int], T],
        merge: Merge[T],
        exponent: float | None = None,
        with_times: bool = False,
    ) -> T:
        """Merges `work(episodes, part)` over the batches."""
        time = self.reader.log.time if with_times else None
        episodes_of = episode_reader(
            self.scores, self.exponent if exponent is None else exponent, self.support, with_times
        )
        return self.reader.reduce(
            [*self.fields, *filter(None, [time])],
            lambda batch, _: work(episodes_of(batch), batch.part),
            merge,
        )

    def reduce_masses(self, work: Callable[[Episodes], T], merge: Merge[T]) -> T:
        """The same, for work to which equal returns are one. A sparse log is not read again."""
        if self.sparse is not None:
            return work(self.sparse.pooled())
        return self.reduce(lambda episodes, _: work(episodes), merge)

    def collect(self, exponent: float | None = None, with_times: bool = False) -> Episodes:
        most = math.inf if self.is_in_memory else MOST_IN_MEMORY
        within_limit(
            "The number of rows to hold in memory", self.diagnostics.rows, most, "Use a sample of the log."
        )
        return Episodes.joined(
            self.reduce(lambda episodes, _: [episodes], operator.add, exponent, with_times)
        )

    @property
    def is_in_memory(self) -> bool:
        return self.reader.whole(self.fields) is not None


def episode_reader(
    scores: Scores, exponent: float, support: Floats | None = None, with_times: bool = False
) -> Callable[[Batch], Episodes]:
    """Its masses count in units of 2**exponent."""
    # Workers get only these, and not the whole log.
    structure = scores.log.structure
    sample_weight = scores.log.sample_weight
    time = scores.log.time
    returns = scores.returns
    weight = scores.weight

    def read(batch: Batch) -> Episodes:
        # Clusters need not stand together, which spares a jump through memory for every row.
        layout = structure.episodes(batch)
        earned = _snapped(values(returns, batch, layout), support, batch, layout)
        episodes = Episodes(earned, values(weight, batch, layout, exponent))
        if structure.cluster or sample_weight is not None:
            members, _count = structure.units(batch)
            shares = None if sample_weight is None else values(sample_weight, batch, layout)
            masses = episodes.masses if shares is None else episodes.masses * shares
            episodes = Episodes(earned, masses, members, np.bincount(members, shares).astype(np.float64))
        if with_times:
            times = batch.positions if time is None else batch.moments(time, True)
            episodes = episodes._replace(times=times[layout.first_rows()].astype(np.float64))
        return episodes

    return read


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
