"""Whole public calls on arrays, `Log` and its checks included, beside the peers, NumPy, SciPy and Polars."""

import subprocess
import sys

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from measure import DATA, best_time
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from workloads import columns, dense

FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]


def log_of(inputs, **options):
    return op.Log(**{name: inputs[name] for name in ("reward", "propensity", "action")}, **options)


def seven(model):
    return [
        op.IPW(),
        op.SNIPW(),
        op.DM(model),
        op.DR(model),
        op.SNDR(model),
        op.SwitchDR(model, 5),
        op.DRos(model, 100),
    ]


def values(result):
    return [own.value for own in result.estimates]


def ends(estimate):
    return [estimate.low, estimate.high]


@pytest.mark.parametrize("rows", [10**6, 1000])
def test_seven_estimators(race, rows):
    inputs = dense((rows,), 10)
    race.ours(
        f"Seven estimators with standard errors, {rows:,} rows × 10 actions",
        lambda: values(
            op.evaluate(log_of(inputs), inputs["policy"], seven(inputs["predictions"]), interval="normal")
        ),
    )
    race.peer("OBP, point values", "obp_values", inputs)
    if rows > 1000:
        race.rival("reading the inputs once", lambda: [own.max() for own in inputs.values()], tolerance=None)


def test_default_call(race):
    r, p, t = columns(10**7)

    def plain():
        w = t / p
        scores = w * r
        ipw, snipw = scores.mean(), scores.sum() / w.sum()
        errors = scores.std(ddof=1) / np.sqrt(len(r)), np.linalg.norm(w * (r - snipw)) / w.sum()
        return [
            [value + z * error for z in (-1.959964, 1.959964)]
            for value, error in zip((ipw, snipw), errors, strict=True)
        ]

    race.ours(
        "IPW and SNIPW, default interval, 10⁷ rows",
        lambda: list(map(ends, op.evaluate(op.Log(reward=r, propensity=p), t).estimates)),
    )
    # The calibrated interval is the normal one here, but for the hull of IPW's with SNIPW's.
    race.rival("NumPy", plain, tolerance=1e-3)


def scipy_bootstraps(data, statistic):
    def run(batch):
        options = {"paired": True, "vectorized": True, "method": "percentile", "n_resamples": 1000, "rng": 0}
        return lambda: list(stats.bootstrap(data, statistic, batch=batch, **options).confidence_interval)

    return map(run, (1, 4, 32))


def test_snipw_bootstrap(race):
    inputs = dense((10**5,), 10)
    w = inputs["policy"][np.arange(10**5), inputs["action"]] / inputs["propensity"]
    options = {"interval": "bootstrap", "resamples": 1000, "rng": 0}
    race.ours(
        "SNIPW bootstrap, 10⁵ rows × 1,000",
        lambda: ends(op.evaluate(log_of(inputs), inputs["policy"], op.SNIPW(), **options)["SNIPW"]),
    )
    ratio = scipy_bootstraps((w * inputs["reward"], w), lambda x, w, axis: x.sum(axis) / w.sum(axis))
    race.rival("SciPy", *ratio, tolerance=2e-3, rounds=1)
    race.peer("OBP", "obp_bootstrap", inputs, tolerance=3e-3)


def test_cvar_bootstrap(race):
    (r, p, t), cvar = columns(10**5), op.CVaR(0.25)

    def tail_mean(r, w, axis):
        order = np.argsort(r, axis)
        r, w = np.take_along_axis(r, order, axis), np.take_along_axis(w, order, axis)
        reached = np.minimum(np.cumsum(w, axis) / w.sum(axis, keepdims=True), 0.25)
        return (np.diff(reached, axis=axis, prepend=0) * r).sum(axis) / 0.25

    def ours():
        found = op.distribution(op.Log(reward=r, propensity=p), t)
        return ends(found.bounds([cvar], method="bootstrap", resamples=1000, rng=0)[cvar])

    race.ours("CVaR bootstrap, 10⁵ rows × 1,000", ours)
    race.rival("SciPy", *scipy_bootstraps((r, t / p), tail_mean), tolerance=3e-3, rounds=1)


@pytest.mark.parametrize("resamples", [1000, 10_000])
def test_bca_of_four_statistics(race, resamples):
    r, p, t = columns(10**6)

    def ours():
        return op.distribution(op.Log(reward=r, propensity=p), t).bounds(
            FOUR, method="bootstrap", resamples=resamples
        )

    found = race.ours(f"BCa of four statistics, 10⁶ rows × {resamples:,}", ours)
    assert all(own.low < own.value < own.high for own in found.values())
    race.remark(f"{race.seconds * op.get_threads() * 1e3 / resamples:.2f} ns of core time a draw")


def numpy_quantiles(r, p, t):
    order = np.argsort(r)
    reached = np.cumsum((t / p)[order])
    return r[order][np.searchsorted(reached, np.array([0.1, 0.5, 0.9]) * reached[-1])]


def test_cdf(race):
    r, p, t = columns(10**7)
    race.ours(
        "Weighted CDF and quantiles, 10⁷ rows",
        lambda: op.distribution(op.Log(reward=r, propensity=p), t).quantile([0.1, 0.5, 0.9]),
    )
    race.rival("NumPy", lambda: numpy_quantiles(r, p, t))


def test_guaranteed_bounds(race):
    r, p, t = columns(10**7)

    def ours():
        found = op.distribution(op.Log(reward=r, propensity=p, reward_range=(0, 1)), t, max_weight=2)
        return found.bounds(FOUR)[FOUR[2]].value, found.band().area

    race.ours("Four guaranteed bounds and the band, 10⁷ rows", ours)
    race.rival("NumPy, the CDF alone", lambda: numpy_quantiles(r, p, t)[1])


def test_episode_estimators(race):
    inputs = dense((10**5, 10), 5, contrast=0.4)
    estimators = [
        op.IPW(),
        op.IPW(per_decision=True),
        op.SNIPW(),
        op.SNIPW(per_decision=True),
        op.DR(inputs["predictions"]),
    ]
    named = dict(enumerate(estimators))
    race.ours(
        "Five episode estimators with standard errors, 10⁵ × 10 steps",
        lambda: values(
            op.evaluate(log_of(inputs, discount=0.95), inputs["policy"], named, interval="normal")
        ),
    )
    race.peer("SCOPE-RL, point values", "scope_values", inputs, tolerance=1e-7)


def test_episode_distribution(race):
    inputs = dense((10**5, 10), 5, contrast=0.4)

    def ours():
        found = op.distribution(log_of(inputs, discount=0.95), inputs["policy"])
        found.cdf(np.linspace(0, 8.1, 101))
        return found.mean(), found.variance(), found.cvar(0.25), found.iqr()

    race.ours("Exact CDF and four statistics, 10⁵ × 10 steps", ours)
    race.peer("SCOPE-RL, 101-point grid", "scope_distribution", inputs, tolerance=0.02)


@pytest.mark.parametrize(
    ("interval", "job", "tolerance"),
    [("cressie-read", "vw_cressie_read", 1e-6), ("anytime", "vw_anytime", 0.01)],
)
def test_vw_intervals(race, interval, job, tolerance):
    r, p, t = columns(300_000)

    def ours():
        log = op.Log(reward=r, propensity=p, reward_range=(0, 1))
        return ends(op.evaluate(log, t, op.IPW(), interval=interval)["IPW"])

    race.ours(f"{interval.title()} interval, 300,000 rows", ours)
    race.peer("vw-estimators", job, {"reward": r, "propensity": p, "target": t}, tolerance)


def mean_estimates(study):
    return study.estimates.mean(0)


def test_ieoe_of_weights(race):
    inputs = dense((10**5,), 10)
    del inputs["predictions"]
    race.ours(
        "IEOE per seed (of 500), IPW and SNIPW, 10⁵ rows",
        lambda: mean_estimates(
            op.ieoe([op.Task(log_of(inputs), inputs["policy"], 0.5)], [op.IPW(), op.SNIPW()], rng=0)
        ),
        per=500,
    )
    study = {"context": np.ones((10**5, 1)), "truth": 0.5, "seeds": 10, "model": "none"}
    race.peer("pyIEOE", "pyieoe_study", inputs | study, tolerance=0.01, per=10)


MODELS = {
    "logistic": LogisticRegression(max_iter=10_000),
    "forest": RandomForestClassifier(max_depth=6, min_samples_split=12),
    "boosting": HistGradientBoostingClassifier(max_depth=6, min_samples_leaf=12, learning_rate=0.01),
}


@pytest.mark.parametrize("model", MODELS)
def test_ieoe_with_models(race, model):
    if not (path := DATA / "uci" / "optdigits.csv").exists():
        pytest.skip(f"{path} is missing; set OFFPOLICY_DATA.")
    table = pl.read_csv(path).to_numpy()
    bandit = op.datasets.ClassificationBandit(table[:, :-1], table[:, -1], rng=0)
    logger, policy = (
        bandit.policy(LogisticRegression(C=100, max_iter=10_000), share) for share in (0.9, 0.8)
    )
    action, propensity = op.datasets.sampling.draw_actions(logger, np.random.default_rng(0))
    inputs = {"reward": (action == bandit.labels).astype(int), "propensity": propensity, "action": action}

    def ours():
        task = bandit.task(log_of(inputs, context=bandit.features), policy)
        return mean_estimates(op.ieoe([task], seven(MODELS[model]), seeds=40, rng=0))

    race.ours(f"IEOE per seed (of 40), seven estimators, {model} model, OptDigits", ours, per=40)
    study = {
        "policy": policy,
        "context": bandit.features,
        "truth": bandit.value(policy),
        "seeds": 8,
        "model": model,
    }
    race.peer("pyIEOE", "pyieoe_study", inputs | study, tolerance=0.02, per=8)


def test_segments(race):
    rng, (r, p, _) = np.random.default_rng(1), columns(10**7)
    metrics = {"revenue": r, "click": (r > 0.5).astype(float), "dwell": rng.exponential(size=len(r))}
    policies = {f"p{index}": p * rng.uniform(0, 2, len(p)) for index in range(10)}
    frame = pl.DataFrame({"p": p, "segment": rng.integers(50, size=len(p)), **metrics, **policies})

    def ours():
        log = op.Log(frame, reward=list(metrics), propensity="p")
        table = op.evaluate(
            log, {name: name for name in policies}, by="segment", interval="normal"
        ).to_polars()
        return table.select("value", "standard_error").to_numpy()

    def grouped(engine):
        cells, n = [], pl.len().cast(float)
        for policy in policies:
            for metric in metrics:
                w, x = pl.col(policy), pl.col(policy) * pl.col(metric)
                snipw = x.sum() / w.sum()
                spread = (x * x).sum() - 2 * snipw * (x * w).sum() + snipw**2 * (w * w).sum()
                cells += [x.mean(), x.std() / n.sqrt(), snipw, (spread * n / (n - 1)).sqrt() / w.sum()]
        query = frame.lazy().with_columns(pl.col(list(policies)) / pl.col("p")).group_by("segment")
        query = query.agg(cell.alias(str(index)) for index, cell in enumerate(cells)).sort("segment")
        return lambda: query.drop("segment").collect(engine=engine).to_numpy()

    race.ours("10 policies × 3 metrics × 50 segments, 10⁷ rows", ours)
    race.rival("Polars group-by", grouped("streaming"), grouped("in-memory"), rounds=2)


def test_import(race):
    def importing(name):
        return lambda: subprocess.run([sys.executable, "-c", f"import {name}"], check=True).returncode

    race.ours("`import offpolicy`", importing("offpolicy"), seconds=3)
    race.remark(
        f"{1e3 * (race.seconds - best_time(importing('numpy'), 3)[0]):.0f} ms more than `import numpy`"
    )


@pytest.mark.parametrize("work", ["bootstrap", "sort"])
def test_threads(race, work):
    # From 2¹⁹ units on, the bootstrap resamples buckets, which leaves threads little to do.
    r, p, t = columns(500_000 if work == "bootstrap" else 10**7)

    def call():
        log = op.Log(reward=r, propensity=p)
        if work == "sort":
            return op.distribution(log, t).quantile(0.5)
        return ends(op.evaluate(log, t, interval="bootstrap", resamples=1000, rng=0)["SNIPW"])

    race.ours(f"The {work} on {op.get_threads()} threads, {len(r):,} rows", call)
    op.set_threads(1)
    try:
        race.rival("one thread", call, tolerance=0)
    finally:
        op.set_threads(0)
