"""How would another policy have done, on average?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .answer import answer
from .estimators import IPW, SNIPW, Estimator
from .estimators.base import named
from .inference.draft import Draft
from .inference.error_rate import ErrorRate
from .inference.sample import read_sample
from .intervals import method_named
from .intervals.base import RESAMPLES
from .log import Log
from .results import Evaluation

Estimators = Estimator | Sequence[Estimator] | Mapping[str, Estimator]
DEFAULT_ESTIMATORS = (IPW(), SNIPW())


def draft_values(log: Log, policy: Any, estimators: Estimators, **options: Any) -> Draft:
    """A quantity for each policy, metric and estimator."""
    by_name = named(estimators)
    are_several = isinstance(policy, Mapping)
    draft = Draft(log, policy if are_several else {None: policy}, **options)
    for name in draft.targets:
        for metric in draft.metrics:
            labels = ({"policy": name} if are_several else {}) | metric.labels
            for label, estimator in by_name.items():
                key = {"estimator": label, **labels}
                draft.add_value(key, draft.value(estimator, name, metric, key))
    return draft


def evaluate(
    log: Log,
    policy: Any,
    estimators: Estimators = DEFAULT_ESTIMATORS,
    *,
    interval: str | None = "auto",
    confidence: float = 0.95,
    resamples: int = RESAMPLES,
    max_weight: float | None = None,
    by: Any = None,
    rng: Any = None,
) -> Evaluation:
    """Estimates a policy's mean return from another policy's log.

    Args:
        log: What the logging policy did.
        policy: The target's probability of the logged action, as a number, column or array; its whole
            distribution, as an array with one more axis or a list of columns; or a policy object.
            A mapping from names to policies evaluates them all in one pass.
        estimators: Results are keyed by class name, or by your keys if this is a mapping.
        interval: `"auto"` is the calibrated interval, which allows for skew, for one more extreme unit and
            for the estimator's bias; below 30 effective units, it is the betting interval. Also `"normal"`,
            `"bootstrap"` (BCa), `"guaranteed"`, `"anytime"` (valid under adaptive logging and repeated
            looks), `"cressie-read"` or `None`.
        confidence: Of each interval on its own.
        resamples: For the bootstrap.
        max_weight: A cap on every possible episode's weight, known in advance. It tightens the bounds,
            and a row above it is refused. It does not clip: `IPW(clip=…)` does.
        by: One or more columns, `Period`s or Polars expressions. Each of their values, and a missing one,
            gets its own estimates. The log's step or position splits each episode's return by step.
        rng: Seeds the bootstrap, folds and models, as in SciPy.
    """
    method = method_named(interval, resamples)
    rate = ErrorRate.of(confidence)
    draft = draft_values(log, policy, estimators, max_weight=max_weight, by=by, rng=rng)
    return Evaluation.of(answer(read_sample(draft, method.prepare(draft)), method, rate))
