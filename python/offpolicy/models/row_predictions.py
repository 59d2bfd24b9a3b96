"""What a reward model says of each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._types import Floats
from ..engine.expr import Expr, Input, column
from ..sources import Batch, Field


class RowPredictions(NamedTuple):
    #: At the logged action.
    logged: Floats
    #: In the mean under the policy.
    expected: Floats


def prediction_columns(load: Callable[[Batch], RowPredictions], fields: Sequence[Field]) -> tuple[Expr, Expr]:
    """The logged and the expected prediction, which one call works out for each batch."""
    predictions = Input(load, fields)
    logged = column(lambda batch: predictions(batch).logged, fields)
    expected = column(lambda batch: predictions(batch).expected, fields)
    return logged, expected
