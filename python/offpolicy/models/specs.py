"""How users describe models."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._types import Column
from ..log import Propensity

TRAINING_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class Predictions:
    """A reward model's output as two columns: at the `logged` action, and `expected` under the target.

    With several policies, `expected` is a dictionary by their names.
    """

    logged: Column
    expected: Column


@dataclass(frozen=True)
class Model:
    """A scikit-learn estimator, with options for fitting it.

    Args:
        estimator: A regressor, or a classifier of rewards that take a few values.
        weighting: `"plain"`; `"importance"` weighs rows by w; `"mrdr"` by π(1 − β)/β², which minimises
            DR's variance (Farajtabar et al. 2018).
        max_rows: A longer log is fitted on a random sample of its units.
        frame: Whether it gets a pandas frame, and not a numeric matrix; by default, if it holds a
            `ColumnTransformer` that selects by name.
        interactions: Whether a linear model also gets the products of the context with the action.
    """

    estimator: Any
    weighting: str = "plain"
    max_rows: int = TRAINING_ROWS
    frame: bool | None = None
    interactions: bool = True


@dataclass(frozen=True)
class EstimatedPropensity(Propensity):
    """Propensities from a classifier of the action given the context, cross-fitted.

    Args:
        classifier: Any scikit-learn classifier with `predict_proba`; or `Tabular()`, which counts
            all rows and takes none of the other options.
        folds: Each row is predicted by a model fitted on the other folds.
        calibrate: Wraps the classifier in `CalibratedClassifierCV`.
        floor: The least propensity given, since a model may rule out an action that was taken.
    """

    classifier: Any
    folds: int = 2
    calibrate: bool = False
    floor: float = 1e-3
