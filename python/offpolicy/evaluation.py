"""How would another policy have done, on average?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .engine.plan import Moments
from .estimators import IPW, SNIPW, Estimator
from .estimators.base import named
from .inference.design import Designer
from .inference.diagnostics import Assessment
from .inference.outcome import RESAMPLES, Outcome, check_options, conclude
from .inference.passes import LogPasses
from .log import Log
from .results import Evaluation

Estimators = Estimator | Sequence[Estimator] | Mapping[str, Estimator]
DEFAULT_ESTIMATORS = (IPW(), SNIPW())


def design_values(log: Log, policy: Any, estimators: Estimators, **options: Any) -> Designer:
    """A cell for each estimator, policy and metric."""
    by_name, several = named(estimators), isinstance(policy, Mapping)
    designer = Designer(log, policy if several else {None: policy}, **options)
    for name in designer.targets:
        for metric in log.metrics:
            labels = {"policy": name} if several else {}
            if len(log.metrics) > 1:
                labels["metric"] = metric
            for label, estimator in by_name.items():
                key = {"estimator": label, **labels}
                designer.add_value(key, designer.arm(estimator, name, metric, key))
    return designer


def first_pass(designer: Designer) -> tuple[list[Any] | None, Moments, Assessment]:
    """The segments' labels, the sums, and the diagnostics that follow from them."""
    reader = designer.reader
    moments = reader.summarize(designer.plan)
    skipped = reader.skipped_rows(moments.rows.sum()) if reader.log.skips_bad_rows else 0
    weights = Assessment(designer.design.weightings, moments, designer.plan.kept, skipped)
    return None if reader.segments is None else reader.segments.labels, moments, weights


def outcome_of(designer: Designer, interval: str | None, delta: float, resamples: int) -> Outcome:
    """Every pass that the design needs. Warnings point at the caller of the public function."""
    segments, moments, weights = first_pass(designer)
    passes = LogPasses(designer, moments)
    return conclude(designer.design, segments, moments, weights, passes, interval, delta, resamples, depth=2)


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
        interval: `"auto"` gives the normal interval where the diagnostics support it, and otherwise one
            that does not rest on the normal approximation. Also `"normal"`, `"bootstrap"` (BCa),
            `"guaranteed"`, `"anytime"` (valid under adaptive logging and repeated looks),
            `"cressie-read"` or `None`.
        confidence: Of each interval on its own.
        resamples: For the bootstrap.
        max_weight: A cap on every possible episode's weight, known in advance. It tightens the bounds,
            and a row above it is refused. It does not clip: `IPW(clip=…)` does.
        by: One or more columns. Each of their values gets its own estimates.
        rng: Seeds the bootstrap, folds and models, as in SciPy.
    """
    delta = check_options(interval, confidence, resamples)
    designer = design_values(log, policy, estimators, max_weight=max_weight, by=by, rng=rng)
    return Evaluation(outcome_of(designer, interval, delta, resamples))
