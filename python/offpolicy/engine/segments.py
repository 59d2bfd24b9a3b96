"""The segments that a call's `by` columns cut a log into."""

from __future__ import annotations

import functools
from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Codes, Indices, Values
from ..errors import BadRows, InputError
from ..sources import Batch, Field
from ..sources.ids import Index, JointIndex, as_numbers, concatenate, distinct, factorize
from .expr import Input
from .labels import PeriodField

#: Which of the `by` fields have a value.
Pattern = tuple[bool, ...]


class _Numbered(NamedTuple):
    """A batch's distinct labels, and each row's place among them."""

    codes: Codes
    #: By pattern, the distinct rows of the fields that have a value. Codes count through them in this order.
    labels: dict[Pattern, list[Values]]


class Segments:
    """The distinct values of the `by` columns, sorted, and each row's place among them.

    A missing value is the label `None`, which sorts last.
    """

    def __init__(self, fields: tuple[Field, ...], reduce: Callable[..., Any], are_text: bool) -> None:
        """`reduce` makes one pass over the log, as `Reader.reduce` does."""
        self.fields = fields
        self.are_periods = len(fields) == 1 and isinstance(fields[0], PeriodField)
        numbered = self._numbered = Input(lambda batch: _numbered(batch, fields))
        by_pattern = reduce(fields, lambda batch, _: numbered(batch).labels, _merge_patterns)
        self._indices = {pattern: JointIndex(columns) for pattern, columns in by_pattern.items() if columns}
        by_field = [_labels_of_field(place, by_pattern, are_text) for place in range(len(fields))]
        labels = list(zip(*by_field, strict=True)) if len(fields) > 1 else by_field[0]
        order = sorted(range(len(labels)), key=lambda place: label_order(labels[place]))
        self.labels = [labels[place] for place in order]
        counts = [_count(columns) for columns in by_pattern.values()]
        ranks = np.split(np.argsort(order), np.cumsum(counts)[:-1])
        self._ranks = dict(zip(by_pattern, ranks, strict=True))
        self.codes = Input(self._codes, fields)

    def _codes(self, batch: Batch) -> tuple[Codes, int]:
        codes, labels = self._numbered.take(batch)
        ranks = self._ranks_of(labels)
        if ranks.min() < 0:
            raise InputError(f"The {self.fields[0]} has values that it lacked in the pass before.")
        _core.recode(ranks.astype(np.uint32), codes)
        return codes, len(self.labels)

    def find(self, batch: Batch) -> Indices:
        """Each row's segment, or −1."""
        codes, labels = _numbered(batch, self.fields)
        return self._ranks_of(labels)[codes]

    def _ranks_of(self, labels: dict[Pattern, list[Values]]) -> Indices:
        return np.concatenate([self._ranks_in_pattern(*entry) for entry in labels.items()])

    def _ranks_in_pattern(self, pattern: Pattern, columns: list[Values]) -> Indices:
        if pattern not in self._ranks:
            return np.full(_count(columns), -1)
        places = self._indices[pattern].find(columns) if columns else np.zeros(1, np.intp)
        return np.where(places >= 0, self._ranks[pattern][places], -1)


def label_order(label: Any) -> Any:
    """A key for sorting segments."""
    if isinstance(label, tuple):
        return tuple(map(label_order, label))
    return (True, 0) if label is None else (False, label)


def _count(columns: list[Values]) -> int:
    return len(columns[0]) if columns else 1


def _numbered(batch: Batch, fields: tuple[Field, ...]) -> _Numbered:
    try:
        codes, columns = _numbered_whole(batch, fields)
        return _Numbered(codes, {(True,) * len(fields): columns})
    except BadRows:
        gaps = [batch.lacks(field, per_episode=True) for field in fields]
    patterns, firsts = factorize(gaps)
    numbered = _Numbered(np.empty(batch.rows, np.uint32), {})
    for place, first in enumerate(firsts):
        pattern = tuple(not gap[first] for gap in gaps)
        rows = np.flatnonzero(patterns == place)
        codes, columns = _numbered_whole(batch.take(rows), tuple(compress(fields, pattern)))
        numbered.codes[rows] = codes + sum(map(_count, numbered.labels.values()))
        numbered.labels[pattern] = columns
    return numbered


def _numbered_whole(batch: Batch, fields: tuple[Field, ...]) -> tuple[Codes, list[Values]]:
    """Each row's code, and the distinct rows, of fields that have no gaps."""
    if not fields:
        return np.zeros(batch.rows, np.uint32), []
    codes, firsts = batch.numbered(fields, per_episode=True)
    rows = batch.take(firsts)
    return codes, [rows.keys(field, per_episode=True) for field in fields]


def _merge_patterns(
    first: dict[Pattern, list[Values]], second: dict[Pattern, list[Values]]
) -> dict[Pattern, list[Values]]:
    shared = {pattern: _merge(first[pattern], second[pattern]) for pattern in second if first.get(pattern)}
    return first | second | shared


def _labels_of_field(place: int, by_pattern: dict[Pattern, list[Values]], are_text: bool) -> list[Any]:
    """Its label in each segment, pattern by pattern."""
    present = {
        pattern: columns[sum(pattern[:place])] for pattern, columns in by_pattern.items() if pattern[place]
    }
    labels: list[Any] = []
    if present:
        index = Index(distinct(functools.reduce(concatenate, present.values())))
        names = np.fromiter(_labels(index, are_text), object)
    for pattern, columns in by_pattern.items():
        labels += names[index.find(present[pattern])].tolist() if pattern[place] else [None] * _count(columns)
    return labels


def _merge(first: list[Values], second: list[Values]) -> list[Values]:
    columns = list(map(concatenate, first, second))
    firsts = factorize(columns)[1]
    return [column[firsts] for column in columns]


def _labels(index: Index, are_text: bool) -> list[Any]:
    """A text file's whole numbers and truth values get the labels that they would have in any other file."""
    labels = index.tolist()
    if not are_text:
        return labels
    truths = [{"true": True, "false": False}.get(str(label).lower()) for label in labels]
    typed = as_numbers(index.ids) if None in truths else np.array(truths)
    return Index(typed).tolist() if len(distinct(typed)) == len(labels) else labels
