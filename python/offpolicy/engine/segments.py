"""The segments that a call's `by` columns cut a log into."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._types import Codes, Values
from ..errors import InputError
from ..sources import Batch, Field
from ..sources.ids import Index, JointIndex, as_numbers, concatenate, distinct, factorize
from .expr import Input


class Segments:
    """The distinct values of the `by` columns, sorted, and each row's place among them."""

    def __init__(self, fields: tuple[Field, ...], reduce: Callable[..., Any], are_text: bool) -> None:
        """`reduce` makes one pass over the log, as `Reader.reduce` does."""
        self.fields = fields
        numbered = self._numbered = Input(lambda batch: _numbered(batch, fields))
        columns = reduce(fields, lambda batch, _: numbered(batch)[1], _merge)
        self._index = JointIndex(columns)
        by_column = [
            np.fromiter(_labels(index, are_text), object)[index.find(column)]
            for index, column in zip(self._index.indices, columns, strict=True)
        ]
        labels = list(zip(*by_column, strict=True)) if len(fields) > 1 else by_column[0].tolist()
        order = sorted(range(len(labels)), key=labels.__getitem__)
        self.labels = [labels[place] for place in order]
        self._ranks = np.argsort(order).astype(np.uint32)
        self.codes = Input(self._codes, fields)

    def _codes(self, batch: Batch) -> tuple[Codes, int]:
        codes, columns = self._numbered.take(batch)
        places = self._index.find(columns)
        if places.min() < 0:
            raise InputError(f"The {self.fields[0]} has values that it lacked in the pass before.")
        _core.recode(self._ranks[places], codes)
        return codes, len(self.labels)


def _numbered(batch: Batch, fields: tuple[Field, ...]) -> tuple[Codes, list[Values]]:
    """Each row's code, and the distinct rows."""
    codes, firsts = batch.numbered(fields, per_episode=True)
    rows = batch.take(firsts)
    return codes, [rows.keys(field, per_episode=True) for field in fields]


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
