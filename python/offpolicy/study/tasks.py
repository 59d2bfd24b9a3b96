"""Problems with a known answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..errors import InputError, number_in, suggestion
from ..estimators import SNIPW
from ..evaluation import draft_values
from ..inference.sample import read_sample
from ..log import Log
from ..policies.weights import LOGGER
from ..reader import Reader
from ..sources import Field


@dataclass(frozen=True, eq=False)
class Task:
    """A log, a policy, and that policy's true value, whose standard error is `truth_error`.

    `log` may be a function that draws a fresh one for each seed, from the NumPy generator that it is given.
    If the policy is an array, which goes with one log, the function returns both, and `policy` is `None`.
    """

    log: Log | Callable[[np.random.Generator], Log | tuple[Log, Any]]
    policy: Any
    true_value: float
    _: KW_ONLY
    name: str | None = None
    truth_error: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.log, Log):
            self.log.single_reward("A Task")
        elif not callable(self.log):
            raise InputError(
                f"A Task needs a Log or a function that draws one, not {type(self.log).__name__}."
            )
        number_in("true_value", self.true_value, -math.inf, math.inf, "()")
        number_in("truth_error", self.truth_error, 0, math.inf, "[)")


def _arms(log: Log) -> dict[Any, Log]:
    field: Field = log.needs("logger", "An A/B study on one log")
    arms = Reader(log).distinct(field)

    def arm(place: int) -> Log:
        return log.filtered([field], lambda batch: arms.find(batch.keys(field, per_episode=True)) == place)

    return {name: arm(place) for place, name in enumerate(arms.tolist())}


def _on_policy_value(log: Log) -> tuple[float, float]:
    log.single_reward("An A/B study")
    estimates = read_sample(draft_values(log, LOGGER, SNIPW())).estimates
    return estimates.value.item(), estimates.standard_error.item()


def ab_tasks(logs: Log | Mapping[Any, Log], policies: Mapping[Any, Any]) -> list[Task]:
    """Tasks from an A/B test: each arm's mean reward is the truth for estimates from the other arms' logs.

    Args:
        logs: A log for each arm, or one log whose `logger` names each row's arm.
        policies: The policies of the arms to estimate, in any form that `evaluate` takes.
    """
    arms = _arms(logs) if isinstance(logs, Log) else dict(logs)
    if len(arms) < 2:
        raise InputError(f"An A/B study needs two or more arms; this has {list(arms)}.")
    arms = {str(name): log for name, log in arms.items()}
    tasks = []
    for name, policy in policies.items():
        if str(name) not in arms:
            raise InputError(f"There is no arm {name!r}. {suggestion(name, arms)}")
        value, error = _on_policy_value(arms[str(name)])
        others = {other: log for other, log in arms.items() if other != str(name)}
        tasks += [
            Task(log, policy, value, name=f"{name} from {other}", truth_error=error)
            for other, log in others.items()
        ]
    return tasks
