"""The promise of every source, the same rows in every pass, and the one place that checks it."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Values
from ..errors import InputError
from .batch import Batch
from .field import Field
from .values import flattened, is_text

#: A batch's order shows in about this many of its rows.
_SAMPLED_ROWS = 1024
_FIX_THE_ROWS = "Make a new Log if the data has changed; else cache the frame, or write it to files."


def _hashes(values: Values, is_exact: bool) -> Values:
    """Unless `is_exact`, they ignore the type that an engine chose, and the order that it added floats in."""
    import polars as pl

    if (
        is_exact
        and not isinstance(values, np.ndarray)
        and (values.dtype.is_float() or values.dtype == pl.Int64)
    ):
        numbers = values.to_numpy()
        return numbers.view(f"u{numbers.itemsize}")
    entries = flattened(values)
    if entries.dtype.is_float():
        entries = entries.fill_nan(None)
    entries = entries.drop_nulls()
    if entries.dtype.is_numeric() or entries.dtype == pl.Boolean:
        return entries.cast(pl.Float32).to_numpy().view(np.uint32)
    if entries.dtype.is_object() or entries.is_empty():
        return np.zeros(0, np.uint32)
    return (entries.cast(pl.String) if is_text(entries) else entries).hash().to_numpy()


def _add(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return {column: (digest + second[column]) % 2**64 for column, digest in first.items()}


@dataclass(frozen=True)
class Tally:
    """What a pass has read."""

    rows: int
    #: A digest of each column's values, in any order.
    contents: Mapping[str, int]
    #: A digest of the batches that they came in, and of their order there.
    orders: Mapping[str, int]
    order_matters: bool

    @classmethod
    def of(cls, batch: Batch, columns: Sequence[str], is_exact: bool) -> Tally:
        """To be taken after the work on the batch, which decides whether its order matters."""
        contents = {}
        orders = {}
        for column in columns:
            hashes = _hashes(batch.raw(Field(column, "the")), is_exact)
            contents[column] = int(hashes.sum(dtype=np.uint64))
            sample = hashes[:: 1 + len(hashes) // _SAMPLED_ROWS]
            orders[column] = zlib.crc32(f"{batch.origin.part} {batch.rows}".encode() + sample.tobytes())
        return cls(batch.rows, contents, orders, batch.origin.order_matters)

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.rows + other.rows,
            _add(self.contents, other.contents),
            _add(self.orders, other.orders),
            self.order_matters or other.order_matters,
        )


class Contract:
    """Holds each pass to those before it."""

    def __init__(self, is_ordered: bool) -> None:
        self._is_ordered = is_ordered
        self._rows: int | None = None
        self.contents: dict[str, int] = {}
        self._orders: dict[tuple[tuple[str, ...], str], int] = {}

    def start_call(self) -> None:
        """Where no order was promised, each call may get another."""
        if not self._is_ordered:
            self._orders = {}

    def check(self, tally: Tally, keys: tuple[str, ...], expected_rows: int | None) -> None:
        """`keys` are the columns that the pass was grouped by."""
        if self._rows is None:
            self._rows = tally.rows if expected_rows is None else expected_rows
        if tally.rows != self._rows:
            raise InputError(
                f"A pass over the log read {tally.rows:,} of its {self._rows:,} rows. "
                f"A file may be damaged. {_FIX_THE_ROWS}"
            )
        for column, digest in tally.contents.items():
            if self.contents.setdefault(column, digest) != digest:
                raise InputError(f"The values of column {column!r} have changed. {_FIX_THE_ROWS}")
        if not (self._is_ordered or tally.order_matters):
            return
        for column, digest in tally.orders.items():
            # In a grouped pass only the order of the groups counts.
            if (column in keys or not keys) and self._orders.setdefault((keys, column), digest) != digest:
                raise InputError(
                    "The log's rows came in another order than in the pass before, and this result rests on "
                    "their order. Cache the frame, write it to files, or name an id of its rows as cluster=."
                )
