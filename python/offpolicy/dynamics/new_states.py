"""Asking a policy or a model about contexts that are no rows of the log."""

from __future__ import annotations

from collections.abc import Sequence

from .._types import Values
from ..policies.base import Chooser
from ..sources import Batch, Field


def _key(field: Field) -> str | Field:
    return field if field.column is None else field.column


def foreign_input(chooser: Chooser, context: Sequence[Field]) -> Field | None:
    """Something that the policy reads and the context lacks. With none, it can be asked about any state."""
    known = set(map(_key, context))
    return next((field for field in chooser.choices.fields if _key(field) not in known), None)


class NewStates(Batch):
    """Rows that have only a context. If they stand for rows of a `batch`, errors name those."""

    def __init__(
        self, context: Sequence[Field], columns: Sequence[Values], batch: Batch | None = None
    ) -> None:
        super().__init__(
            dict(zip(map(_key, context), columns, strict=True)),
            (len(columns[0]),),
            positions=None if batch is None else batch.positions,
            origin=None if batch is None else batch.origin,
        )

    def _stored(self, field: Field, per_episode: bool) -> Values:
        return self.data[_key(field)]
