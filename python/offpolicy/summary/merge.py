"""Adding two summaries."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._types import Array, Indices
from ..engine.segments import label_order
from ..errors import InputError
from ..estimators.fit import Doubt
from ..identity.summaries import alike_labels, common_setup, require_distinct
from ..inference.request import Request
from ..inference.unlogged import Absence, largest_weights
from ..intervals.betting import bets_of
from ..intervals.bootstrap import Resampled, add_power_sums
from .contents import Contents
from .narrowing import on_common_sums

Sums = TypeVar("Sums", _core.Moments, _core.Replicates)


def merged(first: Contents, second: Contents, disjoint: bool) -> Contents:
    setup = common_setup(first.setup, second.setup)
    require_distinct(first.parts, second.parts)
    _refuse_shared_units(first, second, disjoint)
    if first.segments and second.segments:
        ours, theirs = alike_labels(first.segments, second.segments)
        first = first._replace(segments=ours)
        second = second._replace(segments=theirs)
    first, second = on_common_sums(first, second)
    try:
        labels = sorted({*(first.segments or []), *(second.segments or [])}, key=label_order)
    except TypeError:
        raise InputError("These summaries' segments have labels of different types.") from None
    if labels:
        first = _with_segments(first, labels)
        second = _with_segments(second, labels)
    moments = first.moments + second.moments
    histogram = None
    if first.histogram is not None and second.histogram is not None:
        histogram = first.histogram + second.histogram
    return first._replace(
        setup=setup,
        parts=first.parts + second.parts,
        skipped=first.skipped.merged(second.skipped),
        is_disjoint=first.is_disjoint and second.is_disjoint,
        ranges=[ours.hull(theirs) for ours, theirs in zip(first.ranges, second.ranges, strict=True)],
        moments=moments,
        sketch=_merged_sketch(first, second),
        resampled=_merged_resamples(first, second),
        histogram=histogram,
        request=_with_all_doubts(first.request, second.request),
        absences=_merged_absences(first, second, moments),
    )


def _with_all_doubts(first: Request, second: Request) -> Request:
    """A doubt about any segment of a part is one about the whole."""
    quantities = []
    for ours, theirs in zip(first.quantities, second.quantities, strict=True):
        sentences = [doubt.sentence for doubt in ours.doubts + theirs.doubts if np.any(doubt.applies)]
        quantities.append(ours._replace(doubts=tuple(map(Doubt, dict.fromkeys(sentences)))))
    return first._replace(quantities=quantities)


def _merged_absences(first: Contents, second: Contents, moments: _core.Moments) -> list[Absence]:
    """An action stays absent if both parts lack it, or if chance cannot explain why one of them does."""
    units = moments.units
    by_subject = defaultdict(list)
    for part in (first, second):
        shares = part.moments.units / units
        for absence in part.absences:
            by_subject[absence.subject].append(
                absence._replace(mass=absence.mass * shares.item(absence.segment))
            )
    parts_with_rows = np.count_nonzero([first.moments.units, second.moments.units], axis=0)
    largest = largest_weights(first.request.weightings, moments)
    absences = []
    for subject, lacking in by_subject.items():
        absence = Absence(
            *subject,
            mass=sum(each.mass for each in lacking),
            excusing_weight=sum(each.excusing_weight for each in lacking),
        )
        if len(lacking) == parts_with_rows[absence.segment] or absence.is_telling(largest):
            absences.append(absence)
    return absences


def _refuse_shared_units(first: Contents, second: Contents, disjoint: bool) -> None:
    if first.is_grouped and not (disjoint or (first.is_disjoint and second.is_disjoint)):
        raise InputError(
            "An episode or cluster may have rows in both summaries, as users recur across days, "
            "and would count "
            "as two. If none does, say so with disjoint=True (--disjoint). "
            "Otherwise evaluate the files together."
        )


def _with_segments(contents: Contents, labels: list[Any]) -> Contents:
    """With empty sums for each segment that only the other summary has."""
    place_of = {label: place for place, label in enumerate(labels)}
    places: Indices = np.array([place_of[label] for label in contents.segments or []])

    def spread(table: Array) -> Array:
        wider = np.zeros((len(labels), *table.shape[1:]), table.dtype)
        wider[places] = table
        return wider

    def spread_all(sums: Sums) -> Sums:
        parts = sums.parts()
        parts |= {name: spread(part) for name, part in parts.items() if isinstance(part, np.ndarray)}
        return type(sums)(**parts)

    entries = contents.sketch.entries
    entries["segment"] = places[entries["segment"].astype(np.intp)]
    resampled = contents.resampled
    if resampled is not None:
        resampled = Resampled(resampled.count, spread_all(resampled.replicates), spread(resampled.power_sums))
    return contents._replace(
        segments=labels,
        moments=spread_all(contents.moments),
        sketch=_core.Sketch(entries),
        resampled=resampled,
        absences=[absence._replace(segment=places.item(absence.segment)) for absence in contents.absences],
    )


def _merged_sketch(first: Contents, second: Contents) -> _core.Sketch:
    """A sketch measures from the ends of the range, so it survives only where both sides used the same."""
    has_one_range = [
        (ours.low, ours.high) == (theirs.low, theirs.high)
        for ours, theirs in zip(first.ranges, second.ranges, strict=True)
    ]
    kept = np.flatnonzero([has_one_range[bet.tested.weighting] for bet in bets_of(first.request)])
    entries = [first.sketch.entries, second.sketch.entries]
    for side in entries:
        kept = kept[np.isin(kept, side["term"])]
    both = np.concatenate(entries)
    return _core.Sketch(both[np.isin(both["term"], kept)])


def _merged_resamples(first: Contents, second: Contents) -> Resampled | None:
    if first.resampled is None or second.resampled is None:
        return None
    share = (first.moments.units / (first.moments.units + second.moments.units))[:, None]
    sums = add_power_sums(
        _scaled(first.resampled.power_sums, share), _scaled(second.resampled.power_sums, 1 - share)
    )
    return Resampled(first.resampled.count, first.resampled.replicates + second.resampled.replicates, sums)


def _scaled(power_sums: Array, share: Array) -> Array:
    """In the whole, a part's influence values shrink by its share of the units."""
    scaled = power_sums.copy()
    for name, power in (("squares", 2), ("cubes", 3), ("fourths", 4)):
        scaled[name] *= share**power
    return scaled
