"""Should we ship it?"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .answer import answer
from .errors import InputError, number_in, one_of
from .estimators import SNIPW, Estimator
from .estimators.base import named
from .inference.draft import Draft
from .inference.error_rate import ErrorRate
from .inference.sample import read_sample
from .inference.verdicts import warn_of
from .intervals import method_named
from .intervals.base import RESAMPLES
from .log import Log
from .policies.weights import LOGGER
from .results import Comparison
from .results.estimate import Stakes
from .results.table import EstimateList
from .risk.lifts import RiskComparison
from .risk.segments import segment_logs
from .risk.statistics import Mean, Statistic, listed

Margins = float | Mapping[str, float]


class Contest(NamedTuple):
    """Policies by name, and what they are compared with."""

    contenders: dict[Any, Any]
    baseline: Any
    #: One that no contender has.
    baseline_name: Any

    @classmethod
    def of(cls, policies: Mapping[Any, Any] | Sequence[str], baseline: Any) -> Contest:
        if isinstance(policies, Mapping):
            contenders = dict(policies)
        elif isinstance(policies, list | tuple) and all(isinstance(name, str) for name in policies):
            contenders = {name: name for name in policies}
        else:
            raise InputError("policies must be a mapping from names to policies, or a list of columns.")
        name: Any = object()
        if isinstance(baseline, str) and baseline in contenders:
            name = baseline
            baseline = contenders.pop(name)
        if not contenders:
            raise InputError("Give at least one policy besides the baseline.")
        return cls(contenders, LOGGER if baseline is None else baseline, name)


def margin_for(margin: Margins, metric: str, log: Log) -> float:
    if not isinstance(margin, Mapping):
        return number_in("margin", margin, 0, math.inf)
    for name in margin:
        one_of("A margin's metric", name, log.metrics)
    return number_in(f"The margin of {metric!r}", margin.get(metric, 0), 0, math.inf)


def draft_lifts(
    log: Log, contest: Contest, estimator: Estimator, relative: bool, margin: Margins = 0, **options: Any
) -> Draft:
    """A quantity for each metric and contender."""
    baseline_policy = contest.baseline
    for_baseline = estimator
    if contest.baseline is LOGGER:
        logger = estimator.as_logger(log) if isinstance(log, Log) else None
        baseline_policy = logger or LOGGER
        for_baseline = SNIPW() if logger is None else estimator
    draft = Draft(log, {**contest.contenders, contest.baseline_name: baseline_policy}, **options)
    for metric in draft.metrics:
        stakes = Stakes(bool(relative), log.direction(metric.name), margin_for(margin, metric.name, log))
        baseline = draft.value(
            for_baseline, contest.baseline_name, metric, {"policy": "the baseline", **metric.labels}
        )
        for name in contest.contenders:
            key = {"policy": name, **metric.labels}
            draft.add_lift(key, draft.value(estimator, name, metric, key), baseline, stakes)
    return draft


def compare(
    log: Log,
    policies: Mapping[Any, Any] | Sequence[str],
    estimator: Estimator = SNIPW(),
    *,
    baseline: Any = None,
    statistic: Statistic = Mean(),
    relative: bool = False,
    margin: Margins = 0.0,
    interval: str | None = "auto",
    confidence: float = 0.95,
    resamples: int = RESAMPLES,
    max_weight: float | None = None,
    by: Any = None,
    rng: Any = None,
) -> Comparison:
    """Each policy's lift over a baseline, paired on the same rows, with a verdict.

    Args:
        policies: By name, or a list of columns.
        estimator: For the mean. Other statistics come from the self-normalised distribution.
        baseline: The name of one of the policies, or any other policy; by default, the logger.
        statistic: What to compare, such as `CVaR(0.1)`.
        relative: Divides each lift by the size of the baseline's value.
        margin: The loss that `not_worse` tolerates, in the lift's own units; or one for each metric.
        confidence: That all the intervals hold at once.

    The other options are those of `evaluate`.
    """
    method = method_named(interval, resamples)
    rate = ErrorRate.of(confidence)
    (estimator,) = named([estimator]).values()
    contest = Contest.of(policies, baseline)
    if statistic == Mean():
        draft = draft_lifts(log, contest, estimator, relative, margin, max_weight=max_weight, by=by, rng=rng)
        rate = rate.split(among=len(draft.quantities) * draft.reader.segment_count)
        return Comparison.of(answer(read_sample(draft, method.prepare(draft)), method, rate))

    if estimator != SNIPW():
        raise InputError("Statistics other than the mean take no estimator.")
    log.single_reward("A risk statistic")
    metric = next(iter(log.metrics))
    (statistic,) = listed(statistic)
    stakes = Stakes(
        bool(relative), statistic.direction_on(log.direction(metric)), margin_for(margin, metric, log)
    )
    segments = segment_logs(log, by)
    rate = rate.split(among=len(contest.contenders) * len(segments.logs))
    lifts = []
    for segment, part in zip(segments.keys, segments.logs, strict=True):
        risk = RiskComparison(part, contest.baseline, statistic, stakes, method, rate, max_weight, rng)
        lifts += [
            risk.lift({"policy": name, **segment}, policy) for name, policy in contest.contenders.items()
        ]
    if doubtful := [lift for lift in lifts if not lift.reliable]:
        warn_of(doubtful[0], others=len(doubtful) - 1, stacklevel=2)
    return Comparison.of(EstimateList(lifts, segments.labels, segments.are_periods))
