"""The one fold loop: fit on the other folds, and predict on this one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from .._types import Floats, Indices
from ..sources import Batch
from .features import Features
from .folds import Folds, Training

Model = TypeVar("Model")


@dataclass(frozen=True)
class CrossFitted(Generic[Model]):
    """A model for each fold, which never saw that fold's units."""

    folds: Folds
    models: list[Model]

    def predict(self, batch: Batch, predict: Callable[[Model, Indices], Floats], columns: int = 1) -> Floats:
        """(columns, rows), from `predict(model, rows)` on each fold. A row in no fold gets ones."""
        predictions = np.ones((columns, batch.rows))
        for fold, rows in self.folds.split(batch):
            predictions[:, rows] = predict(self.models[fold], rows)
        return predictions


def cross_fit(training: Training, features: Features, fit: Callable[[Indices], Model]) -> CrossFitted[Model]:
    """`fit` gets rows of the training batch."""
    with features.explaining(training.batch):
        models = [fit(training.rows_for(fold)) for fold in range(training.folds.count)]
    return CrossFitted(training.folds, models)
