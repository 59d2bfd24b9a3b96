"""Propensities and weights that a classifier estimates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import Floats
from ..engine.expr import Expr, column
from ..errors import InputError, number_in
from ..policies.base import CHUNK_ENTRIES, Policy
from ..reader import Reader
from ..sources import Batch, Field
from . import learners
from .features import Features
from .folds import Folds, Training
from .specs import TRAINING_ROWS, EstimatedPropensity

#: A classifier's certainty is cut here, so that its odds stay finite.
_SUREST = 1 - 1e-6


def _by_fold(folds: Folds, width: int, fields: list[Field], predict: Callable[[int, Batch], Floats]) -> Expr:
    def load(batch: Batch) -> Floats:
        out = np.ones(batch.rows)
        for fold, rows in folds.split(batch):
            for span, chunk in batch.take(rows).chunks(CHUNK_ENTRIES // width):
                out[rows[span]] = predict(fold, chunk)
        return out

    return column(load, [*fields, *folds.keys])


def _require_classifier(classifier: Any) -> None:
    if not learners.is_classifier(classifier) or not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"{type(classifier).__name__} cannot estimate probabilities: it has no predict_proba."
        )


def estimated_propensity(reader: Reader, spec: EstimatedPropensity) -> Expr:
    log, classifier, floor = reader.log, spec.classifier, number_in("floor", spec.floor, 0, 1, "()")
    if spec.calibrate:
        from sklearn.calibration import CalibratedClassifierCV

        classifier = CalibratedClassifierCV(classifier, cv=2)
    _require_classifier(classifier)
    training = Training(reader, [], Features.fields(log), spec.folds, TRAINING_ROWS)
    features, weights = Features(log, training.batch), training.weights()
    context, actions = features.context(training.batch), features.logged_actions(training.batch)
    with features.explaining(training.batch):
        models = [
            learners.fit(
                classifier,
                context[rows],
                actions[rows],
                None if weights is None else weights[rows],
                training.counts_of(rows),
                training.seed,
            )
            for rows in map(training.rows_for, range(training.folds.count))
        ]

    def predict(fold: int, batch: Batch) -> Floats:
        taken = features.logged_actions(batch)[:, None] == models[fold].classes
        return np.maximum((models[fold].probabilities(features.context(batch)) * taken).sum(1), floor)  # type: ignore[no-any-return]

    return _by_fold(
        training.folds, features.width + len(features.vocabulary or ()), Features.fields(log), predict
    )


def classifier_weights(reader: Reader, policy: Policy, classifier: Any, folds: int) -> Expr:
    """The odds that a (context, action) pair came from the target, not the logger (Sondhi et al. 2020)."""
    log = reader.log
    _require_classifier(classifier)
    training = Training(reader, [policy.probability(log)], Features.fields(log), folds, TRAINING_ROWS)
    features, weights = Features(log, training.batch), training.weights()
    chooser, rng = policy.chooser(log, features.vocabulary), np.random.default_rng(training.seed)
    drawn = []
    for _, chunk in training.batch.chunks(CHUNK_ENTRIES // chooser.breadth):
        rows, actions, probabilities = chooser.choices.load(chunk)
        # In each row the choice with the greatest p/E, for exponential E, is a draw from p.
        order = np.lexsort((probabilities / rng.exponential(size=len(rows)), rows))
        drawn.append(actions[order[np.cumsum(np.bincount(rows)) - 1]])
    context = features.context(training.batch)
    sides = [features.logged_actions(training.batch), np.concatenate(drawn)]
    models = []
    for own in map(training.rows_for, range(training.folds.count)):
        rows, pairs = (
            np.tile(own, 2),
            np.vstack([features.with_actions(context[own], side[own]) for side in sides]),
        )
        with features.explaining(training.batch):
            emphasis = None if weights is None else weights[rows]
            models.append(
                learners.fit(
                    classifier,
                    pairs,
                    np.repeat([0, 1], len(own)),
                    emphasis,
                    training.counts_of(rows),
                    training.seed,
                )
            )

    def predict(fold: int, batch: Batch) -> Floats:
        pairs = features.with_actions(features.context(batch), features.logged_actions(batch))
        chance: Floats = np.minimum(models[fold].predict(pairs), _SUREST)
        return chance / (1 - chance)

    return _by_fold(training.folds, features.width, Features.fields(log), predict)
