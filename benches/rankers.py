"""Rankers on `datasets.marketplace`: `python benches/rankers.py speed | coverage | model | memory`."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import offpolicy as op
import polars as pl
from measure import PEERS, peak_heap, print_table, readable
from offpolicy import _core
from offpolicy.estimators import IndependentIPW, PositionBased, PseudoInverse
from offpolicy.policies import PlackettLuce, TopK
from offpolicy.policies.slates import Slates
from sklearn.dummy import DummyRegressor
from trials import repeat

SLATES, CANDIDATES, SLOTS = 1_000_000, 20, 3
LOGGER = PlackettLuce("candidates", "scores_logger", epsilon=0.05)
TARGETS = {
    "same": PlackettLuce("candidates", "scores_same", epsilon=0.05),
    "best": PlackettLuce("candidates", "scores_best", epsilon=0.05),
    "top": TopK("candidates", "scores_top"),
}


def _shares(ids, scores, shown):
    """Candidates go along the first axis, where NumPy reduces quickest. Gives the softmax, and the shown."""
    weights = scores.T.copy()
    weights -= weights.max(0)
    np.exp(weights, out=weights)
    ids = ids.T.copy()
    counting = np.arange(len(ids), dtype=np.uint8)[:, None]
    places = [
        ((ids == item) * counting).sum(0, dtype=np.uint8) for item in shown.T.astype(ids.dtype, order="C")
    ]
    return weights, (np.array(places, np.intp), np.arange(len(shown)))


def numpy_conditional(ids, scores, shown):
    weights, places = _shares(ids, scores, shown)
    taken = weights[places]
    left = weights.sum(0)
    for slot in taken:
        rest = left - slot
        slot /= left
        left = rest
    return taken.T


def numpy_marginal(ids, scores, shown):
    """Exact for three slots, from the sums over earlier items and over their pairs."""
    shares, places = _shares(ids, scores, shown)
    shares /= shares.sum(0)
    rest = 1 - shares
    odds = shares / rest
    first, second, third = shares[places]
    second_odds = odds[places][1]
    second = second * (odds.sum(0) - second_odds)
    shares[places[0][2], places[1]] = odds[places[0][2], places[1]] = 0
    rest[places[0][2], places[1]] = 1
    pairs = np.zeros(len(shown))
    for one in range(len(shares) - 1):
        inverse = rest[one] - shares[one + 1 :]
        np.reciprocal(inverse, out=inverse)
        pairs += odds[one] * np.einsum("ij,ij->j", inverse, shares[one + 1 :])
        pairs += shares[one] * np.einsum("ij,ij->j", inverse, odds[one + 1 :])
    return np.column_stack([first, second, third * pairs])


def in_chunks(function, size, *arrays):
    """Chunks that fit the cache are two to three times as quick as whole arrays."""
    starts = range(0, len(arrays[0]), size)
    return np.concatenate([function(*(array[start : start + size] for array in arrays)) for start in starts])


def race(calls, rounds=7):
    """Each call's least wall and CPU time, in turns, and its answer."""
    times = {name: [] for name in calls}
    answers = {}
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter(), time.process_time()
            answers[name] = call()
            times[name].append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return {name: np.min(seen, axis=0) for name, seen in times.items()}, answers


def obp_times(scores, places):
    if not PEERS.exists():
        return {}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "slates.npz", scores=scores, places=places)
        command = [PEERS, Path(__file__).parent / "peers" / "obp_slates.py", Path(folder) / "slates.npz"]
        return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def speed(_):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(SLATES, CANDIDATES))
    ids = (rng.integers(5000, size=(SLATES, 1)) + 251 * np.arange(CANDIDATES)).astype(np.int32) % 5000
    places = np.argsort(-scores - rng.gumbel(size=scores.shape))[:, :SLOTS]
    shown = np.take_along_axis(ids, places, 1).astype(np.int64)
    ends = np.arange(SLATES + 1, dtype=np.uintp)
    slates = Slates(ids.ravel(), scores.ravel(), ends * CANDIDATES, shown.ravel(), ends * SLOTS)
    arrays = op.Log(reward=np.zeros(shown.shape), action=shown)
    request = np.arange(SLATES).repeat(SLOTS)
    columns = {"request": request, "slot": np.tile(np.arange(SLOTS), SLATES), "item": shown.ravel()}
    frame = pl.DataFrame(columns | {"ids": ids[request], "scores": scores[request]})
    frame = frame.with_columns(pl.col("ids", "scores").arr.to_list(), r=0.0)
    rows = op.Log(frame, reward="r", action="item", episode="request", step="slot")
    obp = obp_times(scores[:5000], places[:5000])

    table = []
    for kind, baseline in [("conditional", numpy_conditional), ("marginal", numpy_marginal)]:
        calls = {
            "the kernel": lambda kind=kind: getattr(_core.Ranker(1.0, 0.0), kind)(slates)[0],
            "arrays": lambda kind=kind: getattr(PlackettLuce(ids, scores), kind)(arrays),
            "a row for each slot": lambda kind=kind: getattr(PlackettLuce("ids", "scores"), kind)(rows),
        }
        sizes = (1024, 2048, 4096, 8192)
        baselines = {
            size: lambda size=size, f=baseline: in_chunks(f, size, ids, scores, shown) for size in sizes
        }
        times, answers = race(calls | baselines)
        numpy_time = np.min([times[size] for size in sizes], axis=0)
        for name in calls:
            np.testing.assert_allclose(answers[name], answers[sizes[0]].ravel(), rtol=1e-9)
            row = {"Probability": kind, "From": name, "Ours": readable(times[name][0])}
            by_wall, by_cpu = numpy_time / times[name]
            row |= {
                "NumPy": readable(numpy_time[0]),
                "Ratio": f"{by_wall:.1f}x",
                "By CPU time": f"{by_cpu:.1f}x",
            }
            if obp:
                seconds, values = obp[kind]
                np.testing.assert_allclose(answers[name][: len(values)], values, rtol=1e-9)
                row |= {
                    "OBP": readable(seconds * SLATES),
                    "OBP ratio": f"{seconds * SLATES / times[name][0]:,.0f}x",
                }
            table.append(row)
    print_table(table)


def study(options, estimators, rewards, targets, **roles):
    """Each estimate's error and default interval, over seeded logs."""
    keys = [
        (estimator, target, reward) for target in targets for reward in rewards for estimator in estimators
    ]

    def trial(rng):
        warnings.simplefilter("ignore", UserWarning)
        market = op.datasets.marketplace(options.rows, rankers=targets, rng=rng)
        log = market.log(reward=rewards, propensity=LOGGER, action_features=market.items, **roles)
        policies = {name: TARGETS[name] for name in targets}
        if options.lifts:
            found = [
                op.compare(log, {name: policies[name]}, estimators[label], rng=rng) for label, name, _ in keys
            ]
            estimates = [
                lifts.estimates[rewards.index(key[2])] for lifts, key in zip(found, keys, strict=True)
            ]
        else:
            estimates = op.evaluate(log, policies, estimators, rng=rng).estimates
        lines = []
        for (_, target, reward), estimate in zip(keys, estimates, strict=True):
            scale = market.truth[target][reward]
            truth = market.lift(target, reward) if options.lifts else scale
            width = (estimate.high - estimate.low) / scale
            lines.append(
                [
                    (estimate.value - truth) / scale,
                    estimate.low <= truth <= estimate.high,
                    width,
                    estimate.reliable,
                ]
            )
        return lines

    errors, covers, widths, reliable = repeat(trial, options.trials).T
    print_table(
        [
            {
                "Target": target,
                "Reward": reward,
                "Estimator": estimator,
                "RMSE": f"{np.sqrt(np.mean(errors[place] ** 2)):.1%}",
                "Coverage": f"{covers[place].mean():.1%}",
                "Width": f"{np.median(widths[place]):.1%}",
                "Reliable": f"{reliable[place].mean():.0%}",
            }
            for place, (estimator, target, reward) in enumerate(keys)
        ]
    )


def coverage(options):
    estimators = {
        "SNIPW(per_decision=True)": op.SNIPW(per_decision=True),
        "IndependentIPW": IndependentIPW(),
        "PositionBased": PositionBased([1, 0.6, 0.4]),
    }
    if options.wrong:
        estimators = {
            "PositionBased([1, 1, 1])": PositionBased([1, 1, 1]),
            "PositionBased([1, 0.5, 0.3])": PositionBased([1, 0.5, 0.3]),
            "PseudoInverse": PseudoInverse(),
            "DR(DummyRegressor())": op.DR(DummyRegressor()),
        }
    study(
        options,
        estimators,
        options.rewards or ["click", "revenue", "dwell"],
        options.targets or list(TARGETS),
    )


def boosted():
    from lightgbm import LGBMRegressor
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    columns = ColumnTransformer(
        [
            ("text", OneHotEncoder(sparse_output=False), ["taste", "category"]),
            ("numbers", "passthrough", ["appetite", "quality", "flashiness", "price"]),
        ]
    )
    return make_pipeline(columns, LGBMRegressor(n_estimators=30, learning_rate=0.25, n_jobs=1, verbose=-1))


def model(options):
    estimators = {
        "SNIPW": op.SNIPW(),
        "SNIPW(per_decision=True)": op.SNIPW(per_decision=True),
        "DR": op.DR(boosted()),
    }
    study(
        options,
        estimators,
        options.rewards or ["dwell"],
        options.targets or ["top"],
        context=["taste", "appetite"],
    )


def memory(options):
    """The log is written here, and read by a process of its own."""
    if options.folder is None:
        with tempfile.TemporaryDirectory() as folder:
            market = op.datasets.marketplace(2_000_000, rankers=list(TARGETS), rng=0)
            market.frame.write_parquet(Path(folder) / "log.parquet")
            market.items.write_parquet(Path(folder) / "items.parquet")
            print({name: round(market.truth[name]["dwell"], 3) for name in TARGETS})
            del market
            subprocess.run([sys.executable, *sys.argv, "--folder", folder], check=True)
        return
    log = op.Log(
        options.folder / "log.parquet",
        reward="dwell",
        propensity=LOGGER,
        action="item",
        episode="request",
        step="slot",
        horizon=SLOTS,
        cluster="user",
        context=["taste", "appetite"],
        action_features=options.folder / "items.parquet",
    )
    estimators = [op.SNIPW(per_decision=True), op.DR(boosted())]
    for name in options.targets or ["top", "best"]:
        start = time.process_time()
        added = peak_heap(lambda name=name: print(op.evaluate(log, TARGETS[name], estimators, rng=0)))
        status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
        peak = int(status["VmHWM"].split()[0]) / 1024
        print(
            f"{name}: {time.process_time() - start:.0f} s of CPU; heap {added:.0f} MB; {peak:.0f} MB in all"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "coverage", "model", "memory"])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--targets", nargs="+", choices=list(TARGETS))
    parser.add_argument("--rewards", nargs="+")
    parser.add_argument("--lifts", action="store_true", help="over the logger, in place of values")
    parser.add_argument("--wrong", action="store_true", help="estimators whose assumptions fail here")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    globals()[options.what](options)
