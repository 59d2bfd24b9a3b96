"""A reward model that is fitted on the log: on episodes, fitted Q evaluation by backward induction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._types import Floats, Indices
from ..engine.expr import Expr, finite
from ..engine.layout import Layout
from ..errors import InputError
from ..policies.base import CHUNK_ENTRIES, Chooser, Policy
from ..reader import Reader
from ..sources import Batch
from . import learners
from .crossfit import cross_fit
from .features import Features
from .folds import Training
from .row_predictions import RowPredictions, prediction_columns
from .specs import Model
from .table import Table

#: A step that fewer training rows reach is predicted by their mean.
_FEWEST_ROWS = 5


def _rows_by_step(layout: Layout, rows: Indices) -> list[Indices]:
    if layout.episodes is None:
        return [rows]
    steps = np.empty(layout.rows, np.uint32)
    steps[layout.stored()] = layout.steps()
    order, offsets, _ = _core.group_rows(steps[rows], int(steps[rows].max(initial=0)) + 1)
    return np.split(rows if order is None else rows[order], offsets[1:-1].astype(np.intp))


def _next_rows(layout: Layout) -> Indices:
    """Each row's successor in its episode; after the last step, the place past all rows."""
    following = np.full(layout.rows, layout.rows)
    continues = np.flatnonzero(layout.steps() > 0)
    following[layout.stored(continues - 1)] = layout.stored(continues)
    return following


@dataclass(frozen=True)
class _Predictor:
    features: Features
    chooser: Chooser

    def inputs(self, batch: Batch) -> Table:
        return self.features.with_actions(self.features.context(batch), self.features.logged_actions(batch))

    def predict(self, model: learners.Fitted, batch: Batch) -> RowPredictions:
        """Each pair is predicted once."""
        features = self.features
        logged = np.empty(batch.rows)
        expected = np.empty(batch.rows)
        for span, chunk in batch.chunks(4 * CHUNK_ENTRIES // (features.width * self.chooser.breadth)):
            rows, actions, probabilities = self.chooser.choices.load(chunk)
            logged_actions = features.logged_actions(chunk)
            features.require_described(chunk, rows, actions)
            # Logged actions that the policy does not choose go after those that it does.
            places = np.full(chunk.rows, -1)
            taken = np.flatnonzero(actions == logged_actions[rows])
            places[rows[taken]] = taken
            missed = np.flatnonzero(places < 0)
            places[missed] = len(rows) + np.arange(len(missed))
            pairs = features.with_actions(
                features.context(chunk), np.append(actions, logged_actions[missed]), np.append(rows, missed)
            )
            predictions = model.predict(pairs)
            logged[span] = predictions[places]
            expected[span] = np.bincount(rows, probabilities * predictions[: len(rows)], chunk.rows)
        return RowPredictions(logged, expected)


def cross_fitted(
    reader: Reader, policy: Policy, reward: Expr, model: Model, folds: int, emphasis: Expr | None
) -> tuple[Expr, Expr]:
    """The prediction at the logged action, and its mean under the policy."""
    log = reader.log
    structure = log.structure
    fields = [*Features.fields(log), *structure.fields]
    inputs = [reward, policy.probability(log)]
    if emphasis is not None:
        inputs.append(emphasis)
    training = Training(reader, inputs, fields, folds, model.max_rows)
    rewards = training.column(reward)
    if learners.is_classifier(model.estimator) and (
        structure.is_episodic or len(np.unique(rewards)) > learners.MOST_REWARD_CLASSES
    ):
        raise InputError(
            f"{type(model.estimator).__name__} is a classifier, but these returns need a regressor."
        )
    features = Features(log, training.batch)
    predictor = _Predictor(features, policy.chooser(log, features.vocabulary))
    weights = training.weights(emphasis)
    following = _next_rows(training.layout)
    sample = predictor.chooser.prepared(training.batch)

    def fit_steps(training_rows: Indices) -> list[learners.Fitted]:
        """Q(t) regresses rₜ + γ·V(t + 1), from the last step back."""
        future = np.zeros(training.layout.rows + 1)
        models = []
        for step, rows in reversed(list(enumerate(_rows_by_step(training.layout, training_rows)))):
            batch = sample.take(rows)
            target = rewards[rows] + log.discount * future[following[rows]]
            if len(rows) < (_FEWEST_ROWS if step else 1):
                models.append(learners.Fitted(None, np.array([target.sum() / max(len(rows), 1)])))
            else:
                stress = None if weights is None else weights[rows]
                counts = training.counts_of(rows)
                table = predictor.inputs(batch)
                models.append(learners.fit(model, table, target, stress, counts, training.seed))
            if step:
                future[rows] = predictor.predict(models[-1], batch).expected
        return models[::-1]

    fitted = cross_fit(training, features, fit_steps)

    def load(batch: Batch) -> RowPredictions:
        layout = structure.layout(batch) if structure.is_episodic else Layout(batch.rows)
        prepared = predictor.chooser.prepared(batch)

        def on_fold(models: list[learners.Fitted], members: Indices) -> Floats:
            # A step that no training episode reached predicts 0.
            predictions = np.zeros((2, batch.rows))
            for step_model, rows in zip(models, _rows_by_step(layout, members), strict=False):
                predictions[:, rows] = predictor.predict(step_model, prepared.take(rows))
            return predictions[:, members]

        return RowPredictions(*fitted.predict(batch, on_fold, columns=2))

    logged, expected = prediction_columns(load, [*fields, *predictor.chooser.choices.fields])
    return finite(logged, "The model's prediction"), finite(expected, "The model's prediction")
