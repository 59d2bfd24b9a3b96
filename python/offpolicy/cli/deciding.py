"""The commands that lead to a decision."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

import offpolicy as op

from ..errors import InputError
from ..results import Audit
from .app import (
    DEFAULT_ESTIMATORS,
    DEFAULT_OUTPUT,
    By,
    Confidence,
    IntervalKind,
    MaxWeight,
    Paths,
    Policies,
    Resamples,
    Seed,
    app,
    interval_named,
    one_or_all,
    segments_for,
    statistic_named,
    title_for,
)
from .codes import GATE_CLOSED
from .options import EstimatorOptions, LogOptions, OutputOptions, named_policies, number
from .output import reading, show


def _one_estimator(options: EstimatorOptions) -> Any:
    if len(options.estimator or ()) > 1:
        raise InputError("Give one --estimator.")
    return list(options.build(("SNIPW",), ("SNDR",)).values())[-1]


def _baseline(log: op.Log, text: str | None, policies: dict[str, Any]) -> Any:
    return text if text is None or text in policies else one_or_all(log, [text])


def _vagueness(audit: Audit) -> tuple[bool, float]:
    """A fault in one country shows on every day, so the audit that blames the fewest of its places says
    most."""
    return audit.passed, len(audit.findings) / len(audit.mean_weights.places)


def _share(text: str, flag: str) -> float:
    """0.02 or 2%."""
    share = number(text.removesuffix("%"))
    if isinstance(share, str):
        raise InputError(f"{flag} needs a share such as 0.02 or 2%, not {text!r}.")
    return float(share) / (100 if text.endswith("%") else 1)


@app.command(sort_key=3)
def compare(
    files: Paths,
    /,
    *,
    policy: Policies,
    log: LogOptions,
    baseline: str | None = None,
    statistic: str = "mean",
    relative: bool = False,
    margin: float = 0.0,
    require: Literal["better", "any-better", "not-worse"] | None = None,
    estimators: EstimatorOptions = DEFAULT_ESTIMATORS,
    interval: IntervalKind = "auto",
    confidence: Confidence = 0.95,
    max_weight: MaxWeight = None,
    by: By = None,
    resamples: Resamples = 2000,
    seed: Seed = 0,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """Says whether each policy is better or worse than the logger, or that the log cannot tell.

    Example: offpolicy compare log.csv --reward r --propensity p --policy p_a --policy p_b --require better

    Args:
        baseline: A policy, or one's name, to compare with instead of the logger.
        statistic: As in distribution.
        relative: Give lifts as shares of the baseline's value.
        margin: The loss that not-worse tolerates, in the lift's own units: with --relative, 0.01 is 1%.
        require: Exit with 4 unless every verdict is "better", some verdict is, or every lift rules out a loss
            beyond --margin.
    """
    if require and interval == "none":
        raise InputError("--require needs an interval.")
    estimator = _one_estimator(estimators)
    with reading():
        opened = log.open(files)
        policies = named_policies(opened, policy)
        result = op.compare(
            opened,
            policies,
            estimator,
            baseline=_baseline(opened, baseline, policies),
            statistic=statistic_named(statistic),
            relative=relative,
            margin=margin,
            interval=interval_named(interval),
            confidence=confidence,
            resamples=resamples,
            max_weight=max_weight,
            by=segments_for(opened, by),
            rng=seed,
        )
    code = show(result, output, title_for("Comparison on", files))
    passes = {
        None: True,
        "better": all(lift.verdict == "better" for lift in result.lifts),
        "any-better": any(lift.verdict == "better" for lift in result.lifts),
        "not-worse": all(lift.not_worse for lift in result.lifts),
    }
    return code or (0 if passes[require] else GATE_CLOSED)


@app.command(sort_key=4)
def decide(
    files: Paths,
    /,
    *,
    policy: Policies,
    log: LogOptions,
    goal: str | None = None,
    guardrail: list[str] | None = None,
    baseline: str | None = None,
    by: list[str] | None = None,
    estimators: EstimatorOptions = DEFAULT_ESTIMATORS,
    interval: IntervalKind = "auto",
    confidence: Confidence = 0.95,
    max_weight: MaxWeight = None,
    resamples: Resamples = 2000,
    seed: Seed = 0,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """Says which policy to ship. It exits with 0 if there is a winner, and otherwise with 4.

    Example: offpolicy decide log.parquet --reward revenue --reward hide --minimize hide --propensity p
    --cluster user --policy p_a --policy p_b --goal revenue --guardrail hide=2% --report decision.html

    Args:
        goal: The metric to improve.
        guardrail: METRIC=SHARE, the largest relative harm that is tolerated. Repeat it for more.
        baseline: As in compare.
        by: A column, or COLUMN:LENGTH for periods, to audit by and to show in the report. Repeat it for more;
            each stands alone. The decision is on the whole log.
    """
    estimator = _one_estimator(estimators)
    pairs = [text.rsplit("=", 1) if "=" in text else (text, "0") for text in guardrail or ()]
    guardrails = {metric: _share(harm, "--guardrail") for metric, harm in pairs}
    with reading():
        opened = log.open(files)
        policies = named_policies(opened, policy)
        options: dict[str, Any] = {
            "baseline": _baseline(opened, baseline, policies),
            "interval": interval_named(interval),
            "confidence": confidence,
            "resamples": resamples,
            "max_weight": max_weight,
            "rng": seed,
        }
        decision = op.decide(opened, policies, estimator, goal=goal, guardrails=guardrails, **options)
        # The segments and the audit go by the leading policy, so that the pictures stay readable.
        leader = next(iter(decision)) if decision.winner is None else decision.winner
        groupings = segments_for(opened, by) or []
        audits = [
            op.audit(
                opened,
                policies[leader],
                by=each,
                confidence=1 - (1 - confidence) / max(len(groupings), 1),
                rng=seed,
            )
            for each in groupings or ([None] if output.report else [])
        ]
        shown = {name: each for name, each in policies.items() if name in (leader, baseline)}
        breakdowns = [
            op.compare(opened, shown, estimator, relative=True, by=each, **options)
            for each in groupings
            if output.report
        ]
    audit = min(audits, key=_vagueness, default=None)
    code = show(decision, output, title_for("Decision on", files), audit=audit, segments=breakdowns)
    return code or (0 if decision.has_winner else GATE_CLOSED)


@app.command(sort_key=5)
def audit(
    files: Paths,
    /,
    *,
    policy: str,
    log: LogOptions,
    logger: str | None = None,
    by: By = None,
    confidence: Annotated[float, Parameter(help="That a sound log passes.")] = 0.95,
    seed: Seed = 0,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """Tests whether the propensities are logged right. It exits with 4 if they are not.

    Example: offpolicy audit log.parquet --reward click --propensity p --policy p_new --by country

    Args:
        policy: Whose weights to test, as in evaluate.
        logger: The logger's whole distribution, such as uniform:K or a policy table's file.
    """
    with reading():
        opened = log.open(files)
        result = op.audit(
            opened,
            one_or_all(opened, [policy]),
            logger=None if logger is None else one_or_all(opened, [logger]),
            by=segments_for(opened, by),
            confidence=confidence,
            rng=seed,
        )
    return show(result, output, title_for("Audit of", files)) or (0 if result.passed else GATE_CLOSED)


@app.command(sort_key=6)
def plan(
    files: Paths,
    /,
    *,
    policy: str,
    lift: str,
    log: LogOptions,
    power: float = 0.8,
    metric: str | None = None,
    n_actions: str | None = None,
    estimators: EstimatorOptions = DEFAULT_ESTIMATORS,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """From a pilot log, says how much data it takes to detect a lift.

    Example: offpolicy plan pilot.csv --reward click --propensity p --policy p_new --lift 1%

    Args:
        policy: As in evaluate.
        lift: The relative improvement to detect, such as 0.01 or 1%.
        power: The chance of detecting it.
        metric: Which one, if there are several.
        n_actions: How many actions exploration would choose among: a number or a column.
    """
    with reading():
        opened = log.open(files)
        result = op.plan(
            opened,
            one_or_all(opened, [policy]),
            _one_estimator(estimators),
            lift=_share(lift, "--lift"),
            power=power,
            metric=metric,
            confidence=confidence,
            n_actions=None if n_actions is None else number(n_actions),
            rng=seed,
        )
    return show(result, output, title_for("Plan from", files))
