"""Estimates and intervals against plain NumPy and SciPy."""

import math

import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers, weighted
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

DATA = frame()
W, R = (DATA["t"] / DATA["p"]).to_numpy(), DATA["r"].to_numpy()


def ratio_error(numerators, denominators):
    influence = (numerators - numerators.sum() / denominators.sum() * denominators) / denominators.mean()
    return influence.std(ddof=1) / math.sqrt(len(influence))


def test_standard_errors():
    found = op.evaluate(log_of(DATA), "t", interval="normal")
    assert found["IPW"].standard_error == approx(stats.sem(W * R))
    assert found["SNIPW"].standard_error == approx(ratio_error(W * R, W))
    assert (found["IPW"].method, found["IPW"].high) == (
        "normal",
        approx((W * R).mean() + stats.norm.ppf(0.975) * stats.sem(W * R)),
    )


@pytest.mark.parametrize("cluster", [None, "user"])
def test_sample_weights_and_clusters_are_sums_by_unit(cluster):
    units = (
        DATA.with_row_index("row")
        .with_columns(w=W * DATA["s"])
        .group_by(cluster or "row")
        .agg(pl.sum("s", "w"), wr=(pl.col("w") * pl.col("r")).sum())
    )
    found = op.evaluate(log_of(DATA, cluster=cluster, sample_weight="s"), "t")
    for name, denominator in (("IPW", units["s"].to_numpy()), ("SNIPW", units["w"].to_numpy())):
        assert found[name].value == approx(units["wr"].sum() / denominator.sum())
        assert found[name].standard_error == approx(ratio_error(units["wr"].to_numpy(), denominator))


def test_long_uneven_episodes_match_the_stepwise_means(monkeypatch):
    log = log_of(
        frame(longest=9), episode="episode", step="step", cluster="user", sample_weight="s", discount=0.8
    )
    estimators = [op.SNIPW(per_decision=True), op.SNDR(op.Predictions("q", "v"))]
    exact = numbers(op.evaluate(log, "t", estimators, interval="normal", by="country"))
    monkeypatch.setattr("offpolicy.estimators.scores.EXACT_STEPS", 2)
    assert_allclose(
        numbers(op.evaluate(log, "t", estimators, interval="normal", by="country")), exact, rtol=1e-10
    )


def test_biased_estimators_say_so():
    found = op.evaluate(
        log_of(DATA),
        "t",
        {"DM": op.DM(op.Predictions("q", "v")), "clipped": op.IPW(2), "IPW": op.IPW()},
        interval="normal",
    )
    assert [any("bias" in note for note in own.caveats) for own in found.values()] == [True, True, False]


def test_many_policies_metrics_and_segments_in_one_call():
    metrics = {"r": "r", "click": "click", "r per click": op.Ratio("r", "click")}
    found = op.evaluate(log_of(DATA, reward=metrics), {"new": "t", "old": "p"}, by=["country", "source"])
    part = DATA.filter(country="FR", source=1)
    w, r, click = (part["t"] / part["p"]).to_numpy(), part["r"].to_numpy(), part["click"].to_numpy()
    own = found["SNIPW", "new", "r per click", ("FR", 1)]
    assert (own.value, own.standard_error) == approx(
        ((w * r).sum() / (w * click).sum(), ratio_error(w * r, w * click))
    )
    assert found.select(estimator="IPW", policy="old", metric="click", segment=("FR", 1)).value == approx(
        click.mean()
    )
    assert found.to_polars().shape[0] == len(found.to_pandas()) == 2 * 2 * 3 * 6


def test_a_segment_without_overlap_is_flagged_and_spares_the_others():
    log, policy = weighted([0] * 100 + [1] * 100, [0, 1] * 100)
    with pytest.warns(op.ReliabilityWarning, match="no overlap"):
        found = op.evaluate(log, policy, by=[0] * 100 + [1] * 100)["SNIPW"]
    assert (found[0].low, found[0].high, found[0].reliable, found[1].value) == (0, 1, False, 0.5)


@pytest.mark.parametrize("lazy", [False, True])
def test_skipping_drops_whole_episodes_and_counts_them(lazy, small_batches):
    bad = pl.col("episode").is_in([3, 500]) & (pl.col("step") == 0)
    dirty = DATA.with_columns(
        r=pl.when(~bad).then("r"), t=pl.when(pl.col("episode") == 9).then(7.0).otherwise("t")
    )
    clean = DATA.filter(~pl.col("episode").is_in([3, 9, 500]))
    found = op.evaluate(
        log_of(dirty.lazy() if lazy else dirty, episode="episode", step="step", bad_rows="skip"),
        "t",
        by="country",
    )
    assert_allclose(
        numbers(found), numbers(op.evaluate(log_of(clean, episode="episode", step="step"), "t", by="country"))
    )
    assert found["DE"].diagnostics.skipped_rows == len(DATA) - len(clean)
    assert "skipped" in repr(found)


@pytest.mark.parametrize(
    "options",
    [
        {"interval": "wide"},
        {"confidence": 95},
        {"confidence": math.nan},
        {"resamples": 0},
        {"resamples": 10**12},
        {"max_weight": 0.5},
        {"by": "nation"},
        {"estimators": [op.IPW]},
        {"estimators": [op.IPW(), op.IPW(2)]},
        {"estimators": [op.IPW(-1)]},
        {"estimators": [op.DR(op.Predictions("q", "v")), op.DM("q")]},
        {"interval": "bootstrap", "rng": "x"},
    ],
)
def test_bad_options(options):
    with pytest.raises(op.InputError):
        op.evaluate(log_of(DATA), POLICY, **options)


def test_a_job_past_the_limit_is_refused_at_once():
    with pytest.raises(op.InputError, match="above the limit"):
        op.evaluate(log_of(DATA), "t", by="episode", interval="bootstrap", resamples=1_000_000)


@pytest.mark.parametrize("interval", ["auto", "normal", "bootstrap", "guaranteed", "anytime", "cressie-read"])
def test_negative_rewards(interval, rng):
    log, policy = weighted(rng.choice([0.5, 1.5], 400), rng.uniform(-9, -3, 400), reward_range=(-9, -3))
    found = op.evaluate(log, policy, interval=interval, rng=0)["SNIPW"]
    assert -9 <= found.low < found.value < found.high <= -3
