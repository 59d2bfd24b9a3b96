"""Actions that a policy takes and the log never shows. The mean weight can be too noisy to reveal them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats, Indices, Values
from ..engine.expr import column
from ..errors import InputError
from ..estimators.target import Target
from ..sources import Batch, Field
from ..sources.ids import Index, action_ids, distinct, factorize
from ..storage import stored
from ..tables import printable

#: An action with this many expected rows, plus the logarithm of the number of actions, is rarely absent
#: by chance.
_EXPECTED_ROWS = 7
#: A policy over many actions is asked about fewer of the sampled rows.
_MOST_CHOICES = 1 << 19
_FEWEST_ROWS = 32


@stored
class Unlogged(NamedTuple):
    #: (segments, weightings): the target's chance of taking such an action.
    mass: Floats
    #: For each weighting, one of them.
    examples: list[str]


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
    return _spread(min(max(batch.rows // 512, 256), batch.rows), batch.rows)


def _spread(count: int, rows: int) -> Indices:
    # Steps of the golden ratio fall in with no period that the rows may have.
    return np.unique((np.arange(count) * 0.6180339887498949 % 1 * rows).astype(np.intp))


def absent_actions(target: Target, sample: Batch, rows: float, largest_weight: float) -> list[Any]:
    """Those that the log should show, going by a `sample` of its rows, and never does."""
    action = target.log.needs("action", "")
    vocabulary = _GrowingIndex(distinct(sample.keys(action)))
    try:
        chooser = target.policy.chooser(target.log, vocabulary)
        most_rows = max(_MOST_CHOICES // chooser.breadth, _FEWEST_ROWS)
        if sample.rows > most_rows:
            sample = sample.take(_spread(most_rows, sample.rows))
        _, places, probabilities = chooser.choices.load(sample)
    except InputError:  # The pass has checked the rows, so the policy does not tell its distribution.
        return []
    is_added = places >= len(vocabulary)
    masses = np.bincount(places[is_added] - len(vocabulary), probabilities[is_added], len(vocabulary.added))
    expected_rows = rows * masses / sample.rows / max(largest_weight, 1)
    is_due = expected_rows >= _EXPECTED_ROWS + math.log(len(vocabulary) + len(masses))
    suspects = [id for id, due in zip(vocabulary.added, is_due, strict=True) if due]
    if not suspects:
        return []
    places = target.reader.distinct(action).find(Index(action_ids(suspects)).ids)
    return [id for id, place in zip(suspects, places, strict=True) if place < 0]


def mass_on(target: Target, actions: list[Any]) -> Floats:
    """By segment, the chance that an episode of the target takes one of these actions. Costs a pass."""
    chooser = target.policy.chooser(target.log, Index(action_ids(actions)))
    in_step = column(
        lambda batch: chooser.average(batch, lambda _, __, places: np.where(places >= 0, 1.0, 0.0)),
        chooser.choices.fields,
    )
    chance = target.mean(target.total(in_step * target.previous(target.step_weight, 1.0)))
    return np.minimum(target.reader.measure([chance]).value.ravel(), 1)


def find_unlogged(
    targets: Sequence[Target | None], sample: Batch, rows: float, largest_weights: Sequence[float]
) -> Unlogged | None:
    """`targets` and `largest_weights` have an entry for each weighting."""
    absent: dict[Target | None, list[Any]] = {None: []}
    for target, largest in zip(targets, largest_weights, strict=True):
        if target is not None and target not in absent:
            absent[target] = absent_actions(target, sample, rows, largest)
    masses = {target: mass_on(target, actions) for target, actions in absent.items() if target and actions}
    if not masses:
        return None
    none = np.zeros_like(next(iter(masses.values())))
    return Unlogged(
        mass=np.column_stack([masses.get(target, none) if target else none for target in targets]),
        examples=[printable(absent[target][0]) if absent[target] else "" for target in targets],
    )
