"""Running the tests on the whole log and on each segment, and putting their alarms into findings."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from ..engine.expr import Expr
from ..errors import InputError
from ..estimators.target import Target
from ..inference.absent_actions import absent_actions, spread_rows
from ..inference.covariates import covariates
from ..inference.draft import Draft
from ..inference.error_rate import ErrorRate
from ..inference.metrics import Grouping
from ..log import Log
from ..policies import Policy, as_policy
from ..policies.base import Chooser
from ..results.audit import Audit, Finding, MeanWeights
from ..results.estimate import worded
from ..sources.field import parts_of
from ..sources.ids import Index, action_ids, concatenate
from .alarms import ACTION_COUNTS, BALANCE, CALIBRATION, MEAN_WEIGHT, Alarm
from .causes import likely_cause, marks_of
from .counts import Counted, action_alarms, calibration_alarms, count
from .weights import Gaps, rows_per_draw, weight_alarms, weight_gaps

_NEEDS = {
    ACTION_COUNTS: "actions, and the logger's or the policy's whole distribution",
    CALIBRATION: "actions, and the logger's whole distribution as logger=",
    BALANCE: "numeric context= in the log",
}


class _Known(NamedTuple):
    """A policy whose whole distribution is known."""

    actions: Index
    chooser: Chooser
    #: `None` for the logger itself.
    weight: Expr | None


class _Level(NamedTuple):
    """The whole log, or all its segments."""

    target: Target
    keys: list[dict[str, Any]]
    gaps: Gaps
    alarms: list[Alarm]


def audit(
    log: Log, policy: Any, *, logger: Any = None, by: Any = None, confidence: float = 0.95, rng: Any = None
) -> Audit:
    """Tests whether the propensities are logged right, and names where and why they are not.

    Args:
        policy: Whose weights to test, in any form that `evaluate` takes. It must keep to actions that the
            logger can take, and the more it differs from the logger, the more the tests see.
        logger: The logger's whole distribution, if the log has only a column of propensities.
        by: Also tests each segment or period, as in `evaluate`.
        confidence: That a sound log passes.
    """
    rate = ErrorRate.of(confidence)
    if not isinstance(log, Log):
        raise InputError(f"Expected a Log, not {type(log).__name__}: use Log(data, reward=…, propensity=…).")
    _refuse_bad_segments(log, Grouping.of(log, by))
    targets = [
        Draft(log, {None: policy}, by=each, rng=rng).targets[None]
        for each in ([None] if by is None else [by, None])
    ]
    features = covariates(targets[-1].reader)
    known = _known_distribution(targets[0], logger)
    counted = (
        None
        if known is None
        else count(targets[0].reader, *known, targets[0].propensity(), rows_per_draw(targets[-1]))
    )
    is_run = {
        MEAN_WEIGHT: True,
        ACTION_COUNTS: counted is not None,
        CALIBRATION: counted is not None and counted.by_propensity is not None,
        BALANCE: bool(features),
    }
    tests = [test for test, runs in is_run.items() if runs]

    levels = []
    for target in targets:
        segments = target.reader.segments
        keys = [{}] if segments is None else [{"segment": label} for label in segments.labels]
        per_test = rate.split(among=len(targets) * len(keys) * len(tests))
        gaps = weight_gaps(
            target, features, [per_test, *(per_test.split(among=len(features)) for _ in features)]
        )
        alarms = weight_alarms(gaps, features)
        if known is not None and counted is not None:
            alarms += _count_alarms(counted, known.actions, segments is None, per_test)
        levels.append(_Level(target, keys, gaps, alarms))
    if counted is None and not np.any(levels[-1].gaps.standard_error > 0) and not levels[-1].alarms:
        raise InputError(
            "Every weight is 1, so there is nothing to test. Audit a policy that differs from the logger."
        )
    # A fault in a segment explains one in the whole log.
    findings = next((_findings(level) for level in levels if level.alarms), [])
    skipped = {test: _NEEDS[test] for test, runs in is_run.items() if not runs}
    return Audit(findings, tests, skipped, _mean_weights(levels[::-1]))


def _refuse_bad_segments(log: Log, grouping: Grouping) -> None:
    if grouping.step_field is not None:
        raise InputError("An audit goes by whole episodes, so by cannot name the step.")
    chosen = {field.column for field in parts_of(filter(None, [log.action]))} - {None}
    if chosen & {field.column for field in parts_of(grouping.segment_fields)}:
        raise InputError(
            "Weights need not average 1 within one action. Audit by what was fixed before the action."
        )


def _known_distribution(target: Target, logger: Any) -> _Known | None:
    """The logger's if it is known, and otherwise the policy's."""
    log = target.log
    if logger is not None:
        log.needs("action", "An audit against the logger")
    if log.action is None or log.is_continuous:
        return None
    logged_by = log.propensity if logger is None else as_policy(log, logger)
    policies: list[tuple[Policy, Expr | None]] = [(logged_by, None)] if isinstance(logged_by, Policy) else []
    logged = target.reader.distinct(log.action)
    for policy, weight in [*policies, (target.policy, target.ratio)]:
        try:
            actions = log.actions or _with_absent(logged, Target(target.reader, policy))
            return _Known(actions, policy.chooser(log, actions), weight)
        except InputError:
            if logger is not None:
                raise InputError(
                    "logger must be a whole distribution: a policy object, or a value for each action."
                ) from None
    return None


def _with_absent(logged: Index, target: Target) -> Index:
    """An action that was filtered out altogether must be counted too."""
    log = target.log
    fields = [log.needs("action", "Counting actions"), *target.policy.chooser(log, logged).choices.fields]
    rows = target.reader.reduce(fields, lambda batch, _: batch.rows, operator.add, grouped=False)
    absent = absent_actions(target, log.source.collect(fields, spread_rows), rows)
    return Index(concatenate(logged.ids, Index(action_ids(absent)).ids)) if absent else logged


def _count_alarms(counted: Counted, actions: Index, is_whole_log: bool, rate: ErrorRate) -> list[Alarm]:
    by_action, by_propensity = counted
    alarms = action_alarms(by_action.overall() if is_whole_log else by_action, actions, rate)
    if by_propensity is not None:
        alarms += calibration_alarms(by_propensity.overall() if is_whole_log else by_propensity, rate)
    return alarms


def _findings(level: _Level) -> list[Finding]:
    by_segment: dict[int, list[Alarm]] = {}
    for alarm in sorted(level.alarms, key=lambda alarm: -alarm.strength):
        by_segment.setdefault(alarm.segment, []).append(alarm)
    is_sound = np.ones(len(level.keys), bool)
    is_sound[list(by_segment)] = False
    marks = marks_of(level.target)
    findings = []
    for segment, alarms in by_segment.items():
        cause = likely_cause(alarms, marks, is_sound, 1 + level.gaps.value[segment, 0])
        tests = tuple(alarm.test for alarm in alarms)
        findings.append(
            Finding(level.keys[segment], tests, tuple(alarm.evidence for alarm in alarms), *cause)
        )
    return findings


def _mean_weights(levels: list[_Level]) -> MeanWeights:
    places = [worded(key["segment"]) if key else "the whole log" for level in levels for key in level.keys]
    gaps = [level.gaps for level in levels]

    def joined(tables: list[Any]) -> list[float]:
        return list((1 + np.concatenate([table[:, 0] for table in tables])).tolist())

    return MeanWeights(
        places,
        joined([each.value for each in gaps]),
        joined([each.low for each in gaps]),
        joined([each.high for each in gaps]),
    )
