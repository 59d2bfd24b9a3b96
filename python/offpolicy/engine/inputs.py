"""Columns and matrices that are worked out for each batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..sources import Batch, Field


class Input:
    """A column or matrix that `load` works out for each batch, from these `fields`."""

    __slots__ = ("_last", "fields", "load")

    def __init__(self, load: Callable[[Batch], Any], fields: Sequence[Field] = ()) -> None:
        self.load, self.fields = load, tuple(fields)
        self._last: tuple[Batch, Any] | None = None

    def __call__(self, batch: Batch) -> Any:
        """The loaded value. The last is kept, so that later passes over a log in memory are free."""
        last = self._last
        if last is None or last[0] is not batch:
            last = self._last = batch, self.load(batch)
        return last[1]

    def take(self, batch: Batch) -> Any:
        """The same, for a caller that will change it."""
        value, self._last = self(batch), None
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Input, (self.load, self.fields)
