"""Context and actions as numbers for a model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._types import Array, Floats, Indices, Values
from ..errors import InputError, within_limit
from ..log import Log
from ..sources import Batch, Field
from ..sources.ids import Index, factorize
from ..sources.values import is_text, to_numbers

#: Rarer categories share the line of zeros.
MOST_INDICATORS = 128
MOST_FEATURE_CELLS = 2**30


def _by_frequency(values: Values) -> Index:
    """The ids, commonest first. Ties keep their order of appearance, so spelling never matters."""
    codes, firsts = factorize([values])
    return Index(values[firsts[np.argsort(-np.bincount(codes), kind="stable")]])


def _mark(out: Floats, places: Indices) -> None:
    rows = np.flatnonzero((places >= 0) & (places < out.shape[1]))
    out[rows, places[rows]] = 1


def _text(values: Values) -> Values:
    return values.cast(str).fill_null("\0missing")


class Features:
    """Numeric context as it is; indicators for text, positions and actions."""

    def __init__(self, log: Log, sample: Batch) -> None:
        self._position, self._action = log.position, log.action
        self._context: list[tuple[Field, Index | None]] = []
        first = sample.take(slice(0, 1))
        for field in log.context:
            values = sample.raw(field, True) if is_text(first.raw(field, True)) else None
            categorical = values is not None and not (log.source.untyped and self._parses(values, sample))
            self._context.append((field, _by_frequency(_text(values)) if categorical else None))
        self._positions = None if log.position is None else _by_frequency(sample.keys(log.position))
        self.vocabulary = (
            None if log.is_continuous else _by_frequency(sample.keys(log.needs("action", "A model")))
        )
        self._action_width = 1 if self.vocabulary is None else min(len(self.vocabulary), MOST_INDICATORS + 1)
        self.width = self.context(first).shape[1] + self._action_width
        within_limit(
            "Training rows × features",
            sample.rows * self.width,
            MOST_FEATURE_CELLS,
            "Lower Model's max_rows.",
        )

    @staticmethod
    def fields(log: Log) -> list[Field]:
        return [*log.context, *filter(None, [log.position, log.action])]

    @staticmethod
    def _parses(values: Values, sample: Batch) -> bool:
        numbers = to_numbers(values.drop_nulls(), sample.decimal)
        return numbers is not None and not np.isnan(numbers).any()

    @contextmanager
    def explaining(self, sample: Batch) -> Iterator[None]:
        """Some models take missing context. If one fails, that is the likely cause, so name the row."""
        try:
            yield
        except InputError:
            for field, _ in filter(lambda entry: entry[1] is None, self._context):
                good = np.asarray(np.isfinite(self._numbers(sample, field)).all(1))
                sample.require(good, field, "must be finite for this model")
            raise

    @staticmethod
    def _numbers(batch: Batch, field: Field) -> Array:
        values = batch.raw(field, per_episode=True)
        if len(values.shape) > 1 and isinstance(values, np.ndarray):
            return values.reshape(batch.rows, -1)
        return (
            batch.matrix((field,)) if hasattr(values.dtype, "inner") else batch.numbers(field, True)[:, None]
        )

    def context(self, batch: Batch) -> Floats:
        def indicators(index: Index, values: Values) -> Floats:
            out = np.zeros((batch.rows, min(len(index), MOST_INDICATORS)))
            _mark(out, index.find(values))
            return out

        blocks = [
            self._numbers(batch, field)
            if categories is None
            else indicators(categories, _text(batch.raw(field, True)))
            for field, categories in self._context
        ]
        if self._position is not None and self._positions is not None:
            blocks.append(indicators(self._positions, batch.keys(self._position)))
        return np.hstack(blocks or [np.zeros((batch.rows, 1))], dtype=np.float64, casting="unsafe")

    def logged_actions(self, batch: Batch) -> Array:
        assert self._action is not None
        return (
            batch.numbers(self._action)
            if self.vocabulary is None
            else self.vocabulary.find(batch.keys(self._action))
        )

    def with_actions(self, context: Floats, actions: Array, rows: Indices | None = None) -> Floats:
        """A line for each action, with the context of its row."""
        out = np.zeros((len(context), self.width))
        out[:, : context.shape[1]] = context
        out = out if rows is None else out.take(rows, 0)
        if self.vocabulary is not None:
            _mark(out[:, context.shape[1] :], actions)
        # A continuous action is its own feature. Past the indicators, a rank still tells actions apart.
        if self.vocabulary is None or self._action_width > MOST_INDICATORS:
            out[:, -1] = actions if self.vocabulary is None else actions / len(self.vocabulary)
        return out
