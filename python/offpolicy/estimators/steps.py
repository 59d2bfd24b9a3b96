"""Operations along episodes, and means over them."""

from __future__ import annotations

import numpy as np

from .._cached import cached_property
from .._types import Column, Floats
from ..engine.expr import (
    CONSTANT,
    EPISODE,
    LOG,
    STEP,
    Expr,
    Operand,
    field_column,
    finite,
    spread,
    table,
)
from ..reader import Reader
from ..sources import Field

_LAST = float(2**53)


class Steps:
    """Operations along episodes. On bandit rows, each is trivial and costs nothing."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.log = reader.log
        self.is_episodic = reader.log.structure.is_episodic

    def _along(self, op: str, value: Operand, level: int, data: float = 0.0) -> Expr:
        value = spread(value, STEP)
        return Expr(op, (value,), level, data) if self.is_episodic else value

    def total(self, value: Operand) -> Expr:
        """Each episode's sum over its steps."""
        return self._along("total", value, EPISODE)

    def first(self, value: Operand) -> Expr:
        return self.at(value, 0)

    def last(self, value: Operand) -> Expr:
        return self._along("held_at", value, EPISODE, _LAST)

    def at(self, value: Operand, step: int, hold: bool = False) -> Expr:
        """Each episode's value at `step`. One that has ended gives 0, or its last value if `hold`."""
        return self._along("held_at" if hold else "at", value, EPISODE, float(step))

    def heaviest(self, value: Operand) -> Expr:
        """Each episode's value that is farthest from 0."""
        return self._along("heaviest", value, EPISODE)

    def running_product(self, value: Operand) -> Expr:
        return self._along("running_product", value, STEP)

    def previous(self, value: Expr, first: float) -> Operand:
        """The value one step earlier, or `first` at the start."""
        return self._along("previous", value, STEP, first) if self.is_episodic else first

    def following(self, value: Expr) -> Operand:
        """The value one step later, or 0 at the end."""
        return self._along("next", value, STEP) if self.is_episodic else 0.0

    @cached_property
    def discount(self) -> Operand:
        """γᵗ at step t."""
        return 1.0 if self.log.discount == 1 else self.previous(self.running_product(self.log.discount), 1.0)

    def discounted(self, value: Expr) -> Expr:
        """Each episode's discounted sum."""
        return self.total(value * self.discount)

    def pooled(self, step_weight: Expr) -> Expr:
        """Each episode's discounted mean weight over the longest length, so that its expectation is 1.

        An ended episode keeps its last weight.
        """
        if not self.log.structure.episode:
            return (
                self.discounted(step_weight) / self.total(self.discount) if self.is_episodic else step_weight
            )
        whole = self.log.discounted_length(self.reader.longest)
        rest = (whole - self.total(self.discount)).maximum(0)
        return (self.discounted(step_weight) + rest * self.last(step_weight)) / whole

    def mean(self, value: Operand, weight: Operand | None = None) -> Expr:
        """The mean over episodes; with `weight`, Σ weight·value / Σ weight. Weights must not be negative."""
        level = EPISODE if self.is_episodic else STEP
        args = (spread(value, level),) if weight is None else (spread(value, level), spread(weight, level))
        return Expr("mean", args, LOG)

    #: The number of independent units.
    units = Expr("units", (), LOG)

    def column(self, spec: Column, role: str = "the estimator's input") -> Expr:
        """Any column of the log, or array, as a value for each step."""
        field = Field(spec, role)
        return finite(field_column(field), field)

    def per_segment(self, values: Floats) -> Expr:
        """A constant with one value for each segment."""
        return Expr("segment_constant", (table(np.array(values, np.float64).reshape(-1, 1)),), CONSTANT)
