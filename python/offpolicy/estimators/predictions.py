"""A reward model's predictions, in any form that it is given. Estimators with one model share them."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..dynamics import Tabular
from ..dynamics.counted_columns import counted_predictions
from ..engine.expr import Expr
from ..errors import InputError, one_of
from ..log import Reward
from ..models import Model, Predictions
from ..models.fitted_rewards import cross_fitted
from ..models.given_rewards import given_columns, given_predictions
from ..reader import Reader
from .fit import Predicted
from .target import Target


class _Remembered(NamedTuple):
    predicted: Predicted
    #: Holding the model keeps its id from being used again.
    model: Any


def predict(target: Target, reward: Reward, model: Any, folds: int) -> Predicted:
    if isinstance(model, dict):
        one_of("With a model for each reward, the reward", reward.name, model)
        model = model[reward.name]
    if hasattr(model, "fit"):
        model = Model(model)
    if isinstance(model, Model):
        from joblib import hash as fingerprint

        key: Any = (fingerprint(model), folds, target, reward)
    elif isinstance(model, Tabular):
        key = (model, folds, target.policy, reward)
    else:
        key = (id(model), target.policy, reward)
    known: dict[Any, _Remembered] = target.reader.fitted.setdefault("predictions", {})
    if key not in known:
        known[key] = _Remembered(Predicted(*_columns(target, reward, model, folds)), model)
    return known[key].predicted


def predicted_in(reader: Reader, formula: Expr) -> Predicted | None:
    """The predictions that a formula uses, if any."""
    known = [entry.predicted for entry in reader.fitted.get("predictions", {}).values()]
    parts: set[Expr] = set()
    waiting = [formula] if known else []
    while waiting:
        part = waiting.pop()
        parts.add(part)
        waiting += [argument for argument in part.args if argument not in parts]
    return next((predicted for predicted in known if parts.intersection(predicted)), None)


def _columns(target: Target, reward: Reward, model: Any, folds: int) -> tuple[Expr, Expr]:
    policy = target.policy
    if isinstance(model, Tabular):
        reward.require_every_step("Tabular")
        target.reader.measurements += 1
        return counted_predictions(target.reader, policy, reward.values, folds)
    if isinstance(model, Model):
        emphasis = _emphasis(target, model)
        return cross_fitted(target.reader, policy, reward.values, model, folds, emphasis)
    owners = target.reader.fitted
    if owners.setdefault((id(model), "reward"), reward) is not reward:
        raise InputError(
            "These predictions are of one reward. Give a dictionary with a model for each reward."
        )
    if not isinstance(model, Predictions):
        return given_predictions(target.log, policy, model)
    if isinstance(model.expected, dict) and target.name in model.expected:
        return given_columns(model.logged, model.expected[target.name])
    if isinstance(model.expected, dict) or owners.setdefault((id(model), "policy"), policy) is not policy:
        raise InputError(
            "Each policy has its own expected prediction. Give Predictions a dictionary of them, "
            "by the names of all the policies and the baseline."
        )
    return given_columns(model.logged, model.expected)


def _emphasis(target: Target, model: Model) -> Expr | None:
    """Each row's weight in the model's fit."""
    one_of("weighting", model.weighting, ("plain", "importance", "mrdr"))
    if model.weighting == "plain":
        return None
    if model.weighting == "importance":
        return target.step_weight
    propensity = target.propensity()
    return target.step_weight * (1 - propensity).maximum(0) / propensity
