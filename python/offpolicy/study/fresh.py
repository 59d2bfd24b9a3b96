"""Tasks whose seeds each get a log of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..estimators import Estimator
from ..log import Log, Propensity
from ..reader import Reader
from ..sources import Field
from .seeds import Problem, Resample
from .tasks import Task

#: Keeps the logs' random streams apart from those of the hyperparameters.
_STREAM = 0x10C


class FreshProblem(Problem):
    """Its `log` and `policy` are a first draw, which shows what the others are like."""

    def __init__(
        self, draw: Callable[..., Any], policy: Any, propensity: Propensity | None, root: int
    ) -> None:
        self._draw = draw
        self._policy = policy
        self._propensity = propensity
        self.root = root
        super().__init__(*self._drawn(0), None, root)

    def _drawn(self, seed: int) -> tuple[Log, Any]:
        drawn = self._draw(np.random.default_rng([self.root, seed, _STREAM]))
        log, policy = drawn if isinstance(drawn, tuple) else (drawn, self._policy)
        if not isinstance(log, Log):
            raise InputError(
                f"A Task's function must return a Log, or a Log and a policy, not {type(log).__name__}."
            )
        log.single_reward("A Task")
        return (log if self._propensity is None else log.replaced(propensity=self._propensity)), policy

    @property
    def log_share(self) -> float:
        return 0.0

    def is_fixed(self, estimator: Estimator) -> bool:
        return False

    def resamples(self, seeds: Sequence[int], fields: Sequence[Field]) -> list[Resample]:
        drawn = []
        for log, policy in map(self._drawn, seeds):
            units = Reader(log).total([], lambda _, layout: layout.unit_count)
            drawn.append(Resample(log, policy, np.ones(units, np.uint32)))
        return drawn


def problem_of(task: Task, propensity: Propensity | None, sample_size: int | None, root: int) -> Problem:
    if isinstance(task.log, Log):
        log = task.log if propensity is None else task.log.replaced(propensity=propensity)
        return Problem(log, task.policy, sample_size, root)
    if sample_size is not None:
        raise InputError("A task that draws fresh logs sets their size itself, so leave out sample_size.")
    return FreshProblem(task.log, task.policy, propensity, root)
