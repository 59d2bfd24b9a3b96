"""Fitting any estimator with scikit-learn's interface."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array, Floats, Indices
from ..errors import InputError
from ..policies.base import CHUNK_ENTRIES
from ..sources.ids import Index
from ..sources.values import adopt_column, to_series
from . import parts
from .frames import FrameEncoder, takes_names
from .matrices import MatrixEncoder
from .specs import Model
from .table import Table

#: For these a row that counts twice is exactly a row of weight 2. Trees also count rows in their leaves.
_COUNTS_ARE_WEIGHTS = {"LogisticRegression", "LinearRegression", "Ridge", "Lasso", "ElasticNet"}
MOST_REWARD_CLASSES = 100


@dataclass
class Fitted:
    """A fitted estimator, or the constant that stands in where there was nothing to learn."""

    estimator: Any
    #: The target's values, for a constant or for each of a classifier's classes.
    classes: Array | None
    encoder: FrameEncoder | MatrixEncoder | None = None

    def probabilities(self, table: Table) -> Floats:
        if self.estimator is None:
            return np.ones((len(table), 1))
        return self._apply(self.estimator.predict_proba, table)

    def predict(self, table: Table) -> Floats:
        if self.classes is None:
            return np.asarray(self._apply(self.estimator.predict, table), np.float64).reshape(-1)
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            places = Index(self.estimator.classes_).find(self._apply(self.estimator.predict, table))
            return np.asarray(self.classes[places], np.float64)
        return np.asarray(self.probabilities(table) @ self.classes, np.float64)

    def _apply(self, method: Callable[[Any], Any], table: Table) -> Array:
        """In chunks, since encoding can widen a row many times."""
        assert self.encoder is not None
        size = max(CHUNK_ENTRIES // max(self.encoder.width, 1), 1)
        chunks = (self.encoder.transform(table[start : start + size]) for start in range(0, len(table), size))
        try:
            return np.concatenate([np.asarray(method(chunk)) for chunk in chunks])
        except ValueError as error:
            name = type(self.estimator).__name__
            raise InputError(f"{name} could not predict from {self.encoder.description}: {error}") from error


def is_classifier(estimator: Any) -> bool:
    from sklearn import base

    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise InputError(f"A model must be a scikit-learn estimator object, not {estimator!r}.")
    return hasattr(estimator, "predict_proba") or (
        hasattr(estimator, "__sklearn_tags__") and base.is_classifier(estimator)
    )


def fit(
    model: Any,
    table: Table,
    target: Array,
    weights: Floats | None,
    counts: Indices | None,
    seed: int,
    actions: Index | None = None,
) -> Fitted:
    """Fits a copy of an estimator or a `Model`. The target holds numbers, or places among the `actions`.

    `counts` says how often each row occurs, and `weights` how much it matters.
    """
    from sklearn.base import clone

    model = model if isinstance(model, Model) else Model(model)
    if parts.is_frozen(model.estimator):
        return _frozen(model.estimator, table, actions)
    values = np.unique(target)
    if len(values) <= 1 or (weights is not None and not weights.any()):
        return Fitted(None, np.array([target.mean() if len(values) > 1 else values.sum()]))
    seed %= 2**31
    estimator = clone(model.estimator, safe=False)
    parts.seed_unseeded(estimator, seed)

    encoder: FrameEncoder | MatrixEncoder
    if takes_names(estimator) if model.frame is None else model.frame:
        encoder = FrameEncoder(estimator, table)
        features = encoder.transform(table)
    else:
        encoder = MatrixEncoder(estimator, table, model.interactions)
        features = encoder.fit_transform(table, target, is_nominal=actions is not None, seed=seed)

    if not is_classifier(estimator):
        _fit(estimator, features, target, weights, counts, encoder.description)
        return Fitted(estimator, None, encoder)
    labels = _labels(estimator, values, actions)
    _fit(estimator, features, labels[np.searchsorted(values, target)], weights, counts, encoder.description)
    order = Index(labels).find(adopt_column(getattr(estimator, "classes_", np.sort(labels))))
    return Fitted(estimator, values[order], encoder)


def _frozen(estimator: Any, table: Table, actions: Index | None) -> Fitted:
    classes = None
    if is_classifier(estimator) and actions is not None:
        # A class that was never logged must not match the −1 of an action that is not known.
        places = actions.find(adopt_column(estimator.classes_))
        classes = np.where(places < 0, len(actions), places)
    elif is_classifier(estimator):
        classes = np.asarray(estimator.classes_)
        if classes.dtype.kind not in "biuf":
            raise InputError(f"The FrozenEstimator's classes must be rewards, not {classes.tolist()[:5]}.")
    return Fitted(estimator, classes, FrameEncoder(estimator, table))


def _labels(estimator: Any, values: Array, actions: Index | None) -> Array:
    """What a classifier sees for each of the target's values: the user's own label, if it can take that."""
    labels = values if actions is None else to_series(actions.ids[values]).to_numpy()
    if labels.dtype.kind == "f" and np.all((labels == np.floor(labels)) & (abs(labels) < 2**53)):
        labels = labels.astype(np.int64)
    is_label = labels.dtype.kind in "biu" or isinstance(labels[0], str)
    if is_label and not parts.uses_library(estimator, "xgboost"):
        return labels
    # Classifiers refuse fractions, and XGBoost all but 0, 1, 2 and so on.
    numbers = {label: number for number, label in enumerate(labels.tolist())}
    for part in parts.within(estimator):
        if isinstance(by_label := getattr(part, "class_weight", None), dict):
            part.class_weight = {
                numbers[label]: by_label[label] for label in by_label.keys() & numbers.keys()
            }
    return np.arange(len(labels))


def _fit(
    estimator: Any, features: Any, target: Array, weights: Floats | None, counts: Indices | None, what: str
) -> None:
    from sklearn import config_context

    if counts is not None and type(estimator).__name__ in _COUNTS_ARE_WEIGHTS:
        weights = counts.astype(np.float64) if weights is None else counts * weights
    elif counts is not None:
        rows = np.repeat(np.arange(len(counts)), counts)
        features = features.iloc[rows] if hasattr(features, "iloc") else features[rows]
        target = target[rows]
        weights = None if weights is None else weights[rows]
    try:
        if weights is None:
            estimator.fit(features, target)
        else:
            # The weights are ours, so the user cannot be expected to have routed them.
            with config_context(enable_metadata_routing=False):
                estimator.fit(features, target, **{parts.weight_argument(estimator): weights})
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"{type(estimator).__name__} could not be fitted on {what}: {error}") from error
