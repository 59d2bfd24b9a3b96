"""Functions of the context, over which true weights must balance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Floats
from ..engine.expr import Expr, Input, column
from ..estimators.steps import Steps
from ..reader import Reader
from ..sources import Batch, Field
from ..sources.values import is_list, is_temporal, is_text, to_numbers

#: Further ones are not tested.
MOST_COVARIATES = 64


class Covariate(NamedTuple):
    name: str
    #: For each step, less its mean. A missing value counts as the mean.
    values: Expr


def _numbers(batch: Batch, field: Field) -> Floats:
    """(rows, components). What is not a number is NaN."""
    values = batch.raw(field, per_episode=True)
    if is_list(values):
        return batch.matrix((field,))
    if len(values.shape) > 1 and isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.reshape(batch.rows, -1).astype(np.float64)
    if is_text(values):
        is_numeric = batch.dialect.is_untyped(field) and batch.dialect.spelling(field).is_numeric
        numbers = batch.numbers(field, per_episode=True) if is_numeric else None
    else:
        numbers = None if is_temporal(values) else to_numbers(values)
    return np.empty((batch.rows, 0)) if numbers is None else np.asarray(numbers, np.float64)[:, None]


class _Totals(NamedTuple):
    """Of each component's finite values."""

    sums: Floats
    counts: Floats


def covariates(reader: Reader) -> list[Covariate]:
    """Each numeric component of the context, and its square about the mean. Costs a pass."""
    fields = reader.log.context
    if not fields:
        return []

    def totals(batch: Batch, _: object) -> list[_Totals]:
        blocks = [_numbers(batch, field)[:, :MOST_COVARIATES] for field in fields]
        return [
            _Totals(np.sum(block, 0, where=np.isfinite(block)), np.isfinite(block).sum(0)) for block in blocks
        ]

    def add(first: list[_Totals], second: list[_Totals]) -> list[_Totals]:
        return [_Totals(a.sums + b.sums, a.counts + b.counts) for a, b in zip(first, second, strict=True)]

    plain = []
    for field, (sums, counts) in zip(fields, reader.reduce(fields, totals, add, grouped=False), strict=True):
        block = _block(field)
        name = "the context" if field.name is None else repr(field.name)
        for place, mean in enumerate(sums / np.maximum(counts, 1)):
            label = name if len(sums) == 1 else f"component {place} of {name}"
            plain.append(Covariate(label, _centred(block, place, mean)))
    plain = plain[:MOST_COVARIATES]
    return [*plain, *(Covariate(f"the square of {name}", values * values) for name, values in plain)]


def _block(field: Field) -> Input:
    return Input(lambda batch: _numbers(batch, field), [field])


def _centred(block: Input, place: int, mean: float) -> Expr:
    return column(
        lambda batch: np.nan_to_num(block(batch)[:, place] - mean, posinf=0, neginf=0), block.fields
    )


def imbalance(steps: Steps, ratio: Expr, covariate: Covariate) -> Expr:
    """The mean of (w − 1)·f(x), which is 0 if the propensities are right."""
    return steps.mean(steps.total((ratio - 1) * covariate.values))
