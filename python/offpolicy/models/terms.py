"""Blocks of a design matrix. A block keeps only each row's entries, so a category takes one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats, Indices


class Terms(NamedTuple):
    #: (rows, entries)
    values: Floats
    #: The column of each entry; `None` if every row has an entry in every column.
    places: Array | None
    width: int

    @classmethod
    def of_numbers(cls, values: Floats) -> Terms:
        return cls(values, None, values.shape[1])

    @classmethod
    def of_codes(cls, codes: Indices, width: int) -> Terms:
        """An indicator for each code. −1 gives a line of zeros."""
        return cls((codes >= 0).astype(np.float64)[:, None], np.maximum(codes, 0)[:, None], width)

    @property
    def entries(self) -> int:
        return int(self.values.shape[1])

    def columns(self) -> Array:
        return (
            np.broadcast_to(np.arange(self.width), self.values.shape) if self.places is None else self.places
        )

    def times(self, other: Terms) -> Terms:
        """The product of each of its columns with each of the other's."""
        shape = len(self.values), self.entries * other.entries
        values = (self.values[:, :, None] * other.values[:, None, :]).reshape(shape)
        if self.places is None and other.places is None:
            return Terms.of_numbers(values)
        places = self.columns()[:, :, None] * other.width + other.columns()[:, None, :]
        return Terms(values, places.reshape(shape), self.width * other.width)


def joined(blocks: Sequence[Terms]) -> Terms:
    """Side by side."""
    if len(blocks) == 1:
        return blocks[0]
    values = np.hstack([block.values for block in blocks])
    if all(block.places is None for block in blocks):
        return Terms.of_numbers(values)
    starts = np.cumsum([0, *(block.width for block in blocks)])
    places = np.hstack([block.columns() + start for block, start in zip(blocks, starts, strict=False)])
    return Terms(values, places, int(starts[-1]))


def dense(blocks: Sequence[Terms]) -> Floats:
    matrix = np.zeros((len(blocks[0].values), sum(block.width for block in blocks)))
    start = 0
    for block in blocks:
        if block.places is None:
            matrix[:, start : start + block.width] = block.values
        else:
            firsts = np.arange(start, matrix.size, matrix.shape[1])[:, None]
            matrix.reshape(-1)[firsts + block.places] = block.values
        start += block.width
    return matrix


def sparse(blocks: Sequence[Terms]) -> Any:
    from scipy.sparse import csr_matrix

    terms = joined(blocks)
    rows = len(terms.values)
    offsets = np.arange(rows + 1) * terms.entries
    return csr_matrix((terms.values.ravel(), terms.columns().ravel(), offsets), (rows, terms.width))
