"""Columns and matrices that are worked out for each batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..sources import Batch, Field


class Input:
    """A column or matrix that `load` works out for each batch, from these `fields`.

    Args:
        stored: The fields whose numbers it is, if it does nothing but read them.
        is_lookup: Whether a row's value follows from its ids in the `fields`, in whatever batch it is.
    """

    __slots__ = ("_last", "fields", "is_lookup", "load", "stored")

    def __init__(
        self,
        load: Callable[[Batch], Any],
        fields: Sequence[Field] = (),
        stored: Sequence[Field] = (),
        is_lookup: bool = False,
    ) -> None:
        self.load = load
        self.fields = tuple(fields)
        self.stored = tuple(stored)
        self.is_lookup = is_lookup
        self._last: tuple[Batch, Any] | None = None

    def __call__(self, batch: Batch) -> Any:
        """The loaded value. The last is kept, so that later passes over a log in memory are free."""
        last = self._last
        if last is None or last[0] is not batch:
            last = self._last = batch, self.load(batch)
        return last[1]

    def take(self, batch: Batch) -> Any:
        """The same, for a caller that will change it."""
        value = self(batch)
        self._last = None
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Input, (self.load, self.fields, self.stored, self.is_lookup)
