"""Reading a log's context and actions as a model's inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from .._types import Array, Indices, Values
from ..errors import InputError
from ..log import Log
from ..sources import Batch, Field
from ..sources.action_features import ActionFeatures
from ..sources.ids import Index, concatenate, factorize
from ..sources.typed import category_type, holds_labels
from ..sources.values import is_list, is_temporal, is_text, to_series
from .table import Categories, Feature, Numbers, Table, require_room

#: The label of text that is missing, which is a category like any other.
MISSING = "\0missing"
_HAS_FEATURES = "must have a row in action_features"


def _by_frequency(values: Values) -> Index:
    """The ids, commonest first. Ties keep their order of appearance, so spelling never matters."""
    codes, firsts = factorize([values])
    return Index(values[firsts[np.argsort(-np.bincount(codes), kind="stable")]])


def _labels(batch: Batch, field: Field) -> Values:
    values = batch.raw(field, per_episode=True)
    if not is_text(values):
        return to_series(values)
    return batch.dialect.plain_ids(field, values).cast(str).fill_null(MISSING)


def _numbers(batch: Batch, field: Field) -> Numbers:
    values = batch.raw(field, per_episode=True)
    if len(values.shape) > 1 and isinstance(values, np.ndarray):
        lines = values.reshape(batch.rows, -1)
    elif is_temporal(values):
        times = to_series(values)
        is_time_of_day = str(times.dtype) == "Time"
        lines = (times.to_physical().to_numpy() / 1e9 if is_time_of_day else times.to_numpy())[:, None]
    else:
        lines = batch.matrix((field,)) if is_list(values) else batch.numbers(field, True)[:, None]
    return Numbers(_name(field), lines)


def _categories(name: str, known: Index | None, values: Values) -> Categories:
    """Values that are not `known` get labels after those that are."""
    labels = known.ids if known else values[:0]
    places = known.find(values) if known else np.full(len(values), -1)
    is_new = places < 0
    if not isinstance(values, np.ndarray) and values.has_nulls():
        is_new &= values.is_not_null().to_numpy()
    if len(new := np.flatnonzero(is_new)):
        codes, firsts = factorize([values[new]])
        places[new] = len(labels) + codes
        labels = concatenate(labels, values[new[firsts]])
    return Categories(name, places, labels, len(known or ()))


def _name(field: Field) -> str:
    return field.role if field.name is None else str(field.name)


class _Columns:
    """Some fields, each read as numbers or as the categories that a sample holds."""

    def __init__(self, sample: Batch, fields: Sequence[Field], categorical: Sequence[str | None]) -> None:
        """The `categorical` columns hold labels, even if those are numbers."""
        self._fields = fields
        self._known: dict[Field, Index | None] = {}
        for field in fields:
            if field.column in categorical or holds_labels(sample, field):
                labels = _labels(sample, field).drop_nulls()
                self._known[field] = _by_frequency(labels) if len(labels) else None

    def read(self, batch: Batch) -> tuple[Feature, ...]:
        return tuple(
            _categories(_name(field), self._known[field], _labels(batch, field))
            if field in self._known
            else _numbers(batch, field)
            for field in self._fields
        )

    def require_finite(self, batch: Batch) -> None:
        for field in self._fields:
            if field not in self._known:
                good = np.asarray(np.isfinite(_numbers(batch, field).floats()).all(1))
                batch.require(good, field, "must be finite for this model")


def _columns_of(catalogue: ActionFeatures) -> _Columns:
    return _Columns(catalogue.batch(), catalogue.fields, catalogue.categorical)


class Features:
    """Makes the `Table` of any of a log's rows, with the categories of one sample."""

    def __init__(self, log: Log, sample: Batch) -> None:
        self._position = log.position
        self._action = log.needs("action", "A model")
        categorical = [field.column for field in log.context if category_type(log.source, field) is not None]
        self._context = _Columns(sample, log.context, categorical)
        self._positions = None if log.position is None else _by_frequency(sample.keys(log.position))
        #: The actions that a model can tell apart: those of the sample, and then any others with features.
        self.vocabulary = None if log.is_continuous else _by_frequency(sample.keys(self._action))
        self.logged_count = len(self.vocabulary or ())
        self._catalogue = log.action_features
        #: A row for each of the vocabulary's actions.
        self._action_features: tuple[Feature, ...] = ()
        if self._catalogue is not None and self.vocabulary is not None:
            ids = Index(self._catalogue.ids)
            sample.require(ids.find(sample.keys(self._action)) >= 0, self._action, _HAS_FEATURES)
            logged = ids.find(self.vocabulary.ids)
            order = np.concatenate([logged, np.setdiff1d(np.arange(len(ids)), logged)])
            self.vocabulary = Index(ids.ids[order])
            described = _columns_of(self._catalogue).read(self._catalogue.batch())
            self._action_features = tuple(feature.take(order) for feature in described)
        first = sample.take(slice(0, 1))
        self.width = self.with_actions(self.context(first), self.logged_actions(first)).width
        require_room(sample.rows, self.width)

    @staticmethod
    def fields(log: Log) -> list[Field]:
        return [*log.context, *filter(None, [log.position, log.action])]

    @contextmanager
    def explaining(self, sample: Batch) -> Iterator[None]:
        """Some models take missing features. If one fails, that is the likely cause, so name the row."""
        try:
            yield
        except InputError:
            self._context.require_finite(sample)
            if self._catalogue is not None:
                _columns_of(self._catalogue).require_finite(self._catalogue.batch())
            raise

    def context(self, batch: Batch) -> Table:
        features = self._context.read(batch)
        if self._position is not None:
            features += (_categories(_name(self._position), self._positions, batch.keys(self._position)),)
        return Table(batch.rows, features)

    def logged_actions(self, batch: Batch) -> Array:
        if self.vocabulary is None:
            return batch.points(self._action)
        places = self.vocabulary.find(batch.keys(self._action))
        if self._catalogue is not None:
            batch.require(places >= 0, self._action, _HAS_FEATURES)
        return places

    def require_described(self, batch: Batch, rows: Indices, actions: Array) -> None:
        """Refuses the `rows` in which a policy may take one of these `actions`, and it has no features."""
        if self._catalogue is not None and (is_bare := actions < 0).any():
            bad = np.unique(rows[is_bare])
            place = batch.origin.place(int(batch.positions[bad[0]]))
            raise InputError(
                f"Every action that the policy may take {_HAS_FEATURES}, but one in {place} has none."
            )

    def with_actions(self, context: Table, actions: Array, rows: Indices | None = None) -> Table:
        """A line for each action, with the context of its row."""
        context = context if rows is None else context[rows]
        name = _name(self._action)
        if self.vocabulary is None:
            # A continuous action is its own feature.
            points = structured_to_unstructured(actions) if actions.dtype.names else actions[:, None]
            return Table(len(actions), context.context, (Numbers(name, points),))
        if self._catalogue is not None and actions.min(initial=0) < 0:
            raise InputError(f"Every action that the policy may take {_HAS_FEATURES}.")
        ids = Categories(name, actions, self.vocabulary.ids, self.logged_count)
        described = (feature.take(actions) for feature in self._action_features)
        return Table(len(actions), context.context, (ids, *described))
