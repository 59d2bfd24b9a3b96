"""Inputs with a value for every action."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._types import Floats, Indices
from ..engine.expr import STEP, Expr, Input, field_column, lookup, matrix
from ..errors import InputError
from ..log import ALMOST_ONE, Log
from ..sources import Batch, Field
from ..sources.ids import Index
from .base import SUM_TOLERANCE, Choices, Chooser, Policy

NOT_A_DISTRIBUTION = "must be probabilities that sum to 1"


def _order_by_label(headers: list[Any], actions: Index | None) -> list[int] | None:
    """Columns that are labelled with the action ids go by their labels."""
    if len(headers) < 2:
        return None
    places = {str(header): place for place, header in enumerate(headers)}
    ids = list(map(str, columns_of(actions, len(headers)).tolist()))
    return [places[id] for id in ids] if places.keys() == set(ids) and list(places) != ids else None


def dense_input(log: Log, spec: Any, role: str) -> Input:
    """Rows × actions. A further axis, of positions, is resolved by each row's position."""
    fields = Field.each(spec, role)
    position = log.position
    actions = log.actions
    order = _order_by_label(fields[0].headers or [field.column for field in fields], actions)

    def load(batch: Batch) -> Floats:
        lines = batch.matrix(fields) if order is None else batch.matrix(fields).take(order, 1)
        if lines.ndim == 3 and lines.shape[2] == 1:
            lines = lines[:, :, 0]
        elif lines.ndim == 3 and position is not None:
            slots = Index(np.arange(lines.shape[2])).find(batch.keys(position))
            batch.require(
                slots >= 0, position, f"must be from 0 to {lines.shape[2] - 1}, to index the {role}"
            )
            lines = lines[np.arange(batch.rows), :, slots]
        if lines.ndim != 2:
            raise InputError(
                f"{role} has shape {lines.shape}. An axis of positions needs position= in the Log."
            )
        if actions is not None and lines.shape[1] != len(actions):
            raise InputError(f"{role} has {lines.shape[1]} columns, but actions lists {len(actions)}.")
        return lines

    has_a_column_each = len(fields) > 1 and (actions is None or len(actions) == len(fields))
    stored = [fields[place] for place in order or range(len(fields))] if has_a_column_each else []
    return Input(load, [*fields, *filter(None, [position])], stored)


def require_distributions(batch: Batch, shown: Floats) -> None:
    """`shown` is each row's sum, or its least value if that is negative."""
    batch.require(abs(shown - 1) <= SUM_TOLERANCE, "The policy's values", NOT_A_DISTRIBUTION, shown)


def unknown_action(log: Log, role: str) -> str:
    if log.actions is not None:
        return "must be one of `actions`"
    return f"must number a column of the {role} from 0 (for other ids, pass actions= to Log)"


def columns_of(actions: Index | None, width: int) -> Index:
    """The action ids of a dense input's columns."""
    return actions or Index(np.arange(width))


def logged_places(log: Log, role: str) -> Expr:
    """Each logged action's column in a dense input."""
    action = log.needs("action", f"A {role} over all actions")
    actions = log.actions
    if actions is None:
        return field_column(action)
    return lookup(lambda batch: actions.find(batch.keys(action)), [action])


def pick(lines: Expr, places: Expr) -> Expr:
    return Expr("pick", (lines, places), STEP)


def dense_choices(lines: Floats, columns: Index, vocabulary: Index | None) -> Choices:
    rows, places = np.nonzero(lines)
    translated: Indices = places if vocabulary is None else vocabulary.find(columns.ids)[places]
    return Choices(rows, translated, lines[rows, places])


class Dense(Policy):
    """A whole distribution in each row, read in place by the kernels."""

    def __init__(self, log: Log, spec: Any) -> None:
        self.lines = dense_input(log, spec, "policy")
        self.matrix = matrix(self.lines)
        self.places = logged_places(log, "policy")
        mass = Expr("mass", (self.matrix,), STEP)
        self.check = mass.checked(
            1 - SUM_TOLERANCE, 1 + SUM_TOLERANCE, self.lines.fields[0], NOT_A_DISTRIBUTION, True
        )

    def probability(self, log: Log) -> Expr:
        picked = pick(self.matrix, self.places).after(self.check)
        return picked.checked(
            0, ALMOST_ONE + SUM_TOLERANCE, log.needs("action", ""), unknown_action(log, "policy")
        )

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        load = self.lines.load
        actions = log.actions

        def choices(batch: Batch) -> Choices:
            lines = load(batch)
            return dense_choices(lines, columns_of(actions, lines.shape[1]), vocabulary)

        return Chooser(Input(choices, self.lines.fields), len(vocabulary or [0]))
