"""Fitted Q evaluation with any regressor, pooled over time (Le et al. 2019)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._types import Floats, Indices
from ..errors import InputError, within_limit
from ..models import learners
from ..models.features import Features
from ..models.table import Table
from ..policies.base import Chooser, Policy
from ..sources import Batch
from .new_states import foreign_input
from .outcomes import MOST_HIDDEN
from .transitions import Transitions
from .valuation import UNSETTLED, Valuation, steps_to_run

_MOST_FEATURES = 2**28
_MOST_ITERATIONS = 1000
_NEGLIGIBLE = 1e-4
#: Every so many iterations, the values are compared with the earlier ones.
_WINDOW = 10
_DIVERGES = "The iteration does not settle: its values grow past any possible return. Try another regressor."
_CANNOT_CONTINUE = (
    "Many episodes are cut, and the policy cannot be asked about their next context. "
    "Give it as a PolicyTable, ClassifierPolicy or FunctionPolicy of the context alone."
)


class _Choices(NamedTuple):
    """The policy's actions in some states."""

    states: Indices
    #: In pieces, one after another.
    features: tuple[Table, ...]
    probabilities: Floats
    #: Whether the action was never logged.
    is_new: Floats

    @classmethod
    def of(cls, features: Features, chooser: Chooser, batch: Batch, first: int = 0) -> _Choices:
        rows, actions, probabilities = chooser.choices.load(chooser.prepared(batch))
        size = len(rows) * features.width
        within_limit("Rows × actions × features", size, _MOST_FEATURES, "Lower Model's max_rows.")
        is_new = np.zeros(len(rows))
        if features.vocabulary is not None:
            is_new[(actions < 0) | (actions >= features.logged_count)] = 1
        table = features.with_actions(features.context(batch), actions, rows)
        return cls(first + rows, (table,), probabilities, is_new)

    def followed_by(self, other: _Choices) -> _Choices:
        return _Choices(
            np.concatenate([self.states, other.states]),
            self.features + other.features,
            np.concatenate([self.probabilities, other.probabilities]),
            np.concatenate([self.is_new, other.is_new]),
        )

    def values(self, q: learners.Fitted) -> Floats:
        """Of each state."""
        return self.mean(np.concatenate([q.predict(table) for table in self.features]))

    def mean(self, of_choices: Floats) -> Floats:
        return np.bincount(self.states, self.probabilities * of_choices).astype(np.float64)


def _has_settled(values: Floats, before: Floats, long_before: Floats) -> bool:
    scale = np.abs(values).mean()
    change = np.abs(values - long_before).mean()
    # Trees and networks never stop moving, but their moves stop adding up.
    is_noise = (
        change <= 1.5 * np.abs(values - before).mean() and abs((values - long_before).mean()) <= change / 4
    )
    return bool(change <= scale * (0.02 if is_noise else 2 * _NEGLIGIBLE))


class FittedQ:
    """Qₖ regresses r + γ·Vₖ₋₁(s′) on (s, a) over all steps at once, where Vₖ(s) = Σ π(a | s)·Qₖ(s, a)."""

    def __init__(self, regressor: Any, policy: Policy, data: Transitions) -> None:
        if learners.is_classifier(regressor):
            raise InputError(f"{type(regressor).__name__} is a classifier, but FQE needs a regressor.")
        self._regressor = regressor
        self._data = data
        log = data.log
        batch = data.batch
        features = self._features = Features(log, batch)
        chooser = policy.chooser(log, features.vocabulary)
        self._inputs = features.with_actions(features.context(batch), features.logged_actions(batch))
        self._choices = _Choices.of(features, chooser, batch)

        sees_next = log.position is None and foreign_input(chooser, log.context) is None
        is_blind = bool(log.endings.next_context) and not sees_next
        self._doubts = (_CANNOT_CONTINUE,) if is_blind and data.cuts.open_share > MOST_HIDDEN else ()
        outcomes = data.outcomes(sees_next)
        self._is_followed = ~outcomes.is_hidden
        self._goes_on = ~outcomes.is_hidden & ~outcomes.has_ended
        #: Each row's next state: a row, or past the rows, the next context of a cut.
        self._following = np.roll(np.arange(batch.rows), -1)
        if len(outcomes.continued):
            self._following[outcomes.continued] = batch.rows + np.arange(len(outcomes.continued))
            beyond = _Choices.of(features, chooser, data.after(outcomes.continued), first=batch.rows)
            self._choices = self._choices.followed_by(beyond)

    def run(self, copies: Indices) -> Valuation:
        data = self._data
        discount = data.log.discount
        firsts = data.firsts
        steps = steps_to_run(data.cuts.horizon, discount, _MOST_ITERATIONS, _NEGLIGIBLE)
        is_complete = data.cuts.horizon is not None or steps < _MOST_ITERATIONS
        reach = np.abs(data.rewards).max() * np.cumsum(discount ** np.arange(steps))
        values = earlier = np.zeros(self._choices.states.max() + 1)
        by_horizon = []
        doubts: tuple[str, ...] = self._doubts
        for step in range(steps):
            target = data.rewards + discount * values[self._following] * self._goes_on
            # With one step to go, what followed does not matter.
            usable = self._is_followed if step else np.ones(len(target), bool)
            with self._features.explaining(data.batch):
                q = data.fit(self._regressor, self._inputs, target, copies, usable)
            before = values
            values = self._choices.values(q)
            by_horizon.append(data.start_mean(values[firsts], copies))
            if not np.abs(values).mean() <= 2 * reach[step]:
                doubts += (_DIVERGES,)
                break
            if (step + 1) % _WINDOW == 0:
                if _has_settled(values, before, earlier):
                    break
                earlier = values
        else:
            doubts += () if is_complete else (UNSETTLED,)
        to_new_actions = self._choices.mean(self._choices.is_new)[: data.batch.rows]
        unsupported = data.start_mean(data.returns(to_new_actions), copies)
        surprises = (target - q.predict(self._inputs)) * usable
        return Valuation(np.array(by_horizon), unsupported=unsupported, surprises=surprises, doubts=doubts)
