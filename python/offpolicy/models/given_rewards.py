"""Given predictions as two columns: at the logged action, and their mean under the target."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._types import Array, Column, Floats, Indices
from ..engine.expr import STEP, Expr, Input, column, field_column, finite, matrix
from ..errors import InputError
from ..log import Log
from ..policies.base import CHUNK_ENTRIES, Policy
from ..policies.dense import Dense, columns_of, dense_input, logged_places, pick, unknown_action
from ..policies.lists import AS_LONG, Listed, are_logged
from ..sources import Batch, Field
from ..sources.steps import StepsSource
from ..sources.values import is_list
from .row_predictions import RowPredictions, prediction_columns


def given_columns(logged: Column, expected: Column) -> tuple[Expr, Expr]:
    at_logged = Field(logged, "the logged prediction")
    mean = Field(expected, "the expected prediction")
    return finite(field_column(at_logged), at_logged), finite(field_column(mean), mean)


def given_predictions(log: Log, policy: Policy, spec: Any) -> tuple[Expr, Expr]:
    """A column of lists follows the policy's candidates, if it has some and the log lists no `actions`."""
    if isinstance(policy, Listed) and log.actions is None:
        field, *others = Field.each(spec, "predictions")
        if not others and _holds_lists(log, field):
            return _given_lists(log, policy, field)
    return _given_matrix(log, policy, spec)


def _holds_lists(log: Log, field: Field) -> bool:
    source = log.source.parent if isinstance(log.source, StepsSource) else log.source
    return is_list(source.glimpse(field))


def _given_lists(log: Log, policy: Listed, field: Field) -> tuple[Expr, Expr]:
    action = log.needs("action", "A list of predictions")
    chooser = policy.entries(log)

    def load(batch: Batch) -> RowPredictions:
        logged = np.empty(batch.rows)
        expected = np.empty(batch.rows)
        for span, chunk in chooser.prepared(batch).chunks(4 * CHUNK_ENTRIES // chooser.breadth):
            entries = chooser.choices.load(chunk)
            lists = policy.aligned(log, chunk, field)
            lists.require(lists.lengths == np.bincount(entries.rows, minlength=chunk.rows), AS_LONG)
            predictions = lists.numbers()
            starts = lists.offsets[:-1]
            lists.require(
                np.logical_and.reduceat(abs(predictions) < np.inf, starts), "must hold finite numbers"
            )
            is_logged = are_logged(chunk, action, entries)
            logged[span.start + entries.rows[is_logged]] = predictions[is_logged]
            expected[span] = np.add.reduceat(predictions * entries.probabilities, starts)
        return RowPredictions(logged, expected)

    return prediction_columns(load, [field, action, *chooser.choices.fields])


def _given_matrix(log: Log, policy: Policy, spec: Any) -> tuple[Expr, Expr]:
    predictions = dense_input(log, spec, "predictions")
    lines = matrix(predictions)
    actions = log.actions
    if isinstance(policy, Dense):

        def matching(batch: Batch) -> Floats:
            predicted = predictions(batch)
            chances = policy.lines(batch)
            if predicted.shape != chances.shape:
                raise InputError(
                    f"The predictions cover {predicted.shape[1]} actions, but the policy {chances.shape[1]}."
                )
            return predicted  # type: ignore[no-any-return]

        are_alike = len(predictions.stored) == len(policy.lines.stored)
        lines = matrix(Input(matching, predictions.fields, predictions.stored if are_alike else ()))
        expected = Expr("dot", (policy.matrix, lines), STEP).after(policy.check)
        places = policy.places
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
