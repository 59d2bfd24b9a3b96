"""The segments that a call's `by` columns cut a log into."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._types import Codes, Indices, Values
from ..sources import Batch, Field
from ..sources.ids import Index, as_numbers, concatenate, distinct, factorize
from .expr import Input


class Segments:
    """The distinct values of the `by` columns, sorted, and each row's place among them."""

    def __init__(self, fields: tuple[Field, ...], reduce: Callable[..., Any], are_text: bool) -> None:
        """`reduce` makes one pass over the log, as `Reader.reduce` does."""
        self.fields = fields
        numbered = self._numbered = Input(
            lambda batch: _numbered([batch.keys(field, per_episode=True) for field in fields])
        )
        found = reduce(
            fields,
            lambda batch, _: numbered(batch)[1],
            lambda a, b: _numbered(list(map(concatenate, a, b)))[1],
        )
        self._indices = [Index(distinct(column)) for column in found]
        columns = [
            np.fromiter(_labels(index, are_text), object)[index.find(column)]
            for index, column in zip(self._indices, found, strict=True)
        ]
        labels = list(zip(*columns, strict=True)) if len(fields) > 1 else columns[0].tolist()
        order = sorted(range(len(labels)), key=labels.__getitem__)
        self.labels = [labels[place] for place in order]
        self._combined = Index(self._combine(found)[order])
        self.codes = Input(self._codes, fields)

    def _combine(self, columns: Sequence[Values]) -> Indices:
        places = [index.find(column) for index, column in zip(self._indices, columns, strict=True)]
        return (
            places[0]
            if len(places) == 1
            else np.ravel_multi_index(places, [len(index) for index in self._indices])
        )

    def _codes(self, batch: Batch) -> tuple[Codes, int]:
        codes, columns = self._numbered.take(batch)
        _core.recode(self._combined.find(self._combine(columns)).astype(np.uint32), codes)
        return codes, len(self.labels)


def _numbered(columns: list[Values]) -> tuple[Codes, list[Values]]:
    """Each row's code, and the distinct rows."""
    codes, firsts = factorize(columns)
    return codes, [column[firsts] for column in columns]


def _labels(index: Index, are_text: bool) -> list[Any]:
    """A text file's whole numbers and truth values get the labels that they would have in any other file."""
    labels = index.tolist()
    if not are_text:
        return labels
    truths = [{"true": True, "false": False}.get(str(label).lower()) for label in labels]
    typed = as_numbers(index.ids) if None in truths else np.array(truths)
    return Index(typed).tolist() if len(distinct(typed)) == len(labels) else labels
