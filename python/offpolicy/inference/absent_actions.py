"""Looking for actions that the log lacks. A sample names the suspects, and only those cost a pass."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Flags, Floats, Indices, Values
from ..engine.expr import column
from ..engine.segments import Segments
from ..errors import InputError
from ..estimators.target import Target
from ..sources import Batch, Field
from ..sources.ids import Index, action_ids, distinct, factorize, spelled
from ..tables import printable
from .unlogged import Absence

#: An action with this many expected rows, plus the logarithm of the number of candidates, is rarely absent
#: by chance.
_EXPECTED_ROWS = 7
#: A part of a log reports an absent action with this much mass, since all parts together may tell.
_NOTABLE_MASS = 0.01
#: A policy over many actions is asked about fewer of the sampled rows.
_MOST_CHOICES = 1 << 18
_FEWEST_ROWS = 32
#: One row in so many is sampled; but at least so many of a batch, or so many shared among its segments.
_STRIDE = 512
_SAMPLED_ROWS = 256
_SAMPLED_IN_SEGMENTS = 8192
#: Steps of the golden ratio fall in with no period that the rows may have.
_GOLDEN = 0.6180339887498949


class _GrowingIndex(Index):
    """Gives each id that it lacks a place of its own, past the known ones."""

    def __init__(self, ids: Values) -> None:
        super().__init__(ids)
        self.added: dict[Any, int] = {}

    def find(self, values: Values) -> Indices:
        places = super().find(values)
        if len(lacking := np.flatnonzero(places < 0)):
            codes, firsts = factorize([values[lacking]])
            ids = Index(values[lacking[firsts]]).tolist()
            numbers = [self.added.setdefault(_hashable(id), len(self.added)) for id in ids]
            places[lacking] = len(self) + np.array(numbers)[codes]
        return places


def _hashable(id: Any) -> Any:
    return tuple(id.values()) if isinstance(id, dict) else id


def fields_to_sample(targets: Sequence[Target]) -> dict[Target, list[Field]]:
    """For each target whose whole distribution is known, what its choices are worked out from."""
    fields = {}
    for target in targets:
        log = target.log
        if log.action is None or log.is_continuous:
            continue
        try:
            chooser = target.policy.chooser(log, Index(np.zeros(1, int)))
        except InputError:
            continue
        fields[target] = [log.action, *chooser.choices.fields]
    return fields


def spread_rows(batch: Batch) -> Indices:
    """A few rows from all over the batch."""
    return _spread(min(max(batch.rows // _STRIDE, _SAMPLED_ROWS), batch.rows), batch.rows)


def spread_in_segments(segments: Segments, batch: Batch) -> Indices:
    """The same, with more of a small segment's."""
    codes, count = segments.codes(batch)
    sizes = np.bincount(codes, minlength=count)
    quota = min(_SAMPLED_IN_SEGMENTS / np.count_nonzero(sizes), _SAMPLED_ROWS)
    rates = np.clip(quota / np.maximum(sizes, 1), 1 / _STRIDE, 1)
    # Whole numbers that wrap around are much quicker than fractional parts.
    lots = np.arange(batch.rows, dtype=np.uint32) * np.uint32(_GOLDEN * 2**32)
    return np.flatnonzero(lots <= (rates * (2**32 - 1)).astype(np.uint32)[codes])


def _spread(count: int, rows: int) -> Indices:
    return np.unique((np.arange(count) * _GOLDEN % 1 * rows).astype(np.intp))


def _segments_of(batch: Batch, segments: Segments | None) -> Indices:
    if segments is None:
        return np.zeros(batch.rows, np.intp)
    codes, _ = segments.codes.load(batch)
    return np.asarray(codes, np.intp)


class _Suspects(NamedTuple):
    """Pairs of a segment and an action, with what a sample says of each."""

    segments: Indices
    #: Places in `ids`.
    actions: Indices
    #: The target's mean probability of the action in the segment.
    masses: Floats
    #: The rows in which the target would have taken it, at the least.
    due_rows: Floats
    ids: list[Any]
    #: How many expected rows make an absence telling.
    threshold: float

    def where(self, keeps: Flags) -> _Suspects:
        used, actions = np.unique(self.actions[keeps], return_inverse=True)
        ids = [self.ids[place] for place in used]
        return _Suspects(
            self.segments[keeps], actions, self.masses[keeps], self.due_rows[keeps], ids, self.threshold
        )

    def number(self, segments: Indices, actions: Indices) -> Indices:
        """One number for each pair; −1 if the action is none of the `ids`."""
        return np.where(actions >= 0, segments * len(self.ids) + actions, -1)

    @property
    def numbers(self) -> Indices:
        return self.number(self.segments, self.actions)


def _lacking_in_sample(target: Target, sample: Batch, rows: Floats, by: Segments | None) -> _Suspects | None:
    """The target's choices that a `sample` does not show. The log has these `rows` in each segment."""
    logged_ids = sample.keys(target.log.needs("action", ""))
    vocabulary = _GrowingIndex(distinct(logged_ids))
    segments = logged_segments = _segments_of(sample, by)
    try:
        chooser = target.policy.chooser(target.log, vocabulary)
        most_rows = max(_MOST_CHOICES // chooser.breadth, _FEWEST_ROWS)
        if sample.rows > most_rows:
            asked = _spread(most_rows, sample.rows)
            sample = sample.take(asked)
            segments = segments[asked]
        choices = chooser.choices.load(sample)
    except InputError:  # The pass has checked the rows, so the policy does not tell its distribution.
        return None
    width = len(vocabulary) + len(vocabulary.added)
    chosen = segments[choices.rows] * width + choices.actions
    logged = logged_segments * width + vocabulary.find(logged_ids)
    is_lacking = (choices.actions >= 0) & ~np.isin(chosen, logged)
    if not is_lacking.any():
        return None
    pairs, pair_of_choice = np.unique(chosen[is_lacking], return_inverse=True)
    probabilities = choices.probabilities[is_lacking]
    totals = np.bincount(pair_of_choice, probabilities)
    # In a large catalogue, one sampled row may be the only one that wants its item, so it is left out.
    tops = np.zeros(len(pairs))
    np.maximum.at(tops, pair_of_choice, probabilities)
    segment_of_pair, action_of_pair = np.divmod(pairs, width)
    sampled_rows = np.bincount(segments)[segment_of_pair]
    return _Suspects(
        segment_of_pair,
        action_of_pair,
        masses=totals / sampled_rows,
        due_rows=(totals - tops) / sampled_rows * rows[segment_of_pair],
        ids=[*vocabulary.tolist(), *vocabulary.added],
        threshold=_EXPECTED_ROWS + math.log(width * (segments.max() + 1)),
    )


def _absent(target: Target, suspects: _Suspects, by: Segments | None) -> _Suspects:
    """Those that no row shows. Costs a pass."""
    if not suspects.ids:
        return suspects
    action = target.log.needs("action", "")
    index = Index(action_ids(suspects.ids))

    def are_shown(batch: Batch, _: object) -> Flags:
        logged = suspects.number(_segments_of(batch, by), index.find(batch.keys(action, True)))
        return np.isin(suspects.numbers, logged)

    fields = [action, *(by.fields if by else ())]
    is_shown: Flags = target.reader.reduce_distinct(fields, are_shown, operator.or_)
    return suspects.where(~is_shown)


def absent_actions(target: Target, sample: Batch, rows: float) -> list[Any]:
    """Those that a log of the target itself should show, going by a `sample` of its rows, and never does."""
    if (suspects := _lacking_in_sample(target, sample, np.array([rows]), None)) is None:
        return []
    return _absent(target, suspects.where(suspects.due_rows >= suspects.threshold), None).ids


def _mass_on(target: Target, absent: _Suspects) -> Floats:
    """By segment, the chance that an episode of the target takes one of these actions. Costs a pass."""
    by = target.reader.segments
    chooser = target.policy.chooser(target.log, Index(action_ids(absent.ids)))

    def is_absent(batch: Batch, rows: Indices, actions: Indices) -> Floats:
        chosen = absent.number(_segments_of(batch, by)[rows], actions)
        return np.isin(chosen, absent.numbers).astype(np.float64)

    fields = [*chooser.choices.fields, *(by.fields if by else ())]
    in_step = column(lambda batch: chooser.average(batch, is_absent), fields)
    chance = target.mean(target.total(in_step * target.previous(target.step_weight, 1.0)))
    return np.minimum(target.reader.measure([chance]).value.ravel(), 1)


def _absences_of(
    target: Target, sample: Batch, rows: Floats, largest: Floats, is_part: bool
) -> list[Absence]:
    """`rows` and the `largest` weights are by segment."""
    by = target.reader.segments
    if (suspects := _lacking_in_sample(target, sample, rows, by)) is None:
        return []
    is_worth_a_look = suspects.due_rows >= suspects.threshold * largest[suspects.segments]
    if is_part:
        is_worth_a_look |= (suspects.masses >= _NOTABLE_MASS) & (suspects.due_rows > 0)
    absent = _absent(target, suspects.where(is_worth_a_look), by)
    if not absent.ids:
        return []
    # The pass finds each segment's mass, and the sample shares it out.
    shares = absent.masses / np.bincount(absent.segments, absent.masses)[absent.segments]
    masses = shares * _mass_on(target, absent)[absent.segments]
    excusing_weights = np.minimum(absent.due_rows, masses * rows[absent.segments]) / absent.threshold
    return [
        Absence(int(segment), 0, printable(spelled(absent.ids[action])), float(mass), float(weight))
        for segment, action, mass, weight in zip(
            absent.segments, absent.actions, masses, excusing_weights, strict=True
        )
    ]


def find_absences(
    targets: Sequence[Target | None], sample: Batch, rows: Floats, largest: Floats, is_part: bool
) -> list[Absence]:
    """`targets` has an entry for each weighting, and `largest` a column."""
    of_targets: dict[Target | None, list[Absence]] = {None: []}
    absences = []
    for weighting, target in enumerate(targets):
        if target is not None and target not in of_targets:
            of_targets[target] = _absences_of(target, sample, rows, largest[:, weighting], is_part)
        absences += [absence._replace(weighting=weighting) for absence in of_targets[target]]
    return absences
