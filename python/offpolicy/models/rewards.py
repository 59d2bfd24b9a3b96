"""A reward model's two columns: its prediction at the logged action, and its mean under the target."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._types import Array, Column, Floats, Indices
from ..engine.expr import STEP, Expr, Input, column, field_column, finite, matrix
from ..engine.layout import Layout, Structure
from ..errors import InputError
from ..log import Log
from ..policies.base import CHUNK_ENTRIES, Chooser, Policy
from ..policies.dense import Dense, columns_of, dense_input, logged_places, pick, unknown_action
from ..reader import Reader
from ..sources import Batch, Field
from . import learners
from .features import Features
from .folds import Folds, Training
from .specs import Model

#: A step that fewer training rows reach is predicted by their mean.
_FEWEST_ROWS = 5


def given_columns(logged: Column, expected: Column) -> tuple[Expr, Expr]:
    own, mean = Field(logged, "the logged prediction"), Field(expected, "the expected prediction")
    return finite(field_column(own), own), finite(field_column(mean), mean)


def given_matrix(log: Log, policy: Policy, spec: Any) -> tuple[Expr, Expr]:
    predictions = dense_input(log, spec, "predictions")
    lines, actions = matrix(predictions), log.actions
    if isinstance(policy, Dense):

        def matching(batch: Batch) -> Floats:
            own, theirs = predictions(batch), policy.lines(batch)
            if own.shape != theirs.shape:
                raise InputError(
                    f"The predictions cover {own.shape[1]} actions, but the policy {theirs.shape[1]}."
                )
            return own  # type: ignore[no-any-return]

        lines = matrix(Input(matching, predictions.fields))
        expected, places = Expr("dot", (policy.matrix, lines), STEP).after(policy.check), policy.places
    else:
        first = predictions.fields[0]
        width = len(actions or ()) or _width(log, predictions)
        chooser = policy.chooser(log, columns_of(actions, width))

        def value(chunk: Batch, rows: Indices, chosen: Array) -> Floats:
            if (chosen < 0).any():
                raise chunk.refusal(
                    np.unique(rows[chosen < 0]), first, "must cover every action that the policy takes"
                )
            return predictions.load(chunk)[rows, chosen]  # type: ignore[no-any-return]

        expected = column(
            lambda batch: chooser.average(batch, value), [*predictions.fields, *chooser.choices.fields]
        )
        places = logged_places(log, "prediction")
    expected = expected.checked(-1e100, 1e100, predictions.fields[0], "must be finite numbers", derived=True)
    problem = unknown_action(log, "predictions") + ", with a finite prediction"
    return pick(lines, places).after(expected).checked(
        -1e100, 1e100, log.needs("action", ""), problem
    ), expected


def _width(log: Log, predictions: Input) -> int:
    if len(columns := [field for field in predictions.fields if field is not log.position]) > 1:
        return len(columns)
    first = log.source.reduce(
        predictions.fields, (), lambda batch: predictions.load(batch.take(slice(0, 1))).shape[1], max
    )
    return int(first or 1)


def _rows_by_step(layout: Layout, rows: Indices) -> list[Indices]:
    if layout.episodes is None:
        return [rows]
    steps = np.empty(layout.rows, np.uint32)
    steps[layout.stored()] = layout.steps()
    order, offsets, _ = _core.group_rows(steps[rows], int(steps[rows].max(initial=0)) + 1)
    return np.split(rows if order is None else rows[order], offsets[1:-1].astype(np.intp))


class _CrossFitted:
    """One model for each fold and step. On episodes this is fitted Q evaluation, by backward induction."""

    def __init__(self, features: Features, chooser: Chooser, folds: Folds, structure: Structure) -> None:
        self.features, self.chooser, self.folds, self.structure = features, chooser, folds, structure
        self.models: list[list[learners.Fitted]] = []

    def inputs(self, batch: Batch) -> Floats:
        return self.features.with_actions(self.features.context(batch), self.features.logged_actions(batch))

    def predict(self, model: learners.Fitted, batch: Batch) -> Floats:
        """At the logged action and in the mean under the policy, with each pair predicted once."""
        out, features = np.empty((2, batch.rows)), self.features
        for span, chunk in batch.chunks(4 * CHUNK_ENTRIES // (features.width * self.chooser.breadth)):
            (rows, actions, probabilities), own = (
                self.chooser.choices.load(chunk),
                features.logged_actions(chunk),
            )
            places = np.full(chunk.rows, -1)
            taken = np.flatnonzero(actions == own[rows])
            places[rows[taken]] = taken
            missed = np.flatnonzero(places < 0)
            places[missed] = len(rows) + np.arange(len(missed))
            pairs = features.with_actions(
                features.context(chunk), np.append(actions, own[missed]), np.append(rows, missed)
            )
            found = model.predict(pairs)
            out[:, span] = found[places], np.bincount(rows, probabilities * found[: len(rows)], chunk.rows)
        return out

    def fit(
        self, estimator: Any, training: Training, rewards: Floats, weights: Floats | None, discount: float
    ) -> None:
        layout = training.layout
        following = np.full(layout.rows, layout.rows)
        continues = np.flatnonzero(layout.steps() > 0)
        following[layout.stored(continues - 1)] = layout.stored(continues)
        for fold in range(self.folds.count):
            future, models = np.zeros(layout.rows + 1), []
            for step, rows in reversed(list(enumerate(_rows_by_step(layout, training.rows_for(fold))))):
                batch, target = training.batch.take(rows), rewards[rows] + discount * future[following[rows]]
                if len(rows) < (_FEWEST_ROWS if step else 1):
                    model = learners.Fitted(None, np.array([target.sum() / max(len(rows), 1)]))
                else:
                    own = None if weights is None else weights[rows]
                    model = learners.fit(
                        estimator, self.inputs(batch), target, own, training.counts_of(rows), training.seed
                    )
                models.append(model)
                if step:
                    future[rows] = self.predict(model, batch)[1]
            self.models.append(models[::-1])

    def __call__(self, batch: Batch) -> Floats:
        out = np.zeros((2, batch.rows))
        layout = self.structure.layout(batch) if self.structure.is_episodic else Layout(batch.rows)
        for fold, members in self.folds.split(batch):
            for model, rows in zip(self.models[fold], _rows_by_step(layout, members), strict=False):
                out[:, rows] = self.predict(model, batch.take(rows))
        return out


def cross_fitted(
    reader: Reader, policy: Policy, reward: Expr, model: Model, folds: int, emphasis: Expr | None
) -> tuple[Expr, Expr]:
    log = reader.log
    fields = [*Features.fields(log), *log.structure.fields]
    training = Training(
        reader,
        [reward, policy.probability(log), *([] if emphasis is None else [emphasis])],
        fields,
        folds,
        model.max_rows,
    )
    rewards = training.column(reward)
    if learners.is_classifier(model.estimator) and (
        log.structure.is_episodic or len(np.unique(rewards)) > learners.MOST_REWARD_CLASSES
    ):
        raise InputError(
            f"{type(model.estimator).__name__} is a classifier, but these returns need a regressor."
        )
    features = Features(log, training.batch)
    fitted = _CrossFitted(features, policy.chooser(log, features.vocabulary), training.folds, log.structure)
    with features.explaining(training.batch):
        fitted.fit(model.estimator, training, rewards, training.weights(emphasis), log.discount)
    both = Input(fitted, [*fields, *fitted.chooser.choices.fields])
    logged, expected = (
        column(lambda batch: both(batch)[0], both.fields),
        column(lambda batch: both(batch)[1], both.fields),
    )
    return finite(logged, "The model's prediction"), finite(expected, "The model's prediction")
