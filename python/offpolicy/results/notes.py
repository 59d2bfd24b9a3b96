"""Sentences about many estimates, which are put into words only when one is read."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags
from ..storage import stored


@stored
class Note(NamedTuple):
    """A sentence about some places of a (segments, columns) table.

    `applies` and each of `values` is such a table, or broadcasts to one.
    """

    #: For `str.format`. Text that comes from the user goes in `values`.
    template: str
    applies: Flags
    values: dict[str, Array]

    def where(self, flags: Flags) -> Note:
        return self._replace(applies=self.applies & flags)


def note(template: str, applies: Any, **values: Any) -> list[Note]:
    """The note, if it applies anywhere. A list has an entry for each column."""
    if not np.count_nonzero(applies):
        return []
    return [
        Note(
            template,
            np.array(applies, ndmin=2),
            {name: np.array(table, ndmin=2) for name, table in values.items()},
        )
    ]


def in_column(single: Note, place: int, columns: int) -> Note:
    """A note about one column, as one about a table of several."""
    return single.where(np.arange(columns) == place)


def _at(table: Array, segment: int, column: int) -> Any:
    segments, columns = table.shape
    return table.item(segment if segments > 1 else 0, column if columns > 1 else 0)


def sentences(notes: Iterable[Note], segment: int, column: int) -> tuple[str, ...]:
    worded = []
    for template, applies, values in notes:
        if _at(applies, segment, column):
            worded.append(
                template.format(**{name: _at(table, segment, column) for name, table in values.items()})
            )
    return tuple(worded)


def noted(notes: Iterable[Note], shape: tuple[int, ...]) -> Flags:
    """Where any of the notes applies."""
    flags = np.zeros(shape, bool)
    for each in notes:
        flags |= each.applies
    return flags
