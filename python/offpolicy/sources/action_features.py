"""A table with a row of features for each action."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from . import open_source
from .batch import Batch
from .field import ActionField, Field, JointField
from .ids import factorize
from .typed import category_type, holds_labels, typed
from .values import to_series


class ActionFeatures:
    """Its ids are in columns named as the log's action; for an action with no name, in `action`.

    It holds nothing but the values, so that equal tables have one fingerprint.
    """

    def __init__(self, data: Any, action: Field, context: Sequence[Field]) -> None:
        import polars as pl

        keys = tuple(Field(part.name or "action", "action_features id") for part in action.parts)
        key = JointField(keys) if len(keys) > 1 else ActionField.like(keys[0])
        source = open_source(data, keys[0])
        key_columns = source.select(keys).values()
        # A text file's nameless columns are an index, or follow a trailing separator.
        names = [
            name for name in source.names if name not in key_columns and not name.startswith(" (column ")
        ]
        if not names:
            raise InputError("action_features needs columns of features, besides the ids.")
        for field in context:
            if field.name in names:
                raise InputError(f"{field.name!r} is both context and in action_features. Rename one.")

        fields = {name: Field(name, "action_features") for name in names}
        batch = source.collect([key, *fields.values()])
        self.ids = to_series(batch.keys(key))
        codes, firsts = factorize([self.ids])
        batch.require(firsts[codes] == np.arange(len(codes)), key, "must not repeat")
        self.frame = pl.DataFrame({name: typed(batch, field) for name, field in fields.items()})
        #: The columns of labels.
        self.categorical = [
            name
            for name, field in fields.items()
            if holds_labels(batch, field) or category_type(source, field) is not None
        ]

    @property
    def fields(self) -> list[Field]:
        return [Field(name, "action_features") for name in self.frame.columns]

    def batch(self) -> Batch:
        return Batch(self.frame, (self.frame.height,))
