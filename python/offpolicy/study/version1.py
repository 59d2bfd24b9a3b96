"""Today's estimators as the checkpoints of format version 1 knew them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..models import Model
from ..models.parts import is_linear
from .spaces import all_parts


def has_new_terms(estimators: dict[str, Any]) -> bool:
    """Whether a linear reward model gets interactions, and so gives other numbers than it did."""
    for part in all_parts(list(estimators.values())):
        model = getattr(part, "model", None)
        if (
            model is not None
            and getattr(model, "interactions", True)
            and any(map(is_linear, all_parts(model)))
        ):
            return True
    return False


def with_bare_models(estimators: dict[str, Any]) -> dict[str, Any]:
    """A `Model` that only turns interactions off is what a bare estimator was."""

    def bare(estimator: Any) -> Any:
        model = getattr(estimator, "model", None)
        if isinstance(model, Model) and model == Model(model.estimator, interactions=False):
            return replace(estimator, model=model.estimator)
        return estimator

    return {name: bare(estimator) for name, estimator in estimators.items()}
