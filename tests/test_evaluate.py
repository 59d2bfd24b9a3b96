"""Estimates and intervals against plain NumPy and SciPy."""

import math

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers, weighted
from numpy.testing import assert_allclose
from offpolicy import estimators as est
from pytest import approx
from scipy import optimize, stats

DATA = frame()
W, R = (DATA["t"] / DATA["p"]).to_numpy(), DATA["r"].to_numpy()


def ratio_error(numerators, denominators):
    influence = (numerators - numerators.sum() / denominators.sum() * denominators) / denominators.mean()
    return influence.std(ddof=1) / math.sqrt(len(influence))


def test_standard_errors():
    found = op.evaluate(log_of(DATA), "t")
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


def test_bca_matches_scipy(rng):
    w, r = rng.lognormal(0, 0.7, 200), rng.exponential(size=200)
    found = op.evaluate(*weighted(w, r), interval="bootstrap", resamples=100_000, rng=0)["SNIPW"]
    expected = stats.bootstrap(
        (w, r), lambda w, r, axis: (w * r).sum(axis) / w.sum(axis), paired=True, n_resamples=100_000, rng=1
    ).confidence_interval
    assert (found.low, found.high) == approx(tuple(expected), abs=0.01 * (found.high - found.low) * 2)


def betting_bound(x, delta):
    def excess(m):
        best = optimize.minimize_scalar(
            lambda bet: -np.log1p(bet * (x / m - 1)).sum(), bounds=(0, 1 - 1e-9), options={"xatol": 1e-10}
        )
        return -best.fun + math.log(delta)

    return optimize.brentq(excess, 1e-9, x.mean())


@pytest.mark.parametrize(("interval", "penalty"), [("guaranteed", 1), ("anytime", 2 * math.sqrt(len(W) + 1))])
def test_the_guaranteed_interval_is_the_betting_bound_or_a_little_wider(interval, penalty):
    found = op.evaluate(log_of(DATA, reward_range=(0, 1)), "t", interval=interval)["IPW"]
    low, high = betting_bound(W * R, 0.025 / penalty), 1 - betting_bound(W * (1 - R), 0.025 / penalty)
    assert low - 1e-5 < found.low <= low + 1e-9
    assert high - 1e-9 <= found.high < high + 1e-5


@pytest.mark.parametrize("spike", [3, 5, 8, 12, 20])
def test_auto_follows_the_exact_concentration(spike, rng):
    r = np.append(rng.normal(size=1000), [spike, -spike])
    centred = r - r.mean()
    expected = "normal" if (centred**4).sum() / (centred**2).sum() ** 2 < 0.02 else "approximate"
    assert op.evaluate(*weighted(np.ones(len(r)), r))["IPW"].method == expected


@pytest.mark.parametrize(
    ("rows", "light_rate", "heavy_rate"), [(10_000, 0.6, 0.1), (100_000, 0.6, 0.01), (100_000, 0.005, 0.005)]
)
def test_heavy_rows_without_a_click_do_not_hide(rows, light_rate, heavy_rate, rng):
    covered = []
    for _ in range(40):
        heavy = rng.random(rows) < 1e-3
        clicks = rng.random(rows) < np.where(heavy, heavy_rate, light_rate)
        found = op.evaluate(*weighted(np.where(heavy, 300, 0.7 / 0.999), clicks), max_weight=300)
        covered.append([own.low < 0.3 * heavy_rate + 0.7 * light_rate < own.high for own in found.estimates])
    assert np.mean(covered, 0).min() >= 0.85


def test_a_declared_cap_forbids_the_normal_interval_on_a_short_log():
    log = log_of(DATA, reward_range=(0, 1))
    assert [op.evaluate(log, "t", max_weight=cap)["IPW"].method for cap in (None, 100, 1000)] == [
        "normal",
        "normal",
        "guaranteed",
    ]


def test_a_cap_follows_only_from_what_is_declared():
    def cap(policy, **options):
        return op.evaluate(log_of(DATA, **options), policy).diagnostics.weight_cap

    assert cap("t") is None
    assert cap("t", min_propensity=0.01) == 100
    assert cap(op.EpsilonGreedy(0, 0.2, 4), propensity=op.Uniform(4)) == approx(3.4)
    assert cap("t", propensity=0.25, episode="episode") is None
    assert cap("t", propensity=0.25, episode="episode", horizon=5) == 4**5


def test_missing_support_is_reported_and_stays_covered(rng):
    # The target puts half its mass on an action, worth 1, that the logger never takes.
    log = op.Log(reward=rng.random(5000) * 0.2, propensity=1.0, reward_range=(0, 1))
    with pytest.warns(op.ReliabilityWarning, match="mean weight is 0.5"):
        found = op.evaluate(log, 0.5, max_weight=2)
    assert found.diagnostics.uncovered_mass == 0.5
    assert found["SNIPW"].low < 0.5 * 0.1 + 0.5 < found["SNIPW"].high


def test_tail_index(rng):
    w = (1 + rng.pareto(1 / 0.9, 100_000)) / 10
    found = op.evaluate(*weighted(w, rng.random(len(w)))).diagnostics
    top = np.sort(w)[::-1][:100]
    assert found.tail_index == approx(np.log(top[:-1] / top[-1]).mean())
    assert found.largest_share == approx(top[0] / w.sum())
    assert any("heavy tail" in reason for reason in found.reasons)


def test_effective_size_by_step(rng):
    ratios = rng.choice([0.5, 1.5], (500, 4))
    products = ratios.cumprod(1)
    found = op.evaluate(*weighted(ratios, rng.random((500, 4)))).diagnostics.effective_by_step
    assert list(found.values()) == approx(products.sum(0) ** 2 / (products**2).sum(0))


def test_biased_estimators_say_so():
    found = op.evaluate(
        log_of(DATA), "t", {"DM": op.DM(op.Predictions("q", "v")), "clipped": op.IPW(2), "IPW": op.IPW()}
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


def test_formulas_without_a_peer():
    excess = W * W - W
    baseline = (excess * R).sum() / excess.sum()
    found = op.evaluate(log_of(DATA), "t", [est.OptimalBaseline(), est.LogSmoothing()])
    assert found["OptimalBaseline"].value == approx(baseline + (W * (R - baseline)).mean())
    assert found["LogSmoothing"].value == approx(
        np.log1p(W * R / math.sqrt(len(W))).mean() * math.sqrt(len(W))
    )


def test_marginalised_estimators(rng):
    r, rho, d, q, v = rng.random((5, 200, 3))
    gamma, later = 0.9 ** np.arange(3), np.pad(v[:, 1:], ((0, 0), (0, 1)))
    estimators = {
        "state": est.MarginalIPW(d, state_only=True),
        "normalised": est.MarginalIPW(d, normalize=True),
        "DR": est.MarginalDR(d, model=op.Predictions(q, v)),
    }
    found = op.evaluate(*weighted(rho, r, discount=0.9), estimators)
    expected = [
        (d * rho * r).mean(0) @ gamma,
        ((d * r).sum(0) / d.sum(0)) @ gamma,
        v[:, 0].mean() + (d * (r + 0.9 * later - q)).mean(0) @ gamma,
    ]
    assert numbers(found)[:, 0] == approx(expected)


def test_density_ratios_and_given_weights():
    by_density = op.evaluate(op.Log(reward=R, density=DATA["p"] * 9), DATA["t"] * 9, interval="normal")
    given = op.evaluate(op.Log(reward=R), op.policies.Weights(W), interval="normal")
    assert_allclose(numbers(by_density), numbers(given))
    assert given["IPW"].value == approx((W * R).mean())


@pytest.mark.parametrize(
    ("log_options", "policy", "message"),
    [
        ({}, "t", "range of returns"),
        ({"reward_range": (0, 1), "episode": "episode"}, "t", "horizon"),
        ({"reward_range": (0, 1)}, op.policies.Weights(W), "true importance weights"),
    ],
)
def test_a_guarantee_is_refused_without_its_grounds(log_options, policy, message):
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(DATA, **log_options), policy, interval="guaranteed")


def test_cluster_sizes_must_be_declared_for_a_guarantee():
    def method(**options):
        return op.evaluate(
            log_of(DATA, reward_range=(0, 1), cluster="user", **options), "t", interval="guaranteed"
        )["IPW"].method

    assert (method(), method(max_cluster_size=40)) == ("approximate", "guaranteed")
    with pytest.raises(op.InputError, match="max_cluster_size=3"):
        method(max_cluster_size=3)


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
