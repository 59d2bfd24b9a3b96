"""Looking inside estimators: pipelines, searches, ensembles and splitters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "SimpleImputer")


def is_frozen(part: Any) -> bool:
    return type(part).__name__ == "FrozenEstimator"


def within(value: Any) -> Iterator[Any]:
    """The value and all that its parameters hold. What is frozen stays closed."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from within(item)
        return
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type) and not is_frozen(value):
        yield from within(value.get_params(deep=False))


def uses_library(estimator: Any, library: str) -> bool:
    classes = (kind for part in within(estimator) for kind in type(part).__mro__)
    return any(kind.__module__.partition(".")[0] == library for kind in classes)


def is_search(estimator: Any) -> bool:
    return all(hasattr(estimator, name) for name in ("cv", "refit", "estimator"))


def is_linear(estimator: Any) -> bool:
    """Whether it predicts from a weighted sum of the columns that it is given."""
    if is_search(estimator):
        return is_linear(estimator.estimator)
    if hasattr(estimator, "steps"):
        *earlier, last = (step for _, step in estimator.steps)
        return all(type(step).__name__ in _SCALERS for step in earlier) and is_linear(last)
    kind = type(estimator)
    return kind.__module__.startswith("sklearn.linear_model") or kind.__name__ in ("LinearSVC", "LinearSVR")


def seed_unseeded(estimator: Any, seed: int) -> None:
    """Changes the estimator, and what it holds, wherever `random_state` is `None`."""
    for part in list(within(estimator)):
        if isinstance(part, type) or is_frozen(part):
            continue
        if hasattr(part, "get_params"):
            if part.get_params(deep=False).get("random_state", seed) is None:
                part.set_params(random_state=seed)
        elif hasattr(part, "get_n_splits") and getattr(part, "random_state", seed) is None:
            part.random_state = seed


def weight_argument(estimator: Any) -> str:
    """Pipelines and searches pass the weights on to their last step."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_argument(last)}"
    return weight_argument(estimator.estimator) if is_search(estimator) else "sample_weight"
