"""Times every feature through every interface, on awkward inputs. Arguments pick the rows by name."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import offpolicy as op
import polars as pl
from measure import best_time, print_table, readable
from offpolicy import estimators as est
from sklearn.linear_model import LogisticRegression, Ridge
from workloads import production

SIZES = (10**3, 10**5, 10**6, 10**7)
FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]
GIVEN = op.Predictions("q", "v")
TABLE = pl.DataFrame({"action": [f"a{index}" for index in range(10_000)], "probability": 1e-4})
Call = Callable[[], Any]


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
        near=pl.col("p") * rng.uniform(0.97, 1.03, rows),
    )


def log(data: Any, **options: Any) -> op.Log:
    return op.Log(data, **{"reward": "revenue", "propensity": "p", "reward_range": (0, 1)} | options)


def evaluating(*arguments: Any, on: dict[str, Any] | None = None, **options: Any) -> Callable[[Any], Any]:
    return lambda data: op.evaluate(log(data, **on or {}), *arguments or ["p_new"], **options)


def bounding(on: dict[str, Any] | None = None, of: Any = FOUR, **options: Any) -> Callable[[Any], Any]:
    return lambda data: op.distribution(log(data, **on or {}), "p_new").bounds(of, **options)


#: Each with the command's arguments.
MAIN: dict[str, tuple[Callable[[Any], Any], str]] = {
    "evaluate": (evaluating(), "evaluate"),
    "segments by text": (evaluating(by="item"), "evaluate --by item"),
    "clusters by text": (evaluating(on={"cluster": "user"}), "evaluate --cluster user"),
    "compare": (lambda data: op.compare(log(data), ["p_new"]), "compare"),
    "four guaranteed bounds": (bounding(), "distribution"),
}
MODELLED = {"action": "arm", "context": ["x"], "propensity": 0.2}
FEATURES: dict[str, Callable[[Any], Any]] = {
    "guaranteed interval": evaluating(interval="guaranteed", max_weight=2),
    "bootstrap × 200": evaluating(interval="bootstrap", resamples=200),
    "bootstrap × 200 of clicks": evaluating(on={"reward": "click"}, interval="bootstrap", resamples=200),
    "skewed rewards, default interval": evaluating(on={"reward": "skewed", "reward_range": None}),
    "a segment for every 1,000 rows": evaluating(by="segment"),
    "the same, as a frame": lambda data: evaluating(by="segment")(data).to_polars(),
    "a cluster for every 10 rows": evaluating(on={"cluster": "cluster"}),
    "very uneven episodes, SNDR": evaluating("near", op.SNDR(GIVEN), on={"episode": "uneven"}),
    "shuffled episodes, DR": evaluating("near", op.DR(GIVEN), on={"episode": "shuffled", "step": "step"}),
    "table of 10,000 text actions": evaluating(
        op.PolicyTable(TABLE), on={"action": "action", "propensity": 1e-4}
    ),
    "uniform over 10,000 text actions": evaluating(
        op.Uniform(10_000), on={"action": "action", "propensity": 1e-4}
    ),
    "ε-greedy": evaluating(op.EpsilonGreedy(2, 0.1, 5), on=MODELLED),
    "softmax": evaluating(op.Softmax(["x", "q", "v", "p", "rising"]), on=MODELLED),
    "kernel": evaluating(
        op.policies.Kernel("q", 0.1), on={"action": "v", "propensity": None, "density": 1.0}
    ),
    "tuned Switch-DR": evaluating("p_new", op.SwitchDR(GIVEN)),
    "empirical likelihood": evaluating("p_new", est.EmpiricalLikelihood()),
    "logarithmic smoothing": evaluating("p_new", est.LogSmoothing()),
    "variance-weighted loggers": evaluating("p_new", est.VarianceWeighted(op.IPW()), on={"logger": "arm"}),
    "DR with a ridge model": evaluating(op.Uniform(5), op.DR(Ridge()), on=MODELLED),
    "estimated propensities": evaluating(
        0.2, on=MODELLED | {"propensity": op.EstimatedPropensity(LogisticRegression())}
    ),
    "skipping bad rows": evaluating(on={"bad_rows": "skip"}),
    "bounds, sorted returns": bounding({"reward": "rising"}),
    "bounds, tied returns": bounding({"reward": "click"}),
    "bounds, skewed returns": bounding({"reward": "skewed", "reward_range": (0, 1e12)}),
    "bounds by cluster": bounding({"cluster": "cluster"}),
    "band": lambda data: op.distribution(log(data), "p_new").band(),
    "band by cluster": lambda data: op.distribution(log(data, cluster="cluster"), "p_new").band(),
    "the paper's band": bounding(method="uno"),
    "bootstrap × 200 of four statistics": bounding(method="bootstrap", resamples=200),
    "the same by cluster": bounding({"cluster": "cluster"}, method="bootstrap", resamples=200),
    "bootstrap × 200 of entropy": bounding(
        {"reward": "click"}, op.Entropy(), method="bootstrap", resamples=200
    ),
    "forecast × 200": lambda data: op.forecast(log(data), "p_new", resamples=200),
    "summarize": lambda data: op.summarize(log(data), "p_new"),
    "IEOE × 200": lambda data: op.ieoe(op.Task(log(data), "p_new", 0.3), [op.IPW(), op.SNIPW()], seeds=200),
    "IEOE × 10, drawn thresholds": lambda data: op.ieoe(
        op.Task(log(data), "p_new", 0.3), op.IPW(op.Choice(1, 2)), seeds=10
    ),
}


def cases(rows: int, folder: Path) -> dict[str, Call]:
    data, found = frame(rows), {}
    plain = data.select("item", "user", "revenue", "p", "p_new")
    plain.write_csv(csv := folder / "log.csv")
    plain.write_parquet(parquet := folder / "log.parquet")
    arrays = {name: plain[name].to_numpy() for name in plain.columns}
    interfaces = {
        "arrays": arrays,
        "pandas": plain.to_pandas(),
        "Polars": plain,
        "Parquet": parquet,
        "CSV": csv,
    }
    for name, (call, arguments) in MAIN.items():
        found |= {f"{name}: {interface}": partial(call, own) for interface, own in interfaces.items()}
        flags = f"{arguments} {parquet} --reward revenue --propensity p --policy p_new --reward-range 0 1"
        command = [sys.executable, "-m", "offpolicy", *flags.split()]
        found[f"{name}: command"] = partial(subprocess.run, command, capture_output=True, check=True)
    numbers = {name: arrays[name] for name in ("revenue", "p", "p_new")}
    variants = {
        "float32": {name: own.astype(np.float32) for name, own in numbers.items()},
        "integer rewards": numbers | {"revenue": data["click"].to_numpy().astype(np.uint16)},
        "strided": dict(zip(numbers, np.column_stack(list(numbers.values())).T, strict=True)),
    }
    found |= {f"evaluate: {name}": partial(evaluating(), own) for name, own in variants.items()}
    return found | {name: partial(call, data.rechunk()) for name, call in FEATURES.items()}


def main(picked: list[str]) -> None:
    warnings.simplefilter("ignore")
    table: dict[str, dict[str, Any]] = {}
    times: dict[tuple[str, int], float] = {}
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, call in cases(rows, Path(folder)).items():
                if any(word in name for word in picked or [""]):
                    times[name, rows] = best_time(call, 0.3, 1 + (rows < 10**7))[0]
                    table.setdefault(name, {"Work": name})[f"{rows:,}"] = readable(times[name, rows])
    for name, row in table.items():
        row["Last tenfold"] = f"{times[name, SIZES[-1]] / times[name, SIZES[-2]]:.1f}x"
    print_table(list(table.values()))


if __name__ == "__main__":
    main(sys.argv[1:])
