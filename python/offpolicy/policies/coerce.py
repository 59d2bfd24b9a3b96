"""Reading what a user passed as a policy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine.expr import STEP, Expr, field_column, spread
from ..errors import InputError, number_in
from ..log import ALMOST_ONE, Log
from ..sources import Field
from ..sources.values import is_list
from .base import Policy
from .dense import Dense


class _Logged(Policy):
    """The probability (or density) of the logged action, and nothing else."""

    def __init__(self, given: Field | float, most: float) -> None:
        self.given = given
        self.most = most

    @property
    def probability_range(self) -> tuple[float | None, float]:
        return None, min(self.most, 1.0) if isinstance(self.given, Field) else self.given

    def probability(self, log: Log) -> Expr:
        if not isinstance(self.given, Field):
            return spread(self.given, STEP)
        problem = "must be a finite density" if log.is_continuous else "must be a probability from 0 to 1"
        return field_column(self.given).checked(0, self.most, self.given, problem)


def as_policy(log: Log, spec: Any) -> Policy:
    if isinstance(spec, Policy):
        return spec
    most = math.inf if log.is_continuous else ALMOST_ONE
    if isinstance(spec, (int, float, np.number)):
        return _Logged(number_in("policy", spec, 0, most), most)
    if spec is None or isinstance(spec, (type, dict)) or callable(spec):
        raise InputError(f"policy must be a number, a column, an array or a policy object, not {spec!r}.")
    fields = Field.each(spec, "policy")
    field = fields[0]
    if len(fields) > 1:
        return Dense(log, spec)
    if "probability" in (field.headers or ()):
        raise InputError("For a table of probabilities by action, pass PolicyTable(frame).")
    values = log.source.glimpse(field)
    axes = len(log.source.shape or (0,))
    has_actions = is_list(values) or (values.shape[axes:] not in ((), (1,)))
    # A nested list has been made an array once already.
    spec = field.array if isinstance(spec, list) and field.column is None else spec
    return Dense(log, spec) if has_actions else _Logged(field, most)
