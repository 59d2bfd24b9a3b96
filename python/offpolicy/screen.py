"""Skipping bad rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ._types import Flags
from .engine.expr import Expr
from .engine.plan import checker
from .errors import BadRows, InputError
from .log import Log
from .sources import Batch, Field
from .sources.ids import factorize

_SOUND_ROWS = (
    "The logger could take that action, so skipping its rows would bias the result. "
    "List it for the policy too, with no chance of being taken."
)


class Screen:
    """Drops the rows that fail a check. An episode goes whole, or its weight would be wrong."""

    def __init__(self, log: Log, policy_inputs: Iterable[Expr], keys: Sequence[Field]) -> None:
        probability = getattr(log.propensity, "probability", None)
        log_inputs = [*log.checked_inputs, *([] if probability is None else [probability(log)])]
        self._program = checker([*log_inputs, *policy_inputs])
        #: A logger that is a policy object vouches for the logged actions.
        self._vouching = None if probability is None else checker(log_inputs)
        self._action = log.action
        self._structure = log.structure
        self.keys = keys
        self.fields = [*self._program.fields, *keys, *log.structure.fields]

    def __call__(self, batch: Batch) -> Batch:
        while batch.rows:
            try:
                self._check(batch)
                break
            except BadRows as error:
                bad = _rows_named(error, batch)
                if self._structure.is_episodic:
                    steps = self._structure.steps
                    ids = self._structure.episode
                    episodes = (
                        batch.positions // steps if steps else factorize([batch.keys(id) for id in ids])[0]
                    )
                    bad = np.isin(episodes, episodes[bad])
                batch = batch.take(np.flatnonzero(~bad))
        return batch

    def _check(self, batch: Batch) -> None:
        _require_labels(batch, self.keys)
        layout = self._structure.layout(batch)
        try:
            self._program.summarize(batch, layout)
        except BadRows as error:
            if self._vouching is None or error.what != str(self._action):
                raise
            self._vouching.summarize(batch, layout)
            error.counted_all = False
            raise InputError(f"{error} {_SOUND_ROWS}") from None


def _rows_named(error: BadRows, batch: Batch) -> Flags:
    is_named = np.isin(batch.positions, error.positions)
    if not is_named.any():
        raise error
    return is_named


def _require_labels(batch: Batch, keys: Sequence[Field]) -> None:
    for key in keys:
        # A missing label is a segment of its own, and no fault.
        labelled = batch.take(np.flatnonzero(~batch.lacks(key, per_episode=True)))
        if labelled.rows:
            labelled.keys(key, per_episode=True)


def with_readable_labels(batch: Batch, keys: Sequence[Field]) -> Batch:
    while batch.rows:
        try:
            _require_labels(batch, keys)
            break
        except BadRows as error:
            batch = batch.take(np.flatnonzero(~_rows_named(error, batch)))
    return batch
