"""A policy written out as a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._types import Floats, Indices
from ..engine.expr import Expr, Input, column
from ..engine.layout import Layout
from ..errors import InputError, one_of, suggestion
from ..log import ALMOST_ONE, Log
from ..sources import Batch, Field, open_source
from ..sources.ids import Index, distinct, factorize
from ..sources.source import plain_name
from .base import SUM_TOLERANCE, Choices, Chooser, Policy


class _Keys:
    """The distinct rows of some key columns, to look other rows up in."""

    def __init__(self, columns: list[Any]) -> None:
        self.indices = [Index(distinct(values)) for values in columns]
        self.combined: list[Index] = []
        codes = self.indices[0].find(columns[0])
        for index, values in zip(self.indices[1:], columns[1:], strict=True):
            codes = codes * len(index) + index.find(values)
            self.combined.append(Index(distinct(codes)))
            codes = self.combined[-1].find(codes)
        self.codes = codes

    def find(self, columns: list[Any]) -> Indices:
        codes = self.indices[0].find(columns[0])
        for index, combined, values in zip(self.indices[1:], self.combined, columns[1:], strict=True):
            places = index.find(values)
            codes = combined.find(np.where((codes < 0) | (places < 0), -1, codes * len(index) + places))
        return codes


class PolicyTable(Policy):
    """Probabilities by action and any other keys, such as position or segment.

    Args:
        frame: A frame, mapping or file. Its other columns are keys, joined to the log's columns of
            the same name; `action` and `position` also match whatever plays that role in the log.
        probability: The column of probabilities. They must sum to 1 over the actions for each key.
        unlisted: What to make of a logged action that the table never lists: `"error"` or `"zero"`.
            One that it lists for other keys, or that is among the log's `actions`, has probability 0.
    """

    def __init__(self, frame: Any, probability: str = "probability", *, unlisted: str = "error") -> None:
        one_of("unlisted", unlisted, ("error", "zero"))
        self.unlisted = unlisted
        field = Field(probability, "the policy table's probability")
        source = open_source(frame, field)
        # A text file's nameless columns are an index, or follow a trailing separator.
        self._fields = {
            name: Field(name, "the policy table's key")
            for name in source.names
            if name != source.resolve(field) and not name.startswith(" (column ")
        }
        if not self._fields:
            raise InputError("The policy table needs a column of actions.")
        self._batch = source.collect([field, *self._fields.values()])
        self.probabilities: Floats = self._batch.numbers(field).astype(np.float64)
        good = (self.probabilities >= 0) & (self.probabilities <= ALMOST_ONE)
        self._batch.require(good, field, "must be from 0 to 1")
        self.columns = {name: self._batch.keys(key) for name, key in self._fields.items()}
        codes, firsts = factorize(list(self.columns.values()))
        self._batch.require(
            firsts[codes] == np.arange(len(codes)),
            next(iter(self._fields.values())),
            "must not repeat with the same keys",
        )

    def __repr__(self) -> str:
        return f"PolicyTable({len(self.probabilities):,} rows by {', '.join(self.columns)})"

    @property
    def probability_range(self) -> tuple[float | None, float]:
        return float(self.probabilities[self.probabilities > 0].min(initial=1)), float(
            self.probabilities.max()
        )

    def _join(self, log: Log) -> tuple[str, Field, dict[str, Field]]:
        """The table's action column, the log's, and the log's field for each other key."""
        roles = {"action": log.action, "position": log.position}
        roles |= {plain_name(field.column): field for field in roles.values() if field and field.column}
        names = {plain_name(str(name)): name for name in log.source.names}

        def match(name: str) -> Field | None:
            own = name if name in log.source.names else names.get(plain_name(name))
            return roles.get(plain_name(name)) or (None if own is None else Field(own, "the policy's key"))

        keys = {name: match(name) for name in self.columns}
        unmatched = [name for name, field in keys.items() if field is None]
        actions = [name for name, field in keys.items() if field is log.action is not None]
        if log.action is not None and not actions and len(unmatched) == 1:
            actions, keys[unmatched.pop()] = unmatched[:], log.action
        for name in unmatched:
            raise InputError(
                f"The policy table's column {name!r} counts as a key, but the log has no such column. "
                f"Drop or rename it. {suggestion(name, log.source.names)}"
            )
        # With no action declared, it is the key over which the probabilities sum to 1.
        actions = actions or [name for name in keys if log.action is None and self._sums(name)[1].all()]
        if not actions:
            log.needs("action", "This PolicyTable")
            raise InputError(
                f"The policy table has no column for the {log.action}. It has {list(self.columns)}."
            )
        sums, good = self._sums(actions[0])
        self._batch.require(good, "The policy table's sum over actions", "must be 1", sums)
        joined = {name: field for name, field in keys.items() if field is not None}
        return actions[0], joined.pop(actions[0]), joined

    def _sums(self, action: str) -> tuple[Floats, Any]:
        others = [values for name, values in self.columns.items() if name != action]
        groups = factorize(others)[0] if others else np.zeros(len(self.probabilities), np.intp)
        sums = np.bincount(groups, self.probabilities).astype(np.float64)[groups]
        return sums, abs(sums - 1) <= SUM_TOLERANCE

    def _grouper(self, keys: dict[str, Field]) -> tuple[Indices, Input]:
        """Each table row's group, and the same for a log's rows."""
        if not keys:
            return np.zeros(len(self.probabilities), np.intp), Input(
                lambda batch: np.zeros(batch.rows, np.intp)
            )
        groups, fields = _Keys([self.columns[name] for name in keys]), list(keys.values())

        def load(batch: Batch) -> Indices:
            columns = [batch.keys(field, per_episode=True) for field in fields]
            found = groups.find(columns)
            if found.min() < 0:
                for field, index, values in zip(fields, groups.indices, columns, strict=True):
                    batch.require(index.find(values) >= 0, field, "must be in the policy table")
                batch.require(
                    found >= 0, fields[0], f"must be in the policy table together with {list(keys)[1:]}"
                )
            return found

        return groups.codes, Input(load, fields)

    def probability(self, log: Log) -> Expr:
        name, action, keys = self._join(log)
        own_groups, groups = self._grouper(keys)
        listed, declared, strict = Index(distinct(self.columns[name])), log.actions, self.unlisted == "error"
        entries = Index(own_groups * len(listed) + listed.find(self.columns[name]))
        probabilities = np.append(self.probabilities, 0.0)

        def load(batch: Batch) -> Floats:
            ids = batch.keys(action)
            places = listed.find(ids)
            codes = groups.load(batch) * len(listed) + places if keys else places
            if places.min() < 0:
                known = (places >= 0) | (declared is not None and declared.find(ids) >= 0) | (not strict)
                batch.require(
                    known, action, "must be an action of the policy table (or pass unlisted='zero')"
                )
                codes[places < 0] = -1
            return probabilities[entries.find(codes)]

        return column(load, [action, *groups.fields])

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        name, _, keys = self._join(log)
        own_groups, groups = self._grouper(keys)
        order, offsets, _ = _core.group_rows(own_groups.astype(np.uint32), int(own_groups.max()) + 1)
        entries, probabilities = Layout(len(own_groups), order, offsets), self.probabilities
        actions = self.columns[name] if vocabulary is None else vocabulary.find(self.columns[name])

        def choices(batch: Batch) -> Choices:
            chosen = entries.choose(groups.load(batch))
            places = chosen.stored()
            return Choices(
                np.arange(batch.rows).repeat(chosen.lengths), actions[places], probabilities[places]
            )

        return Chooser(Input(choices, groups.fields), int(entries.lengths.max()))
