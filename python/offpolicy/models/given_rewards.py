"""Given predictions as two columns: at the logged action, and their mean under the target."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._types import Array, Column, Floats, Indices
from ..engine.expr import STEP, Expr, Input, column, field_column, finite, matrix
from ..errors import InputError
from ..log import Log
from ..policies.base import Policy
from ..policies.dense import Dense, columns_of, dense_input, logged_places, pick, unknown_action
from ..sources import Batch, Field


def given_columns(logged: Column, expected: Column) -> tuple[Expr, Expr]:
    at_logged = Field(logged, "the logged prediction")
    mean = Field(expected, "the expected prediction")
    return finite(field_column(at_logged), at_logged), finite(field_column(mean), mean)


def given_matrix(log: Log, policy: Policy, spec: Any) -> tuple[Expr, Expr]:
    predictions = dense_input(log, spec, "predictions")
    lines, actions = matrix(predictions), log.actions
    if isinstance(policy, Dense):

        def matching(batch: Batch) -> Floats:
            predicted = predictions(batch)
            chances = policy.lines(batch)
            if predicted.shape != chances.shape:
                raise InputError(
                    f"The predictions cover {predicted.shape[1]} actions, but the policy {chances.shape[1]}."
                )
            return predicted  # type: ignore[no-any-return]

        lines = matrix(Input(matching, predictions.fields))
        expected, places = Expr("dot", (policy.matrix, lines), STEP).after(policy.check), policy.places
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
