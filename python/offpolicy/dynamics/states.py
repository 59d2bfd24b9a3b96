"""Numbering the distinct contexts and actions of a log."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Indices, Values
from ..engine.layout import Layout
from ..engine.plan import checker
from ..errors import InputError, within_limit
from ..reader import Reader
from ..sources import Batch, Field
from ..sources.field import ActionField
from ..sources.ids import Index, JointIndex, concatenate, distinct, factorize
from .cuts import open_episodes
from .places import last_places

MOST_PAIRS = 2**24
FEWER_STATES = "Tabular() needs a context with few values: bin it, or use a regressor."


def _ids(batch: Batch, fields: Sequence[Field]) -> list[Values]:
    # Like an action, a state's field may have several components.
    columns = [batch.keys(ActionField.like(field), per_episode=True) for field in fields]
    return columns or [np.zeros(batch.rows, np.intp)]


class _Seen(NamedTuple):
    states: list[Values]
    actions: Values

    @classmethod
    def of(cls, states: list[Values], actions: Values) -> _Seen:
        firsts = factorize(states)[1]
        seen = cls([column[firsts] for column in states], distinct(actions))
        within_limit("States × actions", len(firsts) * len(seen.actions), MOST_PAIRS, FEWER_STATES)
        return seen

    def merged(self, other: _Seen) -> _Seen:
        states = list(map(concatenate, self.states, other.states))
        return _Seen.of(states, concatenate(self.actions, other.actions))


class States:
    """A state is a row's context, with its position if it has one."""

    def __init__(self, reader: Reader) -> None:
        log = reader.log.replaced(source=None)
        if log.is_continuous:
            raise InputError("Tabular() counts actions, so they cannot be continuous.")
        action = self._action = log.needs("action", "Tabular()")
        context = self._context = [*log.context, *filter(None, [log.position])]
        following = self._following = log.endings.next_context
        if following and log.position is not None:
            raise InputError("With next_context, give the position as a column of the context.")
        flags = [] if log.endings.flags is None else [log.endings.flags]
        self.fields = [action, *context, *following, *checker(flags).fields]

        def look(batch: Batch, layout: Layout) -> _Seen:
            seen = _Seen.of(_ids(batch, context), batch.keys(action))
            cut = last_places(layout)[open_episodes(log, batch, layout)] if following else ()
            if not len(cut):
                return seen
            return seen.merged(
                _Seen(_ids(batch.take(layout.stored(np.asarray(cut))), following), seen.actions)
            )

        seen = reader.reduce(self.fields, look, _Seen.merged, grouped=bool(following))
        self._index = JointIndex(seen.states)
        self.count = len(seen.states[0])
        self.actions = Index(seen.actions)

    def of(self, batch: Batch) -> Indices:
        return self._index.find(_ids(batch, self._context))

    def after(self, batch: Batch) -> Indices:
        """From `next_context`."""
        return self._index.find(_ids(batch, self._following))

    def pairs_of(self, batch: Batch) -> Indices:
        """state × the number of actions + action."""
        return self.of(batch) * len(self.actions) + self.actions.find(batch.keys(self._action))

    @property
    def pair_count(self) -> int:
        return self.count * len(self.actions)


def states_of(reader: Reader) -> States:
    if States not in reader.fitted:
        reader.fitted[States] = States(reader)
    return reader.fitted[States]  # type: ignore[no-any-return]
