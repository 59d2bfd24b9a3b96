"""Every public feature as a call on a log, and as a command where there is one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import offpolicy as op
import polars as pl
from offpolicy import estimators as est
from sklearn.linear_model import LogisticRegression, Ridge
from workloads import production

FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]
GIVEN = op.Predictions("q", "v")
TABLE = pl.DataFrame({"action": [f"a{index}" for index in range(10_000)], "probability": 1e-4})
ROLES = {"reward": "revenue", "propensity": "p", "reward_range": (0, 1)}
MODELLED = {"action": "arm", "context": ["x"], "propensity": 0.2}
TRIPS = MODELLED | {"context": ["place"], "episode": "trip", "step": "leg", "horizon": 20}
TEXT_ACTIONS = {"action": "action", "propensity": 1e-4}
Options = dict[str, Any]


class Feature(NamedTuple):
    call: Callable[[Any], Any]
    #: The command and its flags, without the file.
    command: str | None = None


def frame(rows: int) -> pl.DataFrame:
    rng, row = np.random.default_rng(7), np.arange(rows)
    uneven = np.cumsum(rng.random(rows) < np.where(row % 20_000 < 5000, 1e-3, 0.3))
    return production(rows, 7).with_columns(
        skewed=rng.lognormal(0, 4, rows),
        rising=row / rows,
        action="a" + pl.Series(rng.integers(10_000, size=rows)).cast(str),
        arm=rng.integers(5, size=rows),
        x=rng.normal(size=rows),
        q=rng.random(rows),
        v=rng.random(rows),
        segment=rng.integers(max(rows // 1000, 2), size=rows),
        cluster=rng.integers(rows // 10, size=rows),
        uneven=uneven,
        shuffled=rng.permutation(row // 10),
        step=rng.permutation(rows),
        shop=rng.integers(10_000, size=rows),
        near=pl.col("p") * rng.uniform(0.97, 1.03, rows),
        time=np.datetime64("2027-01-01", "s").astype("datetime64[ms]")
        + rng.integers(30 * 86_400_000, size=rows),
        trip=row // 20,
        leg=row % 20,
        place=rng.integers(50, size=rows),
    )


def log(data: Any, **roles: Any) -> op.Log:
    return op.Log(data, **ROLES | roles)


def command(start: str | None, on: Options | None = None, **options: Any) -> str | None:
    """`start` with the flags that stand for these arguments."""
    words = []
    for name, value in (ROLES | (on or {}) | options).items():
        if value is not None:
            parts = value if isinstance(value, list | tuple) else [value]
            words += ["--skip-bad-rows"] if name == "bad_rows" else [f"--{name.replace('_', '-')}", *parts]
    return start and " ".join([start, *map(str, words)])


def evaluating(*arguments: Any, on: Options | None = None, flags: str = "", **options: Any) -> Feature:
    """`flags` spell the `arguments` for the command. Without them it has no such call."""
    start = f"evaluate {flags or '--policy p_new'}" if flags or not arguments else None
    return Feature(
        lambda data: op.evaluate(log(data, **on or {}), *arguments or ["p_new"], **options),
        command(start, on, **options),
    )


def bounding(on: Options | None = None, of: Any = FOUR, **options: Any) -> Feature:
    named = ["mean", "variance", "quantile:0.5", "cvar:0.25"] if of is FOUR else ["entropy"]
    return Feature(
        lambda data: op.distribution(log(data, **on or {}), "p_new").bounds(of, **options),
        command(" --statistic ".join(["distribution --policy p_new", *named]), on, **options),
    )


def studying(estimators: Any, seeds: int) -> Feature:
    return Feature(lambda data: op.ieoe(op.Task(log(data), "p_new", 0.3), estimators, seeds=seeds))


FEATURES = {
    "evaluate": evaluating(),
    "compare": Feature(lambda data: op.compare(log(data), ["p_new"]), command("compare --policy p_new")),
    "decide, two policies and two metrics": Feature(
        lambda data: op.decide(
            log(data, reward=["revenue", "click"]),
            ["p_new", "near"],
            goal="revenue",
            guardrails={"click": 0.01},
        ),
        command("decide --policy p_new --policy near --goal revenue --guardrail click=1% --reward click"),
    ),
    "plan, with exploration": Feature(
        lambda data: op.plan(log(data), "p_new", lift=0.01, n_actions=5),
        command("plan --policy p_new --lift 1% --n-actions 5"),
    ),
    "audit by day": Feature(
        lambda data: op.audit(log(data, **MODELLED), op.Uniform(5), by=op.Period("time", "1d")),
        command("audit --policy uniform:5 --by time:1d", MODELLED),
    ),
    "segments by an expression": Feature(
        lambda data: op.evaluate(log(data), "p_new", by=pl.col("x").cut([-1, 0, 1]))
    ),
    "Auto": evaluating("p_new", op.Auto(GIVEN), flags="--policy p_new --estimator Auto --predictions q v"),
    "tabular FQE": evaluating(
        op.Uniform(5),
        op.FQE(op.Tabular()),
        on=TRIPS,
        flags="--policy uniform:5 --estimator FQE --model tabular",
    ),
    "tabular marginal DR": evaluating(
        op.Uniform(5), est.MarginalDR(op.Tabular(), model=op.Tabular()), on=TRIPS
    ),
    "the count model's distribution": Feature(
        lambda data: op.distribution(log(data, **TRIPS), op.Uniform(5), model=op.Tabular()).bounds(FOUR)
    ),
    "rollouts in a linear model": evaluating(
        op.Uniform(5), est.Rollouts(Ridge(), reward=Ridge()), on=TRIPS | {"context": ["x"]}
    ),
    "guaranteed interval": evaluating(interval="guaranteed", max_weight=2),
    "bootstrap × 200": evaluating(interval="bootstrap", resamples=200),
    "bootstrap × 200 of clicks": evaluating(on={"reward": "click"}, interval="bootstrap", resamples=200),
    "skewed rewards, default interval": evaluating(on={"reward": "skewed", "reward_range": None}),
    "skipping bad rows": evaluating(on={"bad_rows": "skip"}),
    "1,000 segments by text": evaluating(by="item"),
    "10,000 segments": evaluating(by="shop"),
    "a segment for every 1,000 rows": evaluating(by="segment"),
    "those segments as a frame": Feature(lambda data: evaluating(by="segment").call(data).to_polars()),
    "a cluster for every 10 rows": evaluating(on={"cluster": "cluster"}),
    "clusters by text": evaluating(on={"cluster": "user"}),
    "very uneven episodes, SNDR": evaluating(
        "near",
        op.SNDR(GIVEN),
        on={"episode": "uneven"},
        flags="--policy near --estimator SNDR --predictions q v",
    ),
    "shuffled episodes, DR": evaluating(
        "near",
        op.DR(GIVEN),
        on={"episode": "shuffled", "step": "step"},
        flags="--policy near --estimator DR --predictions q v",
    ),
    "table of 10,000 text actions": evaluating(
        op.PolicyTable(TABLE), on=TEXT_ACTIONS, flags="--policy table.csv"
    ),
    "uniform over 10,000 text actions": evaluating(
        op.Uniform(10_000), on=TEXT_ACTIONS, flags="--policy uniform:10000"
    ),
    "ε-greedy": evaluating(op.EpsilonGreedy(2, 0.1, 5), on=MODELLED),
    "softmax": evaluating(op.Softmax(["x", "q", "v", "p", "rising"]), on=MODELLED),
    "kernel": evaluating(
        op.policies.Kernel("q", 0.1), on={"action": "v", "propensity": None, "density": 1.0}
    ),
    "tuned Switch-DR": evaluating(
        "p_new", op.SwitchDR(GIVEN), flags="--policy p_new --estimator SwitchDR --predictions q v"
    ),
    "empirical likelihood": evaluating(
        "p_new", est.EmpiricalLikelihood(), flags="--policy p_new --estimator EmpiricalLikelihood"
    ),
    "logarithmic smoothing": evaluating(
        "p_new", est.LogSmoothing(), flags="--policy p_new --estimator LogSmoothing"
    ),
    "variance-weighted loggers": evaluating("p_new", est.VarianceWeighted(op.IPW()), on={"logger": "arm"}),
    "DR with a ridge model": evaluating(
        op.Uniform(5), op.DR(Ridge()), on=MODELLED, flags="--policy uniform:5 --estimator DR --model linear"
    ),
    "estimated propensities": evaluating(
        0.2, on=MODELLED | {"propensity": op.EstimatedPropensity(LogisticRegression())}
    ),
    "four guaranteed bounds": bounding(),
    "bounds, sorted returns": bounding({"reward": "rising"}),
    "bounds, tied returns": bounding({"reward": "click"}),
    "bounds, skewed returns": bounding({"reward": "skewed", "reward_range": (0, 1e12)}),
    "bounds by cluster": bounding({"cluster": "cluster"}),
    "band": Feature(lambda data: op.distribution(log(data), "p_new").band()),
    "band by cluster": Feature(lambda data: op.distribution(log(data, cluster="cluster"), "p_new").band()),
    "the paper's band": bounding(method="uno"),
    "bootstrap × 200 of four statistics": bounding(method="bootstrap", resamples=200),
    "that bootstrap by cluster": bounding({"cluster": "cluster"}, method="bootstrap", resamples=200),
    "bootstrap × 200 of entropy": bounding(
        {"reward": "click"}, op.Entropy(), method="bootstrap", resamples=200
    ),
    "forecast × 200": Feature(lambda data: op.forecast(log(data), "p_new", resamples=200)),
    "summarize": Feature(
        lambda data: op.summarize(log(data), "p_new"), command("summarize --policy p_new --out log.summary")
    ),
    "IEOE × 200": studying([op.IPW(), op.SNIPW()], 200),
    "IEOE × 10, drawn thresholds": studying(op.IPW(op.Choice(1, 2)), 10),
}

SLATES = {"reward": "click", "action": "item", "episode": "request", "step": "slot"}
LOGGER = op.policies.PlackettLuce("candidates", "scores_logger", epsilon=0.05)
TOP = op.policies.TopK("candidates", "scores_top", epsilon=0.1)
ITEMS = op.datasets.marketplace(30, rng=7).items


def slate_frame(rows: int) -> pl.DataFrame:
    market = op.datasets.marketplace(rows, rng=7)
    return market.frame.select(*SLATES.values(), "appetite", "candidates", "scores_logger", "scores_top")


def ranking(estimator: op.Estimator, flags: str, **roles: Any) -> Feature:
    rankers = "--propensity plackett-luce:candidates,scores_logger,epsilon=0.05"
    rankers += " --policy top-k:candidates,scores_top,epsilon=0.1"
    columns = " ".join(f"--{role} {name}" for role, name in SLATES.items())
    return Feature(
        lambda data: op.evaluate(op.Log(data, propensity=LOGGER, **SLATES, **roles), TOP, estimator),
        f"evaluate {columns} {rankers} {flags}",
    )


#: These read a `slate_frame`.
SLATE_FEATURES = {
    "rankers, independent IPW": ranking(est.IndependentIPW(), "--estimator IndependentIPW"),
    "rankers, position-based": ranking(
        est.PositionBased([1, 0.6, 0.4]), "--estimator PositionBased(1,0.6,0.4)"
    ),
    "rankers, DR on action features": ranking(
        op.DR(Ridge()),
        "--estimator DR --model linear --context appetite --action-features items.csv",
        context="appetite",
        action_features=ITEMS,
    ),
}
