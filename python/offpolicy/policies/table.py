"""A policy written out as a table."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Flags, Floats, Indices, Values
from ..engine.expr import Expr, Input, column, lookup
from ..engine.layout import Layout
from ..errors import InputError, one_of, suggestion
from ..log import ALMOST_ONE, Log
from ..sources import Batch, Field, open_source
from ..sources.field import parts_of
from ..sources.ids import Index, JointIndex, distinct, factorize, joint_ids, look_alikes
from ..sources.source import plain_name
from ..sources.values import describe
from .base import SUM_TOLERANCE, Choices, Chooser, Policy
from .dense import columns_of, dense_choices, unknown_action


class _Join(NamedTuple):
    #: The id of each table row's action.
    listed: Values
    #: The log's action, and its field for each of the table's other keys.
    action: Field
    keys: dict[str, Field]


def _field_named(log: Log, name: str) -> Field | None:
    """The log's field for a column of the table: by its role, or else by its name."""
    roles = {"action": log.action, "position": log.position}
    roles |= {
        plain_name(str(part.name)): part for part in parts_of(filter(None, roles.values())) if part.name
    }
    if (field := roles.get(plain_name(name))) is not None:
        return field
    alike = [column for column in log.source.names if plain_name(column) == plain_name(name)]
    return Field(name if name in alike else alike[-1], "the policy's key") if alike else None


def _refuse_slips(actions: Values, groups: Indices, declared: Index | None) -> None:
    """A misspelt action would take the probability of the real one, which other keys still list."""
    for spellings in look_alikes(actions, groups):
        if declared is None or not set(spellings) <= set(declared.tolist()):
            raise InputError(
                f"The policy table has the actions {spellings}, each for other keys. Spell them alike; "
                "or, if they differ, list them in the log's actions= or pass unlisted='zero'."
            )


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

    @classmethod
    def from_array(cls, by_state: Any, state: str | None = None) -> PolicyTable:
        """From an array of shape (states, actions), for states numbered from 0.

        Its columns are the log's `actions`, or by default the actions 0…K−1.

        Args:
            state: The log's column of states; by default, its context.
        """
        try:
            lines = np.asarray(by_state, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"by_state must be an array of numbers: {error}") from None
        if lines.ndim != 2 or not lines.size:
            raise InputError(f"by_state must have shape (states, actions), not {lines.shape}.")
        return _ByState(lines, state)

    def __repr__(self) -> str:
        return f"PolicyTable({len(self.probabilities):,} rows by {', '.join(self.columns)})"

    @property
    def probability_range(self) -> tuple[float | None, float]:
        return float(self.probabilities[self.probabilities > 0].min(initial=1)), float(
            self.probabilities.max()
        )

    def _join(self, log: Log) -> _Join:
        keys = {name: _field_named(log, name) for name in self.columns}
        actions = self._action_columns(log, keys)
        for name, field in keys.items():
            if field is None and name not in actions:
                raise InputError(
                    f"The policy table's column {name!r} counts as a key, but the log has no such column. "
                    f"Drop or rename it. {suggestion(name, log.source.names)}"
                )
        if not actions:
            log.needs("action", "This PolicyTable")
            raise InputError(
                f"The policy table has no column for the {log.action}. It has {list(self.columns)}."
            )
        sums, is_one = self._sums(actions)
        self._batch.require(is_one, "The policy table's sum over actions", "must be 1", sums)
        action = log.action or keys[actions[0]]
        assert action is not None
        others = {name: field for name, field in keys.items() if field is not None and name not in actions}
        return _Join(joint_ids([self.columns[name] for name in actions]), action, others)

    def _action_columns(self, log: Log, keys: dict[str, Field | None]) -> list[str]:
        """The table's columns for the action, in the order of the log's."""
        if log.action is None:
            # It is then the key over which the probabilities sum to 1.
            return [name for name, field in keys.items() if field and self._sums([name])[1].all()][:1]
        parts = log.action.parts
        by_part = [next((name for name, field in keys.items() if field is part), None) for part in parts]
        if None not in by_part:
            return list(filter(None, by_part))
        unmatched = [name for name, field in keys.items() if field is None]
        return unmatched if len(parts) == len(unmatched) == 1 else []

    def _sums(self, actions: list[str]) -> tuple[Floats, Flags]:
        others = [values for name, values in self.columns.items() if name not in actions]
        groups = factorize(others)[0] if others else np.zeros(len(self.probabilities), np.intp)
        sums = np.bincount(groups, self.probabilities).astype(np.float64)[groups]
        return sums, abs(sums - 1) <= SUM_TOLERANCE

    def _grouper(self, keys: dict[str, Field]) -> tuple[Indices, Input]:
        """Each table row's group, and the same for a log's rows."""
        if not keys:
            return np.zeros(len(self.probabilities), np.intp), Input(
                lambda batch: np.zeros(batch.rows, np.intp)
            )
        groups = JointIndex([self.columns[name] for name in keys])
        fields = list(keys.values())

        def load(batch: Batch) -> Indices:
            columns = [batch.keys(field, per_episode=True) for field in fields]
            places = groups.find(columns)
            if places.min() < 0:
                for field, index, values in zip(fields, groups.indices, columns, strict=True):
                    batch.require(index.find(values) >= 0, field, "must be in the policy table")
                batch.require(
                    places >= 0, fields[0], f"must be in the policy table together with {list(keys)[1:]}"
                )
            return places

        return groups.codes, Input(load, fields)

    def probability(self, log: Log) -> Expr:
        table_actions, action, keys = self._join(log)
        table_groups, groups = self._grouper(keys)
        listed = Index(distinct(table_actions))
        declared = log.actions
        strict = self.unlisted == "error"
        if strict and keys:
            _refuse_slips(table_actions, table_groups, declared)
        entries = Index(table_groups * len(listed) + listed.find(table_actions))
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

        return lookup(load, [action, *groups.fields])

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        listed, _, keys = self._join(log)
        table_groups, groups = self._grouper(keys)
        order, offsets, _ = _core.group_rows(table_groups.astype(np.uint32), int(table_groups.max()) + 1)
        entries = Layout(len(table_groups), order, offsets)
        probabilities = self.probabilities
        actions = listed if vocabulary is None else vocabulary.find(listed)

        def choices(batch: Batch) -> Choices:
            chosen = entries.choose(groups.load(batch))
            places = chosen.stored()
            return Choices(
                np.arange(batch.rows).repeat(chosen.lengths), actions[places], probabilities[places]
            )

        return Chooser(Input(choices, groups.fields), int(entries.lengths.max()))


class _ByState(PolicyTable):
    """A table that is an array already, and so needs no join.

    A line of zeros is allowed for a state that the log never acts in, such as a terminal one.
    """

    def __init__(self, lines: Floats, state: str | None) -> None:
        is_distribution = (lines >= 0).all(1) & (abs(lines.sum(1) - 1) <= SUM_TOLERANCE)
        if len(bad := np.flatnonzero(~is_distribution & (lines != 0).any(1))):
            raise InputError(
                f"Each line of by_state must hold probabilities that sum to 1, but state {bad[0]} has "
                f"{describe(lines[bad[0]])}."
            )
        self.probabilities = lines.flatten()
        self._is_defined = np.append(is_distribution, False)
        self._shape = lines.shape
        self._state = state
        self.unlisted = "error"
        states, actions = np.divmod(np.arange(lines.size), lines.shape[1])
        self.columns = {"action": actions, f"state in {state or 'the context'}": states}

    def __repr__(self) -> str:
        return f"PolicyTable({self._shape[0]:,} states × {self._shape[1]:,} actions)"

    def _states(self, log: Log) -> Input:
        if self._state is None and len(log.context) != 1:
            raise InputError("PolicyTable.from_array needs a context of one column, or state= to name one.")
        if log.actions is not None and len(log.actions) != self._shape[1]:
            raise InputError(f"by_state has {self._shape[1]} columns, but actions lists {len(log.actions)}.")
        field = log.context[0] if self._state is None else Field(self._state, "the policy's state")
        numbers = Index(np.arange(self._shape[0]))
        problem = f"must number a line of the policy that sums to 1, from 0 to {len(numbers) - 1}"

        def load(batch: Batch) -> Indices:
            states = numbers.find(batch.keys(field, per_episode=True))
            batch.require(self._is_defined[states], field, problem)
            return states

        return Input(load, [field])

    def probability(self, log: Log) -> Expr:
        states = self._states(log)
        action = log.needs("action", "This PolicyTable")
        columns = columns_of(log.actions, self._shape[1])
        problem = unknown_action(log, "policy")

        def load(batch: Batch) -> Floats:
            places = columns.find(batch.keys(action))
            batch.require(places >= 0, action, problem)
            return self.probabilities.take(states.load(batch) * len(columns) + places)  # type: ignore[no-any-return]

        return column(load, [action, *states.fields])

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        states = self._states(log)
        columns = columns_of(log.actions, self._shape[1])
        lines = self.probabilities.reshape(self._shape)

        def choices(batch: Batch) -> Choices:
            return dense_choices(lines[states.load(batch)], columns, vocabulary)

        return Chooser(Input(choices, states.fields), len(columns))
