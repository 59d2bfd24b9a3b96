"""Which policy should we ship, if any?"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from .answer import answer
from .comparison import Contest, draft_lifts
from .engine.shape import Formula
from .errors import InputError, number_in
from .estimators import SNIPW, Estimator
from .estimators.base import named
from .inference.draft import Draft
from .inference.error_rate import ErrorRate
from .inference.sample import Sample, read_sample
from .intervals import method_named
from .intervals.base import RESAMPLES
from .log import Log
from .results import Comparison
from .results.decision import CANNOT_TELL, DO_NOT_SHIP, SHIP, Decision, Ruling

Guardrails = Mapping[str, float] | Sequence[str]


def decide(
    log: Log,
    policies: Mapping[Any, Any] | Sequence[str],
    estimator: Estimator = SNIPW(),
    *,
    goal: str | None = None,
    guardrails: Guardrails = (),
    baseline: Any = None,
    interval: str = "auto",
    confidence: float = 0.95,
    resamples: int = RESAMPLES,
    max_weight: float | None = None,
    rng: Any = None,
) -> Decision:
    """Says of each policy "ship", "do not ship" or "cannot tell", and names a winner. It takes one pass.

    A policy ships if it is shown better on the goal, and harm beyond each guardrail's tolerance is ruled out.
    It does not ship if it is shown worse on the goal, or shown to break a guardrail.

    Args:
        goal: The metric to improve. A log with one metric needs none.
        guardrails: By metric, the largest relative harm that is tolerated: 0.02 is 2%. A list tolerates none.
        confidence: That no policy ships which is no better, or which breaks a guardrail.

    The other options are those of `compare`.
    """
    if interval is None:
        raise InputError("A decision needs an interval.")
    method = method_named(interval, resamples)
    rate = ErrorRate.of(confidence)
    (estimator,) = named([estimator]).values()
    contest = Contest.of(policies, baseline)
    goal = only_metric(log, goal, "goal")
    tolerated = _tolerances(guardrails, goal)
    metrics = [goal, *tolerated]
    draft = draft_lifts(
        log, contest, estimator, True, tolerated, metrics=metrics, max_weight=max_weight, rng=rng
    )
    names = list(contest.contenders)
    gaps = _gaps(draft, names)
    sample = read_sample(draft, method.prepare(draft))
    # A wrong "ship" needs a miss on one particular metric, so the metrics do not share the error rate.
    lifts = Comparison.of(answer(sample, method, rate.split(among=len(names))))

    in_order = iter(lifts.lifts)
    by_metric = {metric: {name: next(in_order) for name in names} for metric in metrics}
    rulings = {
        name: Ruling(name, goal, {metric: by_metric[metric][name] for metric in metrics})
        for name in lifts.ranking
    }
    rulings = dict(
        sorted(rulings.items(), key=lambda item: (SHIP, CANNOT_TELL, DO_NOT_SHIP).index(item[1].verdict))
    )
    shipping = [name for name, ruling in rulings.items() if ruling.verdict == SHIP]
    if not shipping:
        return Decision(rulings, None, [], lifts)
    winner = max(shipping, key=lambda name: by_metric[goal][name].value * log.direction(goal))
    rivals = [name for name, ruling in rulings.items() if name != winner and ruling.verdict != DO_NOT_SHIP]
    pair_rate = rate.split(among=max(len(gaps), 1))
    tied = [
        rival
        for rival in rivals
        if not by_metric[goal][rival].is_decisive
        or not _is_ahead(sample, gaps, winner, rival, log.direction(goal), pair_rate)
    ]
    return Decision(rulings, winner, tied, lifts)


def only_metric(log: Log, metric: str | None, option: str) -> str:
    if not isinstance(log, Log):
        raise InputError(f"Expected a Log, not {type(log).__name__}: use Log(data, reward=…, propensity=…).")
    if metric is None and len(log.metrics) > 1:
        raise InputError(
            f"The log has several metrics, so name one as {option}: {', '.join(map(repr, log.metrics))}."
        )
    return next(iter(log.metrics)) if metric is None else metric


def _tolerances(guardrails: Guardrails, goal: str) -> dict[str, float]:
    if not isinstance(guardrails, Mapping):
        guardrails = dict.fromkeys([guardrails] if isinstance(guardrails, str) else guardrails, 0.0)
    if goal in guardrails:
        raise InputError(f"{goal!r} is the goal, so it cannot be a guardrail too.")
    return {
        metric: number_in(f"The guardrail on {metric!r}", harm, 0, math.inf)
        for metric, harm in guardrails.items()
    }


def _gaps(draft: Draft, names: list[Any]) -> dict[tuple[Any, Any], Formula]:
    """For each pair of policies, the first's value on the goal less the second's.

    Estimates that rest on a model of the environment have none, since its standard error would leave that
    out.
    """
    values = {}
    for name, (combination, parts) in zip(names, draft.makeups, strict=False):
        if all(part.fit.model_error is None for part in parts):
            values[name], _baseline = combination.sides([part.fit.formula for part in parts])
    return {
        (first, second): draft.plan.formula(values[first] - values[second])
        for first, second in combinations(values, 2)
    }


def _is_ahead(
    sample: Sample,
    gaps: dict[tuple[Any, Any], Formula],
    winner: Any,
    rival: Any,
    direction: int,
    rate: ErrorRate,
) -> bool:
    """By the normal interval of their paired difference."""
    for pair, sign in (((winner, rival), 1), ((rival, winner), -1)):
        if pair in gaps:
            gap = sample.moments.estimates([gaps[pair]])
            return bool(sign * direction * gap.value.item() > rate.normal_errors * gap.standard_error.item())
    return False
