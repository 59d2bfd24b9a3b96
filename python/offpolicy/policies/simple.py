"""Policies that a rule describes."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._types import Array, Column, Values
from ..engine.expr import STEP, Expr, Input, field_column, lookup, spread
from ..errors import InputError, number_in, whole_number
from ..log import Log
from ..sources import Batch, Field
from ..sources.ids import Index, action_ids, component_count, distinct, factorize
from ..sources.naming import action_field
from ..sources.values import to_ids
from .base import Choices, Chooser, Policy
from .rankers import Ranker


def _numeric(values: Values) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"


@dataclass(frozen=True)
class Uniform(Policy):
    """Every action alike. `n_actions` is a number, or a column if it varies by row."""

    n_actions: int | str

    def __post_init__(self) -> None:
        if not isinstance(self.n_actions, str):
            whole_number("n_actions", self.n_actions, 1)

    @property
    def probability_range(self) -> tuple[float | None, float]:
        return (None, 1.0) if isinstance(self.n_actions, str) else (1 / self.n_actions, 1 / self.n_actions)

    def probability(self, log: Log) -> Expr:
        count = self.n_actions
        action = log.action
        if isinstance(count, str):
            field = Field(count, "n_actions")
            return 1 / field_column(field).checked(1, np.inf, field, "must be at least 1")
        if action is None:
            return spread(1 / count, STEP)

        def load(batch: Batch) -> Array:
            ids = batch.keys(action)
            if not (_numeric(ids) and ids.dtype.kind != "f" and int(ids.max()) - int(ids.min()) < count):
                surplus = np.flatnonzero(factorize([ids])[0] >= count)
                if len(surplus):
                    # Which of the ids is the wrong one is unknown, so no row may be skipped for it.
                    raise InputError(
                        str(batch.refusal(surplus, action, f"must take at most {count} values under {self}"))
                    )
            return np.ones(batch.rows, np.int8)

        return lookup(load, [action]) * (1 / count)

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        count = self.n_actions
        if isinstance(count, str) or vocabulary is None or len(vocabulary) > count:
            raise InputError(f"{self} does not say which actions it takes. Use Candidates, or a PolicyTable.")
        # Actions that were never logged are all alike to a model.
        actions = np.arange(-(count > len(vocabulary)), len(vocabulary))
        shares = np.where(actions < 0, count - len(vocabulary), 1) / count

        def choices(batch: Batch) -> Choices:
            return Choices(
                np.arange(batch.rows).repeat(len(actions)),
                np.tile(actions, batch.rows),
                np.tile(shares, batch.rows),
            )

        return Chooser(Input(choices), len(actions))


@dataclass(frozen=True, eq=False)
class Deterministic(Policy):
    """The action in `column`, a name or an array of ids. For one action in every row, give `always`.

    An action of several columns takes a list of names, or a tuple as `always`.
    """

    column: Column = None
    _: KW_ONLY
    always: Any = None

    def _chosen(self, log: Log, as_points: bool = False) -> Input:
        """Its ids, or the values of a continuous action."""
        if (self.column is None) == (self.always is None):
            raise InputError("Deterministic takes a column, or always=.")
        if self.column is not None and not isinstance(self.column, int | np.integer):
            field = action_field(log.source, self.column, "the policy's action")
            return Input(lambda batch: batch.points(field) if as_points else batch.keys(field), [field])
        fixed = self.always if self.column is None else self.column
        if as_points:
            ids = Batch({}, (1,)).points(Field(np.array([fixed], np.float64), "always"))
        else:
            ids = to_ids(action_ids([fixed]), "always")
        if isinstance(ids, np.ndarray):
            return Input(lambda batch: np.broadcast_to(ids, batch.rows))
        return Input(lambda batch: ids.new_from_index(0, batch.rows))

    def probability(self, log: Log) -> Expr:
        action = log.needs("action", type(self).__name__)
        choice = self._chosen(log)

        def load(batch: Batch) -> Any:
            logged = batch.keys(action)
            chosen = choice.load(batch)
            _require_same_components(logged, chosen)
            if not (_numeric(logged) and _numeric(chosen)):
                ids = Index(distinct(chosen))
                logged = ids.find(logged)
                chosen = ids.find(chosen)
            return np.asarray(logged == chosen).view(np.int8)

        return lookup(load, [action, *choice.fields])

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        chosen = self._chosen(log, as_points=vocabulary is None)

        def choices(batch: Batch) -> Choices:
            ids = chosen.load(batch)
            return Choices(
                np.arange(batch.rows),
                ids if vocabulary is None else vocabulary.find(ids),
                np.ones(batch.rows),
            )

        return Chooser(Input(choices, chosen.fields), 1)


def _require_same_components(logged: Values, chosen: Values) -> None:
    counts = [component_count(ids) for ids in (logged, chosen)]
    if counts[0] != counts[1]:
        raise InputError(f"The logged action has {counts[0]} components, but the policy's has {counts[1]}.")


@dataclass(frozen=True, eq=False)
class EpsilonGreedy(Policy):
    """A uniform action with probability `epsilon`, else the `greedy` one: a column of ids, or a policy."""

    greedy: Column | Policy
    epsilon: float
    n_actions: int

    def __post_init__(self) -> None:
        number_in("epsilon", self.epsilon, 0, 1)
        whole_number("n_actions", self.n_actions, 1)
        if isinstance(self.greedy, Ranker):
            raise InputError("A ranker explores among its own candidates: pass epsilon= to it.")

    @property
    def probability_range(self) -> tuple[float | None, float]:
        return self.epsilon / self.n_actions or None, 1 - self.epsilon + self.epsilon / self.n_actions

    def _parts(self) -> list[tuple[Policy, float]]:
        greedy = self.greedy if isinstance(self.greedy, Policy) else Deterministic(self.greedy)
        return [(greedy, 1 - self.epsilon), (Uniform(self.n_actions), self.epsilon)]

    def probability(self, log: Log) -> Expr:
        greedy, random = (policy.probability(log) * share for policy, share in self._parts())
        return greedy + random

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        parts = [(policy.chooser(log, vocabulary), share) for policy, share in self._parts() if share]

        def choices(batch: Batch) -> Choices:
            scaled = []
            for chooser, share in parts:
                unscaled = chooser.choices.load(batch)
                scaled.append(unscaled._replace(probabilities=unscaled.probabilities * share))
            return Choices(*map(np.concatenate, zip(*scaled, strict=True)))

        fields = [field for chooser, _ in parts for field in chooser.choices.fields]
        return Chooser(Input(choices, fields), sum(chooser.breadth for chooser, _ in parts))
