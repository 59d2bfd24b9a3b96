"""Context and actions as numbers for a model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from .._types import Array, Floats, Indices, Values
from ..errors import InputError, within_limit
from ..log import Log
from ..sources import Batch, Field
from ..sources.ids import Index, factorize
from ..sources.values import is_list, is_temporal, is_text, to_series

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


def _categories(batch: Batch, field: Field) -> Values:
    text = batch.dialect.plain_ids(field, batch.raw(field, per_episode=True))
    return text.cast(str).fill_null("\0missing")


def _is_categorical(batch: Batch, field: Field) -> bool:
    """Text is, unless it is a text file's way to hold numbers anywhere in the log."""
    if not is_text(batch.take(slice(0, 1)).raw(field, per_episode=True)):
        return False
    if not batch.dialect.is_untyped(field):
        return True
    spelling = batch.dialect.spelling(field)
    if spelling.word and spelling.fraction:
        raise InputError(
            f"The {field} holds both {spelling.fraction!r} and {spelling.word!r}, so it could be numbers or "
            "categories. Leave a missing number's cell empty, or pass a frame that has the column's type."
        )
    return not spelling.is_numeric


def _seconds(times: Values) -> Floats:
    """The same whatever unit stores them."""
    times = to_series(times)
    if hasattr(times.dtype, "time_unit") or str(times.dtype) == "Date":
        times = times.to_numpy()
        since = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
        return np.asarray(since / np.timedelta64(1, "s"))
    return np.asarray(times.to_physical().to_numpy() / 1e9)


class Features:
    """Numeric context as it is; indicators for text, positions and actions."""

    def __init__(self, log: Log, sample: Batch) -> None:
        self._position = log.position
        self._action = log.needs("action", "A model")
        self._context: list[tuple[Field, Index | None]] = [
            (field, _by_frequency(_categories(sample, field)) if _is_categorical(sample, field) else None)
            for field in log.context
        ]
        self._positions = None if log.position is None else _by_frequency(sample.keys(log.position))
        first = sample.take(slice(0, 1))
        self.vocabulary = None if log.is_continuous else _by_frequency(sample.keys(self._action))
        if self.vocabulary is None:
            self._action_width = first.coordinates(self._action).shape[1]
        else:
            self._action_width = min(len(self.vocabulary), MOST_INDICATORS + 1)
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
        if is_temporal(values):
            return _seconds(values)[:, None]
        return batch.matrix((field,)) if is_list(values) else batch.numbers(field, True)[:, None]

    def context(self, batch: Batch) -> Floats:
        def indicators(index: Index, values: Values) -> Floats:
            out = np.zeros((batch.rows, min(len(index), MOST_INDICATORS)))
            _mark(out, index.find(values))
            return out

        blocks = [
            self._numbers(batch, field)
            if categories is None
            else indicators(categories, _categories(batch, field))
            for field, categories in self._context
        ]
        if self._position is not None and self._positions is not None:
            blocks.append(indicators(self._positions, batch.keys(self._position)))
        return np.hstack(blocks or [np.zeros((batch.rows, 1))], dtype=np.float64, casting="unsafe")

    def logged_actions(self, batch: Batch) -> Array:
        if self.vocabulary is None:
            return batch.points(self._action)
        return self.vocabulary.find(batch.keys(self._action))

    def with_actions(self, context: Floats, actions: Array, rows: Indices | None = None) -> Floats:
        """A line for each action, with the context of its row."""
        out = np.zeros((len(context), self.width))
        out[:, : context.shape[1]] = context
        out = out if rows is None else out.take(rows, 0)
        if self.vocabulary is None:
            # A continuous action is its own feature.
            out[:, context.shape[1] :] = (
                structured_to_unstructured(actions) if actions.dtype.names else actions[:, None]
            )
            return out
        _mark(out[:, context.shape[1] :], actions)
        if self._action_width > MOST_INDICATORS:
            # Past the indicators, a rank still tells actions apart.
            out[:, -1] = actions / len(self.vocabulary)
        return out
