"""Policies whose distribution is worked out for a chunk of rows at a time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._types import Column, Floats, Indices
from ..engine.expr import STEP, Expr, Input, column, table
from ..engine.plan import values as evaluated
from ..errors import InputError, number_in
from ..log import ALMOST_ONE, Log
from ..sources import Batch, Field
from ..sources.ids import Index, distinct
from ..sources.values import adopt, is_text, to_numbers, to_series
from .base import CHUNK_ENTRIES, SUM_TOLERANCE, Choices, Chooser, Policy
from .dense import NOT_A_DISTRIBUTION, columns_of, dense_choices, dense_input, unknown_action

_FIRST_CHUNK = 256


def _require_distributions(batch: Batch, shown: Floats) -> None:
    """`shown` is each row's sum, or its least value if that is negative."""
    batch.require(abs(shown - 1) <= SUM_TOLERANCE, "The policy's values", NOT_A_DISTRIBUTION, shown)


class _Computed(Policy):
    @abstractmethod
    def lines(self, log: Log) -> Input:
        """A chunk's distributions (or just the logged actions' probabilities)."""

    def _columns(self, log: Log) -> Index | None:
        return log.actions

    def probability(self, log: Log) -> Expr:
        lines, columns, action = self.lines(log), self._columns(log), log.action
        problem = (
            unknown_action(log, "policy")
            if columns is log.actions
            else "must be one of the classifier's classes"
        )

        def logged(batch: Batch) -> tuple[Floats, int]:
            found = lines.load(batch)
            if found.ndim == 1:
                return found, 1
            if action is None:
                raise InputError(
                    "A policy over all actions needs the action of each row: pass action= to Log."
                )
            _require_distributions(
                batch, evaluated(Expr("mass", (table(np.ascontiguousarray(found)),), STEP), batch)
            )
            places = columns_of(columns, found.shape[1]).find(batch.keys(action))
            batch.require(places >= 0, action, problem)
            return found[np.arange(batch.rows), places], found.shape[1]

        def load(batch: Batch) -> Floats:
            width = logged(batch.take(slice(0, _FIRST_CHUNK)))[1] if batch.rows > 16 * _FIRST_CHUNK else 1
            return np.concatenate(
                [logged(chunk)[0] for _, chunk in batch.chunks(CHUNK_ENTRIES // max(width, 4))]
            )

        found = column(load, [*lines.fields, *filter(None, [action])])
        return found.checked(
            0, np.inf if log.is_continuous else ALMOST_ONE, "The policy's value", "must be a probability"
        )

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        lines, columns = self.lines(log), self._columns(log)

        def choices(batch: Batch) -> Choices:
            found = lines.load(batch)
            if found.ndim == 1:
                raise InputError(
                    "This estimator needs the policy's function to return a value for every action."
                )
            return dense_choices(found, columns_of(columns, found.shape[1]), vocabulary)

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
            found = _core.softmax(lines, temperature).reshape(lines.shape)
            if (bad := np.isnan(found[:, 0])).any():
                batch.require(~bad, "The best score", "must be finite", lines.max(1))
            return found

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
        classifier, context, classes, greedy = self.classifier, log.context, self._columns(log), self.greedy
        if not context:
            raise InputError("ClassifierPolicy needs features: pass context= to Log.")
        named = hasattr(classifier, "feature_names_in_") and context[0].column is not None

        def load(batch: Batch) -> Floats:
            if named:
                import pandas as pd

                features: Any = pd.DataFrame(
                    batch.frame(str(field.column) for field in context).to_dict(as_series=False)
                )
            else:
                single = len(context) == 1 and len(batch.raw(context[0]).shape) == 1
                features = batch.numbers(context[0])[:, None] if single else batch.matrix(context)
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
        names, function, untyped = list(self.columns or log.source.names), self.function, log.source.untyped

        def load(batch: Batch) -> Floats:
            frame = batch.frame(names)
            if untyped:
                parsed = {
                    name: to_numbers(frame[name], batch.decimal) for name in names if is_text(frame[name])
                }
                frame = frame.with_columns(
                    **{
                        name: values
                        for name, values in parsed.items()
                        if values is not None and not np.isnan(values).all()
                    }
                )
            found = np.asarray(function(frame), np.float64)
            if found.ndim not in (1, 2) or len(found) != batch.rows:
                raise InputError(f"The policy's function returned shape {found.shape} for {batch.rows} rows.")
            return found

        return Input(load, [Field(name, "the policy's input") for name in names])


@dataclass(frozen=True, eq=False)
class Candidates(Policy):
    """A choice among actions that vary by row, from columns of lists.

    It follows `probabilities`, or the softmax of `scores`; with neither, it is uniform.
    """

    actions: Column
    probabilities: Column | None = None
    scores: Column | None = None
    temperature: float = 1.0

    def _entries(self) -> Input:
        if self.probabilities is not None and self.scores is not None:
            raise InputError("Candidates takes probabilities or scores, not both.")
        temperature = number_in("temperature", self.temperature, 0, np.inf, "()")
        given, are_scores = (self.scores, True) if self.probabilities is None else (self.probabilities, False)
        fields = [
            Field(self.actions, "candidates"),
            *([] if given is None else [Field(given, "the candidates' values")]),
        ]

        def load(batch: Batch) -> tuple[Indices, Any, Floats]:
            lists = [to_series(batch.raw(field)) for field in fields]
            if not all(hasattr(values.dtype, "inner") for values in lists):
                raise InputError("Candidates needs columns of lists.")
            lists = [values.arr.to_list() if hasattr(values.dtype, "size") else values for values in lists]
            lengths = lists[0].list.len().fill_null(0).to_numpy().astype(np.intp)
            batch.require(lengths > 0, fields[0], "must list at least one action")
            rows, starts = np.arange(batch.rows).repeat(lengths), np.cumsum(lengths) - lengths
            shares = np.zeros(len(rows))
            if len(lists) > 1:
                batch.require(
                    lists[1].list.len().fill_null(0).to_numpy() == lengths,
                    fields[1],
                    "must be as long as the candidates",
                )
                shares = lists[1].explode().cast(float).to_numpy()
            if are_scores:
                shares = np.exp((shares - np.fmax.reduceat(shares, starts)[rows]) / temperature)
                shares /= np.add.reduceat(shares, starts)[rows]
            least = np.minimum.reduceat(shares, starts)
            _require_distributions(batch, np.where(least < 0, least, np.add.reduceat(shares, starts)))
            ids = lists[0].explode()
            return rows, ids.to_numpy() if ids.dtype.is_numeric() else ids, shares

        return Input(load, fields)

    def probability(self, log: Log) -> Expr:
        action, entries = log.needs("action", "Candidates"), self._entries()

        def logged(batch: Batch) -> Floats:
            (rows, ids, shares), own = entries.load(batch), batch.keys(action)
            known = Index(distinct(own))
            matches = known.find(ids) == known.find(own)[rows]
            batch.require(
                np.bincount(rows, matches, batch.rows) > 0, action, "must be among the row's candidates"
            )
            return np.asarray(np.bincount(rows, shares * matches, batch.rows), np.float64)

        return column(
            lambda batch: np.concatenate([logged(chunk) for _, chunk in batch.chunks(1 << 16)]),
            [action, *entries.fields],
        )

    def chooser(self, log: Log, vocabulary: Index | None) -> Chooser:
        entries = self._entries()

        def choices(batch: Batch) -> Choices:
            rows, ids, shares = entries.load(batch)
            return Choices(rows, ids if vocabulary is None else vocabulary.find(ids), shares)

        return Chooser(Input(choices, entries.fields), min(len(vocabulary or [0]), 256))
