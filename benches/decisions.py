"""How often `decide`, `plan` and `audit` are right, on seeded logs with a known truth. The tests use
these too.

python benches/decisions.py [TRIALS [TABLE ...]]
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import offpolicy as op
import polars as pl
from measure import print_table
from offpolicy.datasets.sampling import draw_actions
from scipy.special import softmax
from trials import repeat

Rng = np.random.Generator
RANKERS = ["same", "worse", "clickbait", "better", "best"]
#: `same` is no better, `worse` is worse, and `clickbait` raises hides by a fifth.
BAD = RANKERS[:3]


def shipped(goal: str, rows: int, rng: Rng) -> list[bool]:
    """Whether a bad ranker ships; whether `better` does; and whether it does with normal intervals."""
    market = op.datasets.marketplace(rows, rankers=RANKERS, lists=False, rng=rng)
    log = market.log(minimize="hide")
    default, normal = (
        op.decide(
            log,
            market.policies,
            op.SNIPW(per_decision=True),
            goal=goal,
            guardrails={"hide": 0.02},
            interval=kind,
        )
        for kind in ("auto", "normal")
    )
    is_bad = any(default[name].verdict == "ship" for name in BAD)
    return [is_bad, default["better"].verdict == "ship", normal["better"].verdict == "ship"]


def deciding(trials: int) -> None:
    rows = []
    for goal, size in (("click", 5000), ("click", 50_000), ("revenue", 5000), ("revenue", 120_000)):
        bad, good, if_normal = repeat(partial(shipped, goal, size), trials).mean(0)
        rates = {"Ships a bad one": bad, "Ships a good one": good, "With normal intervals": if_normal}
        rows.append(
            {"Goal": goal, "Rows": f"{size:,}"} | {name: f"{rate:.1%}" for name, rate in rates.items()}
        )
    print_table(rows)


def detected(metric: str, pilot_rows: int, rng: Rng) -> list[float]:
    """Whether a log of the planned size detects the true lift, and that size."""

    def market(rows: int) -> Any:
        return op.datasets.marketplace(rows, slots=1, rankers=["better"], lists=False, rng=rng)

    pilot = market(pilot_rows)
    true_lift = pilot.lift("better", metric, relative=True)
    rows = op.plan(pilot.log(reward=metric), "p_better", lift=true_lift).rows
    lift = op.compare(market(rows).log(reward=metric), ["p_better"], relative=True)["p_better"]
    return [lift.verdict == "better", rows]


def planning(trials: int) -> None:
    rows = []
    for metric in ("click", "revenue"):
        power, size = repeat(partial(detected, metric, 50_000), trials).mean(0)
        rows.append({"Metric": metric, "Mean planned rows": f"{size:,.0f}", "Detected": f"{power:.1%}"})
    print_table(rows)


ACTIONS = 10
FAULTY_SEGMENT = 3
FAULTS = ("stale, a fifth too high", "stale, a fifth too low", "rounded", "floored", "filtered", "overridden")


def audited(fault: str | None, rows: int, rng: Rng, knows_logger: bool = True) -> op.results.Audit:
    """Ten equal segments. The fault moves one's propensities by about a fifth, on average."""
    x = rng.normal(size=rows)
    scores = np.outer(x, np.linspace(-0.6, 0.6, ACTIONS))
    logger = softmax(scores + 0.5 * rng.normal(size=scores.shape), axis=1)
    target = softmax(-0.5 * scores, axis=1)
    action, logged = draw_actions(logger, rng)
    segment = rng.integers(10, size=rows)
    is_faulty = segment == FAULTY_SEGMENT
    is_kept = np.ones(rows, bool)
    match fault:
        case "stale, a fifth too high":
            logged = np.where(is_faulty, np.minimum(1.2 * logged, 1), logged)
        case "stale, a fifth too low":
            logged = np.where(is_faulty, 0.8 * logged, logged)
        case "rounded":
            logged = np.where(is_faulty, np.ceil(logged * 20) / 20, logged)
        case "floored":
            logged = np.where(is_faulty, np.maximum(logged, 0.085), logged)
        case "filtered":
            is_kept = ~is_faulty | (action > 1)
        case "overridden":
            action = np.where(is_faulty & (rng.random(rows) < 0.2), 0, action)
            logged = logger[np.arange(rows), action]
    frame = pl.DataFrame({"r": rng.random(rows), "p": logged, "a": action, "x": x, "segment": segment})
    log = op.Log(frame.filter(is_kept), reward="r", propensity="p", action="a", context="x")
    return op.audit(log, target[is_kept], logger=logger[is_kept] if knows_logger else None, by="segment")


def audit_outcome(fault: str | None, knows_logger: bool, rng: Rng) -> list[bool]:
    """Whether it raises an alarm, whether in the faulty segment first, and whether it names the cause."""
    findings = audited(fault, 100_000, rng, knows_logger).findings
    is_placed = bool(findings) and findings[0].segment == FAULTY_SEGMENT
    return [bool(findings), is_placed, is_placed and str(fault).startswith(findings[0].cause)]


def market_outcome(factor: float, rng: Rng) -> list[bool]:
    """The same for slates whose propensities are scaled in Japan, which has a tenth of the users."""
    market = op.datasets.marketplace(100_000, rankers=["better"], lists=False, rng=rng)
    scaled = pl.when(pl.col("country") == "JP").then(factor).otherwise(1) * pl.col("p_logger")
    log = market.log(propensity=market.frame.select(scaled.clip(0, 1)).to_series(), context="appetite")
    findings = op.audit(log, "p_better", by="country").findings
    is_placed = bool(findings) and findings[0].segment == "JP"
    return [bool(findings), is_placed, is_placed and findings[0].cause == "stale"]


def auditing(trials: int) -> None:
    cases: dict[tuple[str, str], Callable[[Rng], list[bool]]] = {}
    for known, knows_logger in (("the logger's distribution", True), ("the policy's distribution", False)):
        cases |= {
            (known, fault or "none"): partial(audit_outcome, fault, knows_logger) for fault in (None, *FAULTS)
        }
    for fault, factor in (("none", 1), (FAULTS[0], 1.2), (FAULTS[1], 0.8)):
        cases["two columns (marketplace)", fault] = partial(market_outcome, factor)
    rows = []
    for (known, fault), trial in cases.items():
        rates = zip(
            ("Alarm", "Placed", "Cause named"),
            repeat(trial, trials if fault == "none" else trials // 5).mean(0),
            strict=True,
        )
        shown = {name: f"{rate:.1%}" for name, rate in rates if fault != "none" or name == "Alarm"}
        rows.append({"Known": known, "Fault": fault} | shown)
    print_table(rows)


TABLES = {table.__name__: table for table in (deciding, planning, auditing)}

if __name__ == "__main__":
    for table in sys.argv[2:] or TABLES:
        TABLES[table](int(sys.argv[1]) if sys.argv[1:] else 1000)
