"""What skipping bad rows cost each segment."""

from __future__ import annotations

import operator
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from .._types import Flags, Floats, Indices
from ..engine.segments import Segments
from ..reader import Reader
from ..screen import with_readable_labels
from ..sources import Batch
from ..storage import stored

#: By a segment's label as text, since a segment that loses every row has no number.
BySegment = dict[str, float]


def _added(first: BySegment, second: BySegment) -> BySegment:
    return dict(Counter(first) + Counter(second))


def _in_order(totals: BySegment, labels: list[Any] | None) -> Floats:
    return np.array([totals.get(str(label), 0.0) for label in labels or [None]])


@stored
class Skipped(NamedTuple):
    rows: int
    lost_rows: BySegment
    # These two sum the rows' sample weights, if there are any.
    lost_weight: BySegment
    kept_weight: BySegment

    @classmethod
    def in_total(cls, rows: int) -> Skipped:
        return cls(rows, {}, {}, {})

    def merged(self, other: Skipped) -> Skipped:
        return Skipped(
            self.rows + other.rows,
            _added(self.lost_rows, other.lost_rows),
            _added(self.lost_weight, other.lost_weight),
            _added(self.kept_weight, other.kept_weight),
        )

    def shares(self, labels: list[Any] | None, kept_rows: Floats) -> Floats:
        """By segment, the largest of three: of all rows, of its rows, and of its sample weight."""
        overall = self.rows / (self.rows + kept_rows.sum())
        lost_rows = _in_order(self.lost_rows, labels)
        lost_weight = _in_order(self.lost_weight, labels)
        weight = lost_weight + _in_order(self.kept_weight, labels)
        of_rows = lost_rows / (lost_rows + kept_rows)
        of_weight = lost_weight / np.where(weight > 0, weight, 1)
        return np.asarray(np.maximum(np.maximum(of_rows, of_weight), overall))

    def lost_segments(self, labels: list[Any] | None) -> list[str]:
        return sorted(self.lost_rows.keys() - set(map(str, labels or [None])))


def _labelled(batch: Batch, reader: Reader) -> tuple[Indices, list[Any]]:
    """Each row's place in a list of the segments' labels, followed by those that no kept row has."""
    if (segments := reader.segments) is None:
        return np.zeros(batch.rows, np.intp), [None]
    places = segments.find(batch)
    if not len(unplaced := np.flatnonzero(places < 0)):
        return places, segments.labels
    rest = batch.take(unplaced)
    lost = Segments(segments.fields, lambda _, work, __: work(rest, None), reader.log.source.untyped)
    places[unplaced] = len(segments.labels) + lost.find(rest)
    return places, segments.labels + lost.labels


def count_skipped(reader: Reader, kept_rows: float) -> Skipped:
    """Costs a pass, and another if it matters which rows went."""
    log = reader.log
    if (screen := reader.screen) is None:
        return Skipped.in_total(0)
    rows = log.source.reduce(screen.fields, (), lambda batch: batch.rows, operator.add) or 0
    lost_rows = rows - int(kept_rows)
    weight_field = log.sample_weight_field
    if weight_field is None and (reader.segments is None or not lost_rows):
        return Skipped.in_total(lost_rows)

    def tally(whole: Batch) -> Skipped | None:
        batch = with_readable_labels(whole, screen.keys)
        if not batch.rows:
            return None
        is_kept = np.isin(batch.positions, screen(whole).positions)
        places, labels = _labelled(batch, reader)
        weights = np.zeros(batch.rows) if weight_field is None else batch.numbers(weight_field, True)
        is_weight = np.isfinite(weights) & (weights > 0)

        def by_segment(counts: Flags, amounts: Floats) -> BySegment:
            totals = np.bincount(places[counts], amounts[counts])
            return {str(labels[place]): totals.item(place) for place in np.flatnonzero(totals)}

        return Skipped(
            rows=0,
            lost_rows=by_segment(~is_kept, np.ones(batch.rows)),
            lost_weight=by_segment(~is_kept & is_weight, weights),
            kept_weight=by_segment(is_kept, weights),
        )

    tallied = log.source.reduce(screen.fields, log.structure.unit_keys, tally, Skipped.merged)
    assert tallied is not None
    return tallied._replace(rows=lost_rows)
