"""A model's inputs by name, before they are encoded as its kind of estimator needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .._types import Array, Floats, Indices, Values
from ..errors import within_limit

MOST_CELLS = 2**30


def require_room(rows: int, width: int) -> None:
    within_limit("Training rows × features", rows * width, MOST_CELLS, "Lower Model's max_rows.")


@dataclass(frozen=True)
class Numbers:
    name: str
    #: (rows, components): numbers, or dates and durations.
    values: Array

    def take(self, rows: slice | Indices) -> Numbers:
        return Numbers(self.name, self.values[rows] if isinstance(rows, slice) else self.values.take(rows, 0))

    def floats(self) -> Floats:
        """Times are in seconds, whatever unit stores them."""
        values = self.values
        if values.dtype.kind not in "mM":
            return values.astype(np.float64, copy=False)
        since = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
        return np.asarray(since / np.timedelta64(1, "s"))


@dataclass(frozen=True)
class Categories:
    name: str
    #: Places among the labels; −1 for a value that has none.
    codes: Indices
    #: Those of the rows that models are fitted on, commonest first, and then any others.
    labels: Values
    #: How many of the labels those rows have.
    known: int

    def take(self, rows: slice | Indices) -> Categories:
        return replace(self, codes=self.codes[rows])

    def known_codes(self) -> Indices:
        return (
            self.codes
            if len(self.labels) == self.known
            else np.where(self.codes < self.known, self.codes, -1)
        )


Feature: TypeAlias = Numbers | Categories


@dataclass(frozen=True)
class Table:
    """Indexing takes rows."""

    rows: int
    #: The context in the user's order, and then the position.
    context: tuple[Feature, ...]
    #: The action, and then its features. Empty for a model of the context alone.
    action: tuple[Feature, ...] = ()

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: slice | Indices) -> Table:
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        context = tuple(feature.take(rows) for feature in self.context)
        return Table(count, context, tuple(feature.take(rows) for feature in self.action))

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.context + self.action

    @property
    def width(self) -> int:
        """The numbers that it holds for each row."""
        return sum(
            feature.values.shape[1] if isinstance(feature, Numbers) else 1 for feature in self.features
        )
