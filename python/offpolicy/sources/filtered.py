"""Some of another source's rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .._types import Flags, Values
from .batch import Batch, Field
from .source import Merge, Source, T, Work


class FilteredSource(Source):
    def __init__(self, parent: Source, fields: Sequence[Field], keep: Callable[[Batch], Flags]) -> None:
        self.parent, self.fields, self.keep = parent, fields, keep
        self.names, self.shape, self.untyped, self.decimal = (
            parent.names,
            parent.shape,
            parent.untyped,
            parent.decimal,
        )
        self._whole: tuple[Batch, Batch] | None = None

    def resolve(self, field: Field) -> str:
        return self.parent.resolve(field)

    def glimpse(self, field: Field) -> Values:
        return self.parent.glimpse(field)

    def place(self, position: int) -> str:
        return self.parent.place(position)

    def refresh(self, kept: set[str | None]) -> None:
        self.parent.refresh(kept)
        self._whole = None

    def whole(self, fields: Iterable[Field]) -> Batch | None:
        if (batch := self.parent.whole([*fields, *self.fields])) is None:
            return None
        if self._whole is None or self._whole[0] is not batch:
            self._whole = batch, batch.take(np.flatnonzero(self.keep(batch)))
        return self._whole[1]

    def reduce(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        if (whole := self.whole(fields)) is not None:
            return work(whole) if whole.rows else None
        keep = self.keep

        def on_kept(batch: Batch) -> T | None:
            rows = np.flatnonzero(keep(batch))
            return work(batch.take(rows)) if len(rows) else None

        return self.parent.reduce([*fields, *self.fields], keys, on_kept, merge)
