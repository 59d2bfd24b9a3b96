"""An environment with continuous states, whose parts are known or learned."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats, Indices
from ..errors import InputError
from ..models import learners
from ..models.table import Numbers, Table
from ..sources import Batch, Field
from ..sources.ids import Index, distinct
from ..sources.values import is_list
from .new_states import NewStates
from .transitions import Transitions

#: The least rows in a leaf of the trees that stand in for a part that was not given.
_LEAF = 5


class Parts(NamedTuple):
    """Each is a scikit-learn estimator, a function, or `None` for a tree."""

    dynamics: Any
    reward: Any
    terminal: Any

    def checked(self) -> Parts:
        for name, part in self._asdict().items():
            is_optional = part is None and name != "dynamics"
            if isinstance(part, type) or not (is_optional or hasattr(part, "fit") or callable(part)):
                raise InputError(
                    f"{name} must be a scikit-learn estimator object or a function, not {part!r}."
                )
        if hasattr(self.dynamics, "fit") and learners.is_classifier(self.dynamics):
            raise InputError(
                f"dynamics needs a regressor, and {type(self.dynamics).__name__} is a classifier."
            )
        return self

    @property
    def are_known(self) -> bool:
        return all(map(_is_known, self))


def _is_known(part: Any) -> bool:
    return part is not None and not hasattr(part, "fit")


def _block(batch: Batch, field: Field) -> Floats:
    raw = batch.raw(field, per_episode=True)
    is_wide = len(raw.shape) > 1 or is_list(raw)
    block = batch.matrix((field,)) if is_wide else batch.numbers(field, per_episode=True)
    return np.asarray(block, np.float64)


class Coordinates:
    """Turns a context of numbers into an array of states, and back."""

    def __init__(self, context: tuple[Field, ...], batch: Batch) -> None:
        if not context:
            raise InputError("Rollouts needs the state of each row: pass context= to Log.")
        self._context = context
        self._shapes = [_block(batch.take(slice(0, 1)), field).shape[1:] for field in context]

    def of(self, batch: Batch, named: tuple[Field, ...] = ()) -> Floats:
        """Errors name the fields `named`, or else the context."""
        blocks = [_block(batch, field).reshape(batch.rows, -1) for field in self._context]
        for block, field, name in zip(blocks, self._context, named or self._context, strict=True):
            shown = batch.raw(field, per_episode=True)
            batch.require(
                np.asarray(np.isfinite(block).all(1)), str(name), "must be finite for Rollouts", shown
            )
        return np.hstack(blocks)

    def as_batch(self, states: Floats) -> Batch:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])
        blocks = zip(np.hsplit(states, ends[:-1]), self._shapes, strict=True)
        return NewStates(
            self._context, [np.ascontiguousarray(block).reshape(-1, *shape) for block, shape in blocks]
        )


class Logged:
    """The log's transitions, as arrays."""

    def __init__(self, data: Transitions) -> None:
        log = data.log
        if log.is_continuous:
            raise InputError("Rollouts draws the policy's actions from a list, so they cannot be continuous.")
        self.data = data
        self.coordinates = Coordinates(log.context, data.batch)
        self.states = self.coordinates.of(data.batch)
        action = log.needs("action", "Rollouts")
        ids = data.batch.keys(action)
        self.vocabulary = log.actions or Index(distinct(ids))
        self.actions = self.vocabulary.find(ids)
        data.batch.require(self.actions >= 0, action, "must be one of `actions`")
        self.outcomes = outcomes = data.outcomes()
        self.goes_on = ~outcomes.has_ended & ~outcomes.is_hidden
        #: Meaningful where the row goes on.
        self.following = np.roll(self.states, -1, axis=0)
        if len(outcomes.continued):
            after = data.after(outcomes.continued)
            self.following[outcomes.continued] = self.coordinates.of(after, log.endings.next_context)

    def inputs(self, states: Floats, actions: Indices) -> Table:
        is_taken = actions[:, None] == np.arange(len(self.vocabulary))
        return Table(len(states), (Numbers("state", states), Numbers("action", is_taken.astype(np.float64))))


def _with_next(inputs: Table, predicted: Floats) -> Table:
    return Table(len(inputs), (*inputs.context, Numbers("next state", predicted)))


def _answer(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    answer = np.asarray(given, np.float64)
    if answer.shape not in (shape, ()):
        raise InputError(f"The {name} function must return an array of shape {shape}, not {answer.shape}.")
    return np.broadcast_to(answer, shape)


class Step(NamedTuple):
    following: Floats
    rewards: Floats
    #: The probability that the episode ends here.
    endings: Floats


@dataclass(frozen=True)
class _LearnedDynamics:
    """A regression for the change in each coordinate, and the rows' residuals as its noise."""

    changes: list[learners.Fitted]

    def mean(self, states: Floats, inputs: Table) -> Floats:
        return states + np.column_stack([change.predict(inputs) for change in self.changes])


class World:
    """The parts, fitted to rows with these `copies`."""

    def __init__(self, parts: Parts, logged: Logged, copies: Indices) -> None:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        self._parts = parts
        self._logged = logged
        self._ids = np.array(logged.vocabulary.tolist())
        data = logged.data
        inputs = logged.inputs(logged.states, logged.actions)
        self._dynamics: Callable[[Floats, Table], Floats] | None = None
        if not _is_known(parts.dynamics):
            if not logged.goes_on.any():
                raise InputError("The log shows no step that leads to another, so dynamics cannot be fitted.")
            changes = (logged.following - logged.states).T
            fits = [data.fit(parts.dynamics, inputs, change, copies, logged.goes_on) for change in changes]
            self._dynamics = _LearnedDynamics(fits).mean
            predicted = self._dynamics(logged.states, inputs)
            self._residuals = (logged.following - predicted)[logged.goes_on]
            self._residual_masses = np.cumsum((data.masses * copies)[logged.goes_on])
            inputs = _with_next(inputs, predicted)

        def learned(part: Any, tree: Any, target: Array, usable: Array) -> learners.Fitted | None:
            if _is_known(part):
                return None
            return data.fit(
                tree(min_samples_leaf=_LEAF) if part is None else part, inputs, target, copies, usable
            )

        self._inputs = inputs
        outcomes = logged.outcomes
        self._reward = learned(parts.reward, DecisionTreeRegressor, data.rewards, np.ones(len(inputs), bool))
        has_ended = outcomes.has_ended.astype(np.float64)
        self._terminal = learned(parts.terminal, DecisionTreeClassifier, has_ended, ~outcomes.is_hidden)

    def surprises(self, value: float) -> Floats:
        """By logged row, the learned parts' error, where an ending loses about `value`."""
        logged = self._logged
        errors = np.zeros(len(self._inputs))
        if self._reward is not None:
            errors += logged.data.rewards - self._reward.predict(self._inputs)
        if self._terminal is not None:
            unexpected = logged.outcomes.has_ended - self._terminal.predict(self._inputs)
            errors -= value * unexpected * ~logged.outcomes.is_hidden
        return errors

    def step(self, states: Floats, actions: Indices, lots: Floats) -> Step:
        """`lots` are uniform numbers, which pick the noise."""
        inputs = self._logged.inputs(states, actions)
        ids = self._ids[actions]
        if self._dynamics is None:
            following = _answer("dynamics", self._parts.dynamics(states.copy(), ids), states.shape)
        else:
            predicted = self._dynamics(states, inputs)
            drawn = np.searchsorted(self._residual_masses, lots * self._residual_masses[-1], side="right")
            following = predicted + self._residuals[drawn]
            # An ending is mostly a simple function of where the step leads, so that is a feature too.
            inputs = _with_next(inputs, predicted)
        if self._reward is None:
            rewards = _answer("reward", self._parts.reward(states, ids, following), lots.shape)
        else:
            rewards = self._reward.predict(inputs)
        if self._terminal is None:
            endings = _answer("terminal", self._parts.terminal(following), lots.shape)
        else:
            endings = self._terminal.predict(inputs)
        return Step(following, rewards, endings)
