"""Sources that show another source's rows in their own way."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .._types import Flags, Values
from .batch import Batch, Origin
from .field import Field
from .source import Merge, Source, T, Work


class DerivedSource(Source):
    """Each batch is made from one of the parent's, which must hold these `fields` too."""

    def __init__(self, parent: Source, fields: Sequence[Field]) -> None:
        self.parent = parent
        self.fields = fields
        self.names = parent.names
        self.shape = parent.shape
        self.untyped = parent.untyped
        self.is_ordered = parent.is_ordered
        self._whole: tuple[Batch, Batch] | None = None

    @abstractmethod
    def _deriver(self) -> Callable[[Batch], Batch]:
        """Makes a batch from the parent's. It may be sent to workers, so it must not hold the source."""

    def _for_parent(self, fields: Iterable[Field]) -> list[Field]:
        return list(fields)

    def resolve(self, field: Field) -> str:
        return self.parent.resolve(field)

    def glimpse(self, field: Field) -> Values:
        return self.parent.glimpse(field)

    def origin(self, part: int) -> Origin:
        return self.parent.origin(part)

    def expected_rows(self) -> int | None:
        return self.parent.expected_rows()

    def marks(self) -> dict[str, str]:
        return self.parent.marks()

    def refresh(self, kept: set[str | None]) -> None:
        self.parent.refresh(kept)
        self._whole = None

    def whole(self, fields: Iterable[Field]) -> Batch | None:
        if (batch := self.parent.whole([*self._for_parent(fields), *self.fields])) is None:
            return None
        if (whole := self._whole) is None or whole[0] is not batch:
            whole = self._whole = batch, self._deriver()(batch)
        return whole[1]

    def _reduce_batches(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        derive = self._deriver()

        def on_derived(batch: Batch) -> T | None:
            derived = derive(batch)
            return work(derived) if derived.rows else None

        fields = [*self._for_parent(fields), *self.fields]
        return self.parent.reduce(fields, self._for_parent(keys), on_derived, merge)


class FilteredSource(DerivedSource):
    """The rows that `keep` marks."""

    def __init__(self, parent: Source, fields: Sequence[Field], keep: Callable[[Batch], Flags]) -> None:
        super().__init__(parent, fields)
        self.keep = keep

    def _deriver(self) -> Callable[[Batch], Batch]:
        keep = self.keep
        return lambda batch: batch.take(np.flatnonzero(keep(batch)))
