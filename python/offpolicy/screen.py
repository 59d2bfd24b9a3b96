"""Skipping bad rows, and counting what was lost."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._types import Flags, Floats
from .engine.layout import Structure
from .engine.program import Program
from .engine.segments import Segments
from .errors import BadRows
from .log import Log
from .sources import Batch, Field
from .sources.ids import Index, factorize
from .storage import stored
from .tables import printable


class Screen:
    """Drops the rows that fail a program's checks. An episode goes whole, or its weight would be wrong."""

    def __init__(self, program: Program, structure: Structure, keys: Sequence[Field]) -> None:
        self.program = program
        self.structure = structure
        self.keys = keys
        self.fields = [*program.fields, *keys, *structure.fields]

    def __call__(self, batch: Batch) -> Batch:
        while batch.rows:
            try:
                _require_labels(batch, self.keys)
                self.program.summarize(batch, self.structure.layout(batch))
                break
            except BadRows as error:
                bad = np.isin(batch.positions, error.positions)
                if self.structure.is_episodic:
                    steps = self.structure.steps
                    ids = self.structure.episode
                    episodes = (
                        batch.positions // steps if steps else factorize([batch.keys(id) for id in ids])[0]
                    )
                    bad = np.isin(episodes, episodes[bad])
                batch = batch.take(np.flatnonzero(~bad))
        return batch


def _require_labels(batch: Batch, keys: Sequence[Field]) -> None:
    for key in keys:
        # A missing label is a segment of its own, and no fault.
        labelled = batch.take(np.flatnonzero(~batch.lacks(key, per_episode=True)))
        if labelled.rows:
            labelled.keys(key, per_episode=True)


def _with_readable_labels(batch: Batch, keys: Sequence[Field]) -> Batch:
    while batch.rows:
        try:
            _require_labels(batch, keys)
            break
        except BadRows as error:
            batch = batch.take(np.flatnonzero(~np.isin(batch.positions, error.positions)))
    return batch


@stored
class Skipped(NamedTuple):
    rows: int
    # These are by segment. A row's weight is its sample weight, or 1.
    lost_weight: Floats
    kept_weight: Floats
    #: The label of a segment that lost every row, if any did.
    lost_segment: str = ""

    @classmethod
    def of_whole(cls, rows: int, kept_rows: Floats) -> Skipped:
        """Takes each segment to have lost the same share."""
        return cls(rows, rows * kept_rows / kept_rows.sum(), kept_rows)

    def merged(self, other: Skipped) -> Skipped:
        return Skipped(
            self.rows + other.rows,
            self.lost_weight + other.lost_weight,
            self.kept_weight + other.kept_weight,
            self.lost_segment or other.lost_segment,
        )

    @property
    def lost_share(self) -> Floats:
        whole = self.lost_weight + self.kept_weight
        return np.asarray(self.lost_weight / np.where(whole > 0, whole, 1))


def _label(batch: Batch, row: int, keys: Sequence[Field]) -> str:
    line = batch.take(slice(row, row + 1))
    labels = [None if line.lacks(key, True)[0] else Index(line.keys(key, True)).tolist()[0] for key in keys]
    return ", ".join(map(printable, labels))


def count_skipped(log: Log, screen: Screen, segments: Segments | None, kept_rows: Floats) -> Skipped:
    """`kept_rows` is by segment. Costs a pass, and another if it matters which rows went."""
    rows = log.source.reduce(screen.fields, (), lambda batch: batch.rows, operator.add) or 0
    lost_rows = rows - int(kept_rows.sum())
    weights = log.sample_weight_field
    if weights is None and (segments is None or not lost_rows):
        return Skipped.of_whole(lost_rows, kept_rows)

    def tally(whole: Batch) -> Skipped | None:
        batch = _with_readable_labels(whole, screen.keys)
        if not batch.rows:
            return None
        is_kept = np.isin(batch.positions, screen(whole).positions)
        places = np.zeros(batch.rows, np.intp) if segments is None else segments.find(batch)
        masses = np.ones(batch.rows) if weights is None else batch.numbers(weights, per_episode=True)
        masses = np.where(np.isfinite(masses) & (masses > 0), masses, 0)
        is_placed = places >= 0

        def by_segment(counts: Flags) -> Floats:
            return np.bincount(places[counts], masses[counts], len(kept_rows)).astype(np.float64)

        lost_segment = "" if is_placed.all() else _label(batch, int(np.argmin(is_placed)), screen.keys)
        return Skipped(0, by_segment(is_placed & ~is_kept), by_segment(is_kept), lost_segment)

    tallied = log.source.reduce(screen.fields, log.structure.unit_keys, tally, Skipped.merged)
    assert tallied is not None
    return tallied._replace(rows=lost_rows)
