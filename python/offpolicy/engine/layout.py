"""How a batch's rows group into episodes, independent units and segments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Array, Codes, Indices, Offsets
from ..errors import BadRows
from ..sources import Batch, Field
from ..sources.ids import factorize


def _signed(offsets: Offsets) -> Indices:
    return offsets.view(np.intp)


def _offsets(lengths: Indices) -> Offsets:
    return np.concatenate([[0], np.cumsum(lengths)]).view(np.uintp)


def _expand(offsets: Offsets | None, chosen: Indices) -> tuple[Indices, Offsets | None]:
    """The members of the `chosen` groups, and the groups' new offsets."""
    if offsets is None:
        return chosen, None
    starts = _signed(offsets)[chosen]
    lengths = _signed(offsets)[chosen + 1] - starts
    packed = _offsets(lengths)
    return np.arange(packed[-1], dtype=np.intp) + np.repeat(starts - _signed(packed)[:-1], lengths), packed


class Layout(NamedTuple):
    """The fields of the core's `Layout`, in its order."""

    rows: int
    order: Offsets | None = None
    episodes: Offsets | None = None
    clusters: Offsets | None = None
    segments: tuple[Codes, int] | None = None

    @property
    def episode_count(self) -> int:
        return self.rows if self.episodes is None else len(self.episodes) - 1

    @property
    def unit_count(self) -> int:
        return self.episode_count if self.clusters is None else len(self.clusters) - 1

    @property
    def lengths(self) -> Indices:
        return np.ones(self.rows, np.intp) if self.episodes is None else np.diff(_signed(self.episodes))

    def stored(self, places: Indices | None = None) -> Indices:
        """The batch's rows at these places in the order; by default, at all."""
        if self.order is None:
            return np.arange(self.rows) if places is None else places
        return _signed(self.order) if places is None else _signed(self.order)[places]

    def first_rows(self) -> Indices:
        """Each episode's first row."""
        return self.stored(None if self.episodes is None else _signed(self.episodes)[:-1])

    def steps(self) -> Indices:
        """Each place's step within its episode."""
        starts = (
            np.arange(self.rows)
            if self.episodes is None
            else np.repeat(_signed(self.episodes)[:-1], self.lengths)
        )
        return np.arange(self.rows) - starts

    def unit_of_episodes(self) -> Codes:
        units = np.arange(self.unit_count, dtype=np.uint32)
        return units if self.clusters is None else np.repeat(units, np.diff(_signed(self.clusters)))

    def unit_of_rows(self) -> Indices:
        """Each stored row's unit."""
        units = np.empty(self.rows, np.intp)
        units[self.stored()] = np.repeat(self.unit_of_episodes(), self.lengths)
        return units

    def choose(self, units: Indices) -> Layout:
        """These units, in this order. A unit that is named twice counts as two."""
        episodes, clusters = _expand(self.clusters, units)
        places, offsets = _expand(self.episodes, episodes)
        return Layout(len(places), self.stored(places).view(np.uintp), offsets, clusters)


@dataclass(frozen=True, eq=False)
class Structure:
    """The fields that group a log's rows."""

    episode: tuple[Field, ...] = ()
    step: Field | None = None
    cluster: tuple[Field, ...] = ()
    #: The length of every episode, for arrays of shape (episodes, steps).
    steps: int | None = None
    horizon: int | None = None
    #: Each episode's time, where it could be mistaken for the steps' order.
    time: Field | None = None

    @property
    def is_episodic(self) -> bool:
        return bool(self.episode) or (self.steps or 1) > 1

    @property
    def unit_keys(self) -> tuple[Field, ...]:
        return self.cluster or self.episode

    @property
    def fields(self) -> tuple[Field, ...]:
        return (*self.episode, *self.cluster, *filter(None, [self.step, self.time]))

    def layout(
        self, batch: Batch, segments: tuple[Codes, int] | None = None, by: tuple[Field, ...] = ()
    ) -> Layout:
        """`segments` gives each row's, from the fields `by`.

        A cluster that spans segments is a unit in each.
        """
        if not self.is_episodic and not self.cluster:
            return Layout(batch.rows, segments=segments)
        layout = self.episodes(batch)
        if segments is None:
            if self.cluster and (self, "clusters") not in batch.cache:
                batch.cache[self, "clusters"] = self._clusters(batch, layout, None)
            return batch.cache.get((self, "clusters"), layout)  # type: ignore[no-any-return]
        try:
            codes = per_episode(batch, layout, segments[0], by[0])
        except BadRows:
            for field in by:
                per_episode(batch, layout, batch.numbered([field], per_episode=True)[0], field)
            raise
        layout = self._clusters(batch, layout, codes) if self.cluster else layout
        firsts = layout.first_rows()
        firsts = firsts if layout.clusters is None else firsts[_signed(layout.clusters)[:-1]]
        return layout._replace(segments=(segments[0][firsts], segments[1]))

    def episodes(self, batch: Batch) -> Layout:
        """The layout that leaves clusters aside."""
        if (self, "episodes") not in batch.cache:
            batch.cache[self, "episodes"] = self._episodes(batch)
        return batch.cache[self, "episodes"]  # type: ignore[no-any-return]

    def units(self, batch: Batch) -> tuple[Codes, int]:
        """The unit of each of `episodes`, and how many units there are."""
        layout = self.episodes(batch)
        if not self.cluster:
            return np.arange(layout.episode_count, dtype=np.uint32), layout.episode_count
        if (self, "units") not in batch.cache:
            codes, firsts = batch.numbered(self.cluster, per_episode=True)
            batch.cache[self, "units"] = per_episode(batch, layout, codes, self.cluster[0]), len(firsts)
        return batch.cache[self, "units"]  # type: ignore[no-any-return]

    def _episodes(self, batch: Batch) -> Layout:
        if not self.episode:
            steps = self.steps if self.is_episodic else None
            return Layout(
                batch.rows,
                None,
                None if steps is None else np.arange(0, batch.rows + 1, steps, dtype=np.uintp),
            )
        codes, firsts = batch.numbered(self.episode)
        steps_taken = None if self.step is None else batch.moments(self.step, relative=True)
        order, offsets, repeated = _core.group_rows(codes, len(firsts), steps_taken)
        if self.step is not None and len(repeated):
            raise batch.refusal(_signed(repeated), self.step, "must not occur twice in one episode")
        layout = Layout(batch.rows, order, offsets)
        if self.time is not None:
            per_episode(
                batch, layout, batch.moments(self.time), self.time, " (to order rows by it, pass it as step)"
            )
        if self.horizon is not None and layout.lengths.max() > self.horizon:
            late = layout.stored(np.flatnonzero(layout.steps() >= self.horizon))
            raise batch.refusal(late, self.episode[0], f"must have at most horizon={self.horizon} steps")
        return layout

    def _clusters(self, batch: Batch, layout: Layout, segments: Codes | None) -> Layout:
        codes, count = self.units(batch)
        if segments is not None:
            codes, firsts = factorize([codes, segments])
            count = len(firsts)
        order, offsets, _ = _core.group_rows(codes, count)
        return (layout if order is None else layout.choose(_signed(order)))._replace(clusters=offsets)


def per_episode(batch: Batch, layout: Layout, values: Array, what: Field, advice: str = "") -> Array:
    """Each episode's value, from rows that must agree."""
    if layout.episodes is None:
        return values
    firsts = values[layout.first_rows()]
    differs = np.repeat(firsts, layout.lengths) != (
        values if layout.order is None else values[layout.stored()]
    )
    if differs.any():
        rows = layout.stored(np.flatnonzero(differs))
        raise batch.refusal(rows, what, f"must keep one value through an episode{advice}")
    return firsts
