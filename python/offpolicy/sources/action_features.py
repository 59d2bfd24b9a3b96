"""A table with a row of features for each action."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from . import open_source
from .field import ActionField, Field, JointField
from .ids import Index, factorize


class ActionFeatures:
    """Held in memory. Its ids are in columns named as the log's action; for an unnamed one, in `action`."""

    def __init__(self, data: Any, action: Field, context: Sequence[Field]) -> None:
        names = [part.name or "action" for part in action.parts]
        role = "action_features id"
        source = self.source = open_source(data, Field(names[0], role))
        keys = tuple(Field(name, role) for name in names)
        key = JointField(keys) if len(keys) > 1 else ActionField.like(keys[0])
        key_columns = source.select(keys).values()
        # A text file's nameless columns are an index, or follow a trailing separator.
        self.fields = [
            Field(name, "action_features")
            for name in source.names
            if name not in key_columns and not name.startswith(" (column ")
        ]
        if not self.fields:
            raise InputError(f"action_features needs columns of features, besides {', '.join(names)}.")
        if shared := sorted(
            {field.name for field in self.fields} & {field.name for field in context}, key=str
        ):
            raise InputError(
                f"{shared[0]!r} is both context and a column of action_features. Rename or drop one."
            )
        self.batch = source.collect([key, *self.fields])
        ids = self.batch.keys(key)
        codes, firsts = factorize([ids])
        self.batch.require(firsts[codes] == np.arange(len(codes)), key, "must not repeat")
        self.ids = Index(ids)
