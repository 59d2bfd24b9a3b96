"""Policies whose distribution is worked out for a chunk of rows at a time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._types import Column, Floats
from ..engine.expr import STEP, Expr, Input, column, table
from ..engine.plan import values as evaluated
from ..errors import InputError, number_in
from ..log import ALMOST_ONE, Log
from ..sources import Batch, Field
from ..sources.ids import Index
from ..sources.typed import category_type, typed
from ..sources.values import adopt
from .base import CHUNK_ENTRIES, Choices, Chooser, Policy
from .dense import columns_of, dense_choices, dense_input, require_distributions, unknown_action
from .pandas_frames import categorical_names, fitted_names, matched_names, to_pandas

_FIRST_CHUNK = 256


def _frame(batch: Batch, fields: dict[str, Field]) -> Any:
    """For the user's own code."""
    import polars as pl

    return pl.DataFrame({name: typed(batch, field) for name, field in fields.items()})


def _named_inputs(classifier: Any, log: Log) -> dict[str, Field]:
    """The context's field for each column that the classifier was fitted on. Empty if either has no names."""
    wanted = fitted_names(classifier)
    given = {str(field.name): field for field in log.context if field.name is not None}
    if wanted is None or not given:
        return {}
    matched = matched_names(wanted, list(given), "The classifier", "the log's context")
    return {name: given[ours] for name, ours in matched.items()}


class _Computed(Policy):
    @abstractmethod
    def lines(self, log: Log) -> Input:
        """A chunk's distributions (or just the logged actions' probabilities)."""

    def _columns(self, log: Log) -> Index | None:
        return log.actions

    def probability(self, log: Log) -> Expr:
        lines = self.lines(log)
        columns = self._columns(log)
        action = log.action
        declared = log.actions
        problem = (
            unknown_action(log, "policy")
            if columns is log.actions
            else "must be one of the classifier's classes, or of the log's `actions`"
        )

        def logged(batch: Batch) -> tuple[Floats, int]:
            chances = lines.load(batch)
            if chances.ndim == 1:
                return chances, 1
            if action is None:
                raise InputError(
                    "A policy over all actions needs the action of each row: pass action= to Log."
                )
            require_distributions(
                batch, evaluated(Expr("mass", (table(np.ascontiguousarray(chances)),), STEP), batch)
            )
            places = columns_of(columns, chances.shape[1]).find(batch.keys(action))
            if places.min() < 0:
                is_declared = declared is not None and declared.find(batch.keys(action)) >= 0
                batch.require((places >= 0) | is_declared, action, problem)
            return chances[np.arange(batch.rows), places] * (places >= 0), chances.shape[1]

        def load(batch: Batch) -> Floats:
            width = logged(batch.take(slice(0, _FIRST_CHUNK)))[1] if batch.rows > 16 * _FIRST_CHUNK else 1
            return np.concatenate(
                [logged(chunk)[0] for _, chunk in batch.chunks(CHUNK_ENTRIES // max(width, 4))]
            )

        probability = column(load, [*lines.fields, *filter(None, [action])])
        return probability.checked(
            0, np.inf if log.is_continuous else ALMOST_ONE, "The policy's value", "must be a probability"
        )

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        lines = self.lines(log)
        columns = self._columns(log)

        def choices(batch: Batch) -> Choices:
            chances = lines.load(batch)
            if chances.ndim == 1:
                raise InputError(
                    "This estimator needs the policy's function to return a value for every action."
                )
            return dense_choices(chances, columns_of(columns, chances.shape[1]), vocabulary)

        return Chooser(Input(choices, lines.fields), len(vocabulary or [0]))


@dataclass(frozen=True, eq=False)
class Softmax(_Computed):
    """In proportion to `exp(scores / temperature)`. `scores` has a value for every action."""

    scores: Column
    temperature: float = 1.0

    def lines(self, log: Log) -> Input:
        scores = dense_input(log, self.scores, "scores")
        temperature = number_in("temperature", self.temperature, 0, np.inf, "()")

        def load(batch: Batch) -> Floats:
            lines = scores.load(batch)
            chances = _core.softmax(lines, temperature).reshape(lines.shape)
            if (bad := np.isnan(chances[:, 0])).any():
                batch.require(~bad, "The best score", "must be finite", lines.max(1))
            return chances

        return Input(load, scores.fields)


@dataclass(frozen=True, eq=False)
class ClassifierPolicy(_Computed):
    """Follows a fitted classifier whose classes are action ids, on the log's `context`.

    It draws from `predict_proba`, or takes the predicted class if `greedy`.
    """

    classifier: Any
    greedy: bool = False

    def _columns(self, log: Log) -> Index:
        if not hasattr(self.classifier, "classes_"):
            raise InputError("ClassifierPolicy needs a classifier that has been fitted.")
        return Index(self.classifier.classes_, "The classifier's classes")

    def lines(self, log: Log) -> Input:
        classifier = self.classifier
        context = log.context
        classes = self._columns(log)
        greedy = self.greedy
        if not context:
            raise InputError("ClassifierPolicy needs features: pass context= to Log.")
        named = _named_inputs(classifier, log)
        categories = dict.fromkeys(categorical_names(classifier) if named else (), "category")
        for name, field in named.items():
            if (kind := category_type(log.source, field)) is not None:
                categories[name] = kind

        def load(batch: Batch) -> Floats:
            if named:
                features: Any = to_pandas(_frame(batch, named), categories)
            else:
                single = len(context) == 1 and len(batch.raw(context[0]).shape) == 1
                features = batch.numbers(context[0])[:, None] if single else batch.matrix(context)
            try:
                return predict(features)
            except ValueError as error:
                raise InputError(
                    f"{type(classifier).__name__} cannot predict from this context: {error}"
                ) from error

        def predict(features: Any) -> Floats:
            if greedy:
                return np.equal.outer(
                    classes.find(adopt(classifier.predict(features))), np.arange(len(classes))
                ).astype(np.float64)
            return np.asarray(classifier.predict_proba(features), np.float64)

        return Input(load, context)


@dataclass(frozen=True, eq=False)
class FunctionPolicy(_Computed):
    """Calls `function` on Polars frames of the log's `columns` (by default, all), some rows at a time.

    It returns each row's probability of the logged action, or its distribution over all actions.
    """

    function: Callable[[Any], Any]
    columns: Sequence[str] | None = None

    def lines(self, log: Log) -> Input:
        fields = {name: Field(name, "the policy's input") for name in self.columns or log.source.names}
        function = self.function

        def load(batch: Batch) -> Floats:
            chances = np.asarray(function(_frame(batch, fields)), np.float64)
            if chances.ndim not in (1, 2) or len(chances) != batch.rows:
                raise InputError(
                    f"The policy's function returned shape {chances.shape} for {batch.rows} rows."
                )
            return chances

        return Input(load, list(fields.values()))
