"""Propensities and weights that a classifier estimates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import Floats, Indices
from ..engine.expr import Expr, column
from ..errors import InputError, number_in
from ..policies.base import CHUNK_ENTRIES, Policy
from ..reader import Reader
from ..sources import Batch, Field
from . import learners
from .crossfit import CrossFitted, cross_fit
from .features import Features
from .folds import Training
from .specs import TRAINING_ROWS, EstimatedPropensity

#: A classifier's certainty is cut here, so that its odds stay finite.
_SUREST = 1 - 1e-6


def _predicted_column(
    fitted: CrossFitted[learners.Fitted],
    width: int,
    fields: list[Field],
    predict: Callable[[learners.Fitted, Batch], Floats],
) -> Expr:
    """Works through each fold in chunks, for a model that takes `width` numbers a row."""

    def load(batch: Batch) -> Floats:
        def on_fold(model: learners.Fitted, rows: Indices) -> Floats:
            chunks = batch.take(rows).chunks(CHUNK_ENTRIES // width)
            return np.concatenate([predict(model, chunk) for _, chunk in chunks])

        return fitted.predict(batch, on_fold).ravel()

    return column(load, [*fields, *fitted.folds.keys])


def _require_classifier(classifier: Any) -> None:
    if not learners.is_classifier(classifier) or not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"{type(classifier).__name__} cannot estimate probabilities: it has no predict_proba."
        )


def estimated_propensity(reader: Reader, spec: EstimatedPropensity) -> Expr:
    log = reader.log
    classifier = spec.classifier
    floor = number_in("floor", spec.floor, 0, 1, "()")
    if spec.calibrate:
        from sklearn.calibration import CalibratedClassifierCV

        classifier = CalibratedClassifierCV(classifier, cv=2)
    _require_classifier(classifier)
    training = Training(reader, [], Features.fields(log), spec.folds, TRAINING_ROWS)
    features = Features(log, training.batch)
    weights = training.weights()
    context = features.context(training.batch)
    actions = features.logged_actions(training.batch)

    def fit(rows: Indices) -> learners.Fitted:
        emphasis = None if weights is None else weights[rows]
        counts = training.counts_of(rows)
        return learners.fit(
            classifier, context[rows], actions[rows], emphasis, counts, training.seed, features.vocabulary
        )

    def predict(model: learners.Fitted, batch: Batch) -> Floats:
        is_taken = features.logged_actions(batch)[:, None] == model.classes
        propensities: Floats = (model.probabilities(features.context(batch)) * is_taken).sum(1)
        return np.maximum(propensities, floor)

    width = features.width + len(features.vocabulary or ())
    return _predicted_column(cross_fit(training, features, fit), width, Features.fields(log), predict)


def classifier_weights(reader: Reader, policy: Policy, classifier: Any, folds: int) -> Expr:
    """The odds that a (context, action) pair came from the target, not the logger (Sondhi et al. 2020)."""
    log = reader.log
    _require_classifier(classifier)
    training = Training(reader, [policy.probability(log)], Features.fields(log), folds, TRAINING_ROWS)
    features = Features(log, training.batch)
    weights = training.weights()
    chooser = policy.chooser(log, features.vocabulary)
    rng = np.random.default_rng(training.seed)
    drawn = []
    for _, chunk in chooser.prepared(training.batch).chunks(CHUNK_ENTRIES // chooser.breadth):
        rows, actions, probabilities = chooser.choices.load(chunk)
        # In each row the choice with the greatest p/E, for exponential E, is a draw from p.
        order = np.lexsort((probabilities / rng.exponential(size=len(rows)), rows))
        drawn.append(actions[order[np.cumsum(np.bincount(rows)) - 1]])
    context = features.context(training.batch)
    sides = [features.logged_actions(training.batch), np.concatenate(drawn)]

    def fit(rows: Indices) -> learners.Fitted:
        twice = np.tile(rows, 2)
        pairs = features.with_actions(context, np.concatenate([side[rows] for side in sides]), twice)
        is_targets = np.repeat([0, 1], len(rows))
        emphasis = None if weights is None else weights[twice]
        return learners.fit(classifier, pairs, is_targets, emphasis, training.counts_of(twice), training.seed)

    def predict(model: learners.Fitted, batch: Batch) -> Floats:
        pairs = features.with_actions(features.context(batch), features.logged_actions(batch))
        chance: Floats = np.minimum(model.predict(pairs), _SUREST)
        return chance / (1 - chance)

    return _predicted_column(
        cross_fit(training, features, fit), features.width, Features.fields(log), predict
    )
