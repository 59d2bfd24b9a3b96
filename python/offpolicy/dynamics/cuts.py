"""Telling episodes that ended from episodes that were cut."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..engine.layout import Layout
from ..engine.plan import checker
from ..log import Log
from ..reader import Reader
from ..sources import Batch
from .places import by_place, last_places, segment_of_episodes

#: A cut costs nothing once the discount has fallen below this.
_NEGLIGIBLE_DISCOUNT = 1e-4
#: The longest length is compared with this many under it.
_NEIGHBOURS = 3


class _Census(NamedTuple):
    #: How many episodes have each length.
    by_length: Floats
    #: The same for those that are known not to have ended.
    open_by_length: Floats
    #: And for those of them that were cut.
    cut_by_length: Floats
    #: How many were cut in each segment.
    cut: Floats

    def merged(self, other: _Census) -> _Census:
        return _Census(*map(_padded_sum, self, other))


def _padded_sum(first: Floats, second: Floats) -> Floats:
    length = max(len(first), len(second))
    return np.pad(first, (0, length - len(first))) + np.pad(second, (0, length - len(second)))


class Cuts(NamedTuple):
    #: For each segment, whether some episode is known to stop before its end.
    is_cut: Flags
    #: Whether, with nothing to tell how they stop, the episodes pile up at a length below the horizon.
    is_suspected: bool
    longest: int
    #: The logged returns are complete up to this many steps.
    complete_steps: int
    #: The steps that a model should run for; `None` until the episodes end.
    horizon: int | None
    #: Whether a time limit may have stopped the longest episodes.
    has_time_limit: bool
    #: The share of rows at which shorter episodes stop without ending.
    open_share: float

    @property
    def affects_weights(self) -> bool:
        return self.is_suspected or bool(self.is_cut.any())


def open_episodes(log: Log, batch: Batch, layout: Layout) -> Flags:
    """Which episodes are known not to have ended at their last row."""
    if log.endings.flags is None:
        return np.zeros(layout.episode_count, bool)
    return np.asarray(by_place(log.endings.flags, batch, layout)[last_places(layout)] == 0)


def _census(reader: Reader) -> _Census:
    log = reader.log.replaced(source=None)
    checks = checker([] if log.endings.flags is None else [log.endings.flags])
    horizon = log.structure.horizon or np.inf
    segments = reader.segment_count

    def count(batch: Batch, layout: Layout) -> _Census:
        if log.endings.flags is not None:
            checks.summarize(batch, layout)
        lengths = layout.lengths
        is_open = open_episodes(log, batch, layout)
        is_cut = is_open & (lengths < horizon) & (log.discount**lengths > _NEGLIGIBLE_DISCOUNT)
        return _Census(
            np.bincount(lengths).astype(np.float64),
            np.bincount(lengths, is_open).astype(np.float64),
            np.bincount(lengths, is_cut).astype(np.float64),
            np.bincount(segment_of_episodes(layout), is_cut, segments).astype(np.float64),
        )

    return reader.reduce(checks.fields, count, _Census.merged)


def _piles_up(by_length: Floats) -> bool:
    """Whether the longest length holds far more episodes than any just under it."""
    return bool(by_length[-1] >= 5 + 3 * by_length[-1 - _NEIGHBOURS : -1].max())


def _find(reader: Reader) -> Cuts:
    log = reader.log
    endings = log.endings
    if not log.structure.is_episodic and endings.flags is None:
        return Cuts(np.zeros(reader.segment_count, bool), False, 1, 1, 1, True, 0.0)
    census = _census(reader)
    longest = len(census.by_length) - 1
    horizon = log.structure.horizon
    is_suspected = False
    if endings.is_certain:
        has_time_limit = bool(census.open_by_length[-1])
    elif np.count_nonzero(census.by_length) == 1:
        has_time_limit = True
        horizon = longest
    else:
        has_time_limit = longest == horizon or _piles_up(census.by_length)
        if has_time_limit:
            horizon = horizon or longest
            is_suspected = longest < horizon and log.discount**longest > _NEGLIGIBLE_DISCOUNT
    rows = census.by_length @ np.arange(longest + 1)
    return Cuts(
        is_cut=census.cut > 0,
        is_suspected=is_suspected,
        longest=longest,
        complete_steps=int(np.flatnonzero(census.cut_by_length).min(initial=longest)),
        horizon=horizon,
        has_time_limit=has_time_limit,
        open_share=float(census.open_by_length[:-1].sum() / rows),
    )


def cuts_of(reader: Reader) -> Cuts:
    """It takes a pass, once for each call."""
    if Cuts not in reader.fitted:
        reader.fitted[Cuts] = _find(reader)
    return reader.fitted[Cuts]  # type: ignore[no-any-return]


def may_be_cut(log: Log) -> bool:
    """Whether `cuts_of` could find anything."""
    structure = log.structure
    return log.endings.flags is not None or bool(structure.episode and structure.horizon)
