"""Contextual bandits whose policies' values are known."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._types import Floats
from ..errors import InputError, number_in, whole_number
from ..log import Log
from ..study import Task
from .sampling import draw_actions, mixed


class ClassificationBandit:
    """A classification problem as a bandit: the actions are the labels, and the right one earns 1.

    Policies are fitted on a training split. They act on the other `evaluation_share` of the rows, where
    every action's reward is known, and so is each policy's true value.
    """

    def __init__(self, features: Any, labels: Any, *, evaluation_share: float = 0.7, rng: Any = None) -> None:
        features = np.asarray(features, np.float64)
        self._rng = np.random.default_rng(rng)
        self.classes, labels = np.unique(np.asarray(labels), return_inverse=True)
        if features.ndim != 2 or len(features) != len(labels):
            raise InputError(f"features has shape {features.shape}, which does not fit {len(labels)} labels.")
        cut = round(len(labels) * number_in("evaluation_share", evaluation_share, 0, 1, "()"))
        evaluated, others = np.split(self._rng.permutation(len(labels)), [cut])
        self.features = features[evaluated]
        self.labels = labels[evaluated]
        self._training = (features[others], labels[others])

    def policy(self, classifier: Any, share: float = 1.0) -> Floats:
        """Follows a copy of the classifier with probability `share`, and otherwise acts uniformly."""
        from sklearn.base import clone

        predicted = clone(classifier).fit(*self._training).predict(self.features)
        return mixed(np.eye(len(self.classes))[predicted], number_in("share", share, 0, 1))

    def value(self, policy: Floats) -> float:
        return float(policy[np.arange(len(self.labels)), self.labels].mean())

    def log(self, logger: Floats) -> Log:
        """Runs a policy once on every evaluation row."""
        actions, propensities = draw_actions(logger, self._rng)
        return Log(
            reward=actions == self.labels,
            propensity=propensities,
            action=actions,
            context=self.features,
            reward_range=(0, 1),
        )

    def task(self, log: Log, policy: Floats, name: str | None = None) -> Task:
        return Task(log, policy, self.value(policy), name=name)


def synthetic_bandit(
    rows: int,
    n_actions: int = 10,
    dimensions: int = 5,
    *,
    logger: float = 0.0,
    target: float = 5.0,
    rng: Any = None,
) -> Task:
    """Normal contexts, with click rates that are logistic in them.

    `logger` and `target` are each policy's inverse temperature on the true click rates: 0 is uniform, and
    more is greedier. The true value is the target's on these very contexts.
    """
    generator = np.random.default_rng(rng)
    shape = whole_number("dimensions", dimensions, 1), whole_number("n_actions", n_actions, 2)
    slopes = generator.normal(size=shape) / np.sqrt(dimensions)
    intercepts = generator.normal(-1, 0.5, n_actions)
    context = generator.normal(size=(whole_number("rows", rows, 1), dimensions))
    rates = 1 / (1 + np.exp(-context @ slopes - intercepts))
    logging, policy = (
        odds / odds.sum(1, keepdims=True)
        for odds in (np.exp(logger * (rates - 0.5)), np.exp(target * (rates - 0.5)))
    )
    actions, propensities = draw_actions(logging, generator)
    clicks = generator.random(rows) < rates[np.arange(rows), actions]
    log = Log(reward=clicks, propensity=propensities, action=actions, context=context, reward_range=(0, 1))
    return Task(log, policy, float((policy * rates).sum(1).mean()), name="synthetic")
