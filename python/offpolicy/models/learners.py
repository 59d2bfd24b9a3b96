"""Fitting any estimator with scikit-learn's interface."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array, Floats, Indices
from ..errors import InputError

#: For these a row that counts twice is exactly a row of weight 2. Trees also count rows in their leaves.
_COUNTS_ARE_WEIGHTS = {"LogisticRegression", "LinearRegression", "Ridge", "Lasso", "ElasticNet"}
MOST_REWARD_CLASSES = 100


@dataclass
class Fitted:
    """A fitted estimator, or the constant that stands in where there was nothing to learn."""

    estimator: Any
    #: The target's values, for a classifier or a constant.
    classes: Array | None

    def probabilities(self, features: Floats) -> Floats:
        return (
            np.ones((len(features), 1))
            if self.estimator is None
            else np.asarray(self.estimator.predict_proba(features))
        )

    def predict(self, features: Floats) -> Floats:
        if self.classes is None:
            return np.asarray(self.estimator.predict(features), np.float64).reshape(-1)
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.classes[self.estimator.predict(features)], np.float64)
        return np.asarray(self.probabilities(features) @ self.classes, np.float64)


def is_classifier(estimator: Any) -> bool:
    from sklearn import base

    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise InputError(f"A model must be a scikit-learn estimator object, not {estimator!r}.")
    return hasattr(estimator, "predict_proba") or (
        hasattr(estimator, "__sklearn_tags__") and base.is_classifier(estimator)
    )


def fit(
    estimator: Any, features: Floats, target: Array, weights: Floats | None, counts: Indices | None, seed: int
) -> Fitted:
    """Fits a copy. `counts` says how often each row occurs, and `weights` how much it matters."""
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression

    classes = np.unique(target)
    if len(classes) <= 1 or (weights is not None and not weights.any()):
        return Fitted(None, np.array([target.mean() if len(classes) > 1 else classes.sum()]))
    classifies = is_classifier(estimator)
    target = np.searchsorted(classes, target) if classifies else target
    estimator = clone(estimator, safe=False)
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if unseeded := [
        name for name, value in parameters.items() if name.endswith("random_state") and value is None
    ]:
        estimator.set_params(**dict.fromkeys(unseeded, seed % 2**31))
    if counts is not None and type(estimator).__name__ in _COUNTS_ARE_WEIGHTS:
        weights = counts.astype(np.float64) if weights is None else counts * weights
    elif counts is not None:
        rows = np.repeat(np.arange(len(counts)), counts)
        features, target, weights = features[rows], target[rows], None if weights is None else weights[rows]
    # Centring moves only the intercept of this model, and spares its solver most of its steps.
    is_shiftable = (
        type(estimator) is LogisticRegression and estimator.fit_intercept and estimator.solver != "liblinear"
    )
    centre = features.mean(0) if is_shiftable else None
    try:
        estimator.fit(
            features if centre is None else features - centre,
            target,
            **({} if weights is None else {_weight_argument(estimator): weights}),
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{type(estimator).__name__} could not be fitted on the matrix of context and action: {error}"
        ) from error
    if centre is not None:
        estimator.intercept_ -= estimator.coef_ @ centre
    return Fitted(estimator, classes if classifies else None)


def _weight_argument(estimator: Any) -> str:
    """Pipelines and searches pass the weights on to their last step."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    return (
        _weight_argument(estimator.estimator)
        if hasattr(estimator, "cv") and hasattr(estimator, "refit")
        else "sample_weight"
    )
