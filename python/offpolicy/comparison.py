"""Should we ship it?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .answer import answer
from .errors import InputError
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
from .results.table import EstimateList
from .risk.lifts import RiskComparison
from .risk.statistics import Mean, Statistic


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


def draft_lifts(log: Log, contest: Contest, estimator: Estimator, relative: bool, **options: Any) -> Draft:
    """A quantity for each metric and contender."""
    baseline_policy = contest.baseline
    for_baseline = estimator
    if contest.baseline is LOGGER:
        logger = estimator.as_logger(log) if isinstance(log, Log) else None
        baseline_policy = logger or LOGGER
        for_baseline = SNIPW() if logger is None else estimator
    draft = Draft(log, {**contest.contenders, contest.baseline_name: baseline_policy}, **options)
    for metric in log.metrics:
        labels = {"metric": metric} if len(log.metrics) > 1 else {}
        baseline = draft.value(
            for_baseline, contest.baseline_name, metric, {"policy": "the baseline", **labels}
        )
        for name in contest.contenders:
            key = {"policy": name, **labels}
            draft.add_lift(key, draft.value(estimator, name, metric, key), baseline, relative)
    return draft


def compare(
    log: Log,
    policies: Mapping[Any, Any] | Sequence[str],
    estimator: Estimator = SNIPW(),
    *,
    baseline: Any = None,
    statistic: Statistic = Mean(),
    relative: bool = False,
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
        confidence: That all the intervals hold at once.

    The other options are those of `evaluate`.
    """
    method = method_named(interval, resamples)
    rate = ErrorRate.of(confidence)
    (estimator,) = named([estimator]).values()
    contest = Contest.of(policies, baseline)
    if statistic == Mean():
        draft = draft_lifts(log, contest, estimator, relative, max_weight=max_weight, by=by, rng=rng)
        rate = rate.split(among=len(draft.quantities) * draft.reader.segment_count)
        return Comparison.of(answer(read_sample(draft, method.prepare(draft)), method, rate))

    if by is not None or estimator != SNIPW():
        raise InputError(
            "Statistics other than the mean take no estimator, and no segments: filter the log instead."
        )
    rate = rate.split(among=len(contest.contenders))
    risk = RiskComparison(log, contest.baseline, statistic, relative, method, rate, max_weight, rng)
    lifts = [risk.lift(name, policy) for name, policy in contest.contenders.items()]
    if doubtful := [lift for lift in lifts if not lift.reliable]:
        warn_of(doubtful[0], others=len(doubtful) - 1, stacklevel=2)
    return Comparison.of(EstimateList(lifts))
