"""The calibrated interval, against its formulas in plain NumPy and SciPy."""

import numpy as np
import offpolicy as op
import pytest
from logs import frame, log_of, numbers, weighted
from numpy.testing import assert_allclose
from offpolicy import _core
from scipy import stats


def gamma_quantile(skew, degrees, tail=0.025):
    return stats.pearson3.ppf(stats.norm.cdf(stats.t.isf(tail, degrees)), skew)


def reach(influence, extra):
    variance = np.sum(influence**2) + extra**2 / 2
    skew = 2 * (np.sum(influence**3) + extra**3 / 2) / variance**1.5
    return extra / 2 + np.sqrt(variance) * gamma_quantile(skew, len(influence) - 1)


def typical(levers):
    levers = levers[levers > 0]
    size = np.sum(levers**3) / np.sum(levers**2) if len(levers) else 0
    return size / (1 + size)


def interval(value, influence, levers, below, above, users=None):
    extra_below = max(typical(levers) * below, typical(-levers) * above)
    extra_above = max(typical(levers) * above, typical(-levers) * below)
    if users is not None:
        influence = np.bincount(users, influence)
        sizes = np.bincount(users, abs(levers))
        residuals = (influence / sizes)[np.argsort(-sizes)[:20]]
        extra_below = max(extra_below, -typical(sizes) * residuals.min())
        extra_above = max(extra_above, typical(sizes) * residuals.max())
    return np.array([value, value - reach(-influence, extra_below), value + reach(influence, extra_above)])


def stretched(values, centre):
    ordered = np.sort(values)
    return centre - (2 * ordered[0] - ordered[4]), 2 * ordered[-1] - ordered[-5] - centre


def hull(own, twin):
    return [own[0], min(own[1], twin[1]), max(own[2], twin[2])]


@pytest.mark.parametrize("degrees", [1, 5, 29, 199, 200, 1e5, 1e9])
@pytest.mark.parametrize("tail", [0.2, 0.025, 1e-4])
def test_the_quantile_is_scipys(degrees, tail):
    skews = np.array([-2, -0.7, -0.36, -0.34, 0, 1e-4, 0.05, 0.2, 0.34, 0.36, 1, 2])
    if stats.t.isf(tail, degrees) > 6:
        assert np.isfinite(_core.skewed_quantiles(tail, np.full(12, float(degrees)), skews)).all()
        return
    ours = _core.skewed_quantiles(tail, np.full(12, float(degrees)), skews)
    assert_allclose(ours, gamma_quantile(skews, degrees, tail), rtol=2e-6)


@pytest.mark.parametrize("by_user", [False, True])
@pytest.mark.parametrize("declared", [None, (-40, 90)])
def test_values_and_lifts_follow_the_formulas(by_user, declared, rng):
    rows = 3000
    w = rng.lognormal(0, 0.8, rows)
    w /= w.mean() / 1.002
    r = np.minimum(rng.lognormal(0, 1, rows), 80) + 0.1 * w
    q = r + rng.normal(0.2, 0.5, rows)
    v = np.full(rows, np.average(q, weights=w))
    users = (
        np.unique(rng.zipf(1.2, rows) % 400 + rng.integers(200, size=rows), return_inverse=True)[1]
        if by_user
        else None
    )
    log, policy = weighted(w, r, cluster=users, reward_range=declared)
    share = w / w.sum()
    value = share @ r

    room = stretched(r, value) if declared is None else (value - declared[0], declared[1] - value)
    snipw = interval(value, share * (r - value), share, *room, users)
    ipw = interval(np.mean(w * r), (w * r - np.mean(w * r)) / rows, share, *room, users)
    residual = share @ (r - q)
    left = stretched(r - q, residual) if declared is None else room
    sndr = interval(v[0] + residual, share * (r - q - residual), share, *left, users)
    estimated = op.evaluate(log, policy, [op.SNIPW(), op.IPW(), op.SNDR(op.Predictions(q, v))])
    assert_allclose(numbers(estimated), [snipw, hull(ipw, snipw), sndr], rtol=1e-6)

    room = (value - r.min(), r.max() - value) if declared is None else room
    influence = share * (r - value) - (r - r.mean()) / rows
    lift = interval(value - r.mean(), influence, (w - 1) / w.sum(), *room, users)
    assert_allclose(numbers(op.compare(log, {"new": policy})), [lift], rtol=1e-6)


@pytest.mark.parametrize(
    "declared", [{}, {"cluster": "user"}, {"episode": "episode", "step": "step"}, {"sample_weight": "s"}]
)
def test_it_is_the_same_streamed_and_in_any_order(declared, small_batches, tmp_path):
    data = frame()
    data.reverse().write_parquet(tmp_path / "log.parquet")
    estimators = [op.IPW(per_decision=True), op.SNIPW(), op.DR(op.Predictions("q", "v"))]
    logs = [log_of(each, **declared) for each in (data, tmp_path / "log.parquet")]
    for call in (
        lambda log: op.evaluate(log, "t", estimators),
        lambda log: op.compare(log, ["t"], relative=True),
    ):
        in_memory, streamed = map(call, logs)
        assert {each.method for each in streamed.estimates} == {"calibrated"}
        assert_allclose(numbers(streamed), numbers(in_memory), rtol=1e-9)


def test_it_takes_one_pass(small_batches, tmp_path, monkeypatch):
    frame().write_parquet(tmp_path / "log.parquet")
    log = log_of(tmp_path / "log.parquet", reward=["r", "click"])
    passes = []
    reduce = log.source.reduce
    monkeypatch.setattr(log.source, "reduce", lambda *given: passes.append(1) or reduce(*given))
    op.compare(log, {"logged": "t", "whole": ["pi0", "pi1", "pi2", "pi3"]}, relative=True)
    assert len(passes) == 1


def test_a_good_model_narrows_it(rng):
    z = rng.normal(size=10_000)
    weights = np.exp(z - 0.5)
    predicted = 10 * z
    log, policy = weighted(weights, predicted + rng.normal(size=10_000))
    model = op.Predictions(predicted, np.full(10_000, 10.0))
    snipw, dr = op.evaluate(log, policy, [op.SNIPW(), op.DR(model)]).estimates
    assert dr.reliable and dr.low < 10 < dr.high
    assert snipw.high - snipw.low > 5 * (dr.high - dr.low)


def test_the_open_bandit_click_rate(data):
    log = op.Log(
        data / "obd" / "random_men.csv",
        reward="click",
        propensity="propensity_score",
        action="item_id",
        position="position",
    )
    estimate = op.evaluate(log, op.PolicyTable(data / "obd" / "bts_policy_men.csv"))["SNIPW"]
    assert 0.002 < estimate.low < 0.004611 < estimate.high < 0.009


@pytest.mark.parametrize(
    ("weights", "rewards", "declared", "cause"),
    [
        (np.ones(2000), np.arange(2000) < 1, None, "few events"),
        (np.repeat([25, 0.75 / 0.99], [20, 1980]), np.arange(2000) > 1990, None, "heavy weights"),
        (np.ones(2000), np.linspace(0, 1, 2000), (-500, 1), "declared range"),
        (np.full(2000, 0.9), np.arange(2000) % 9 == 0, None, "10.00% of the target's mass is missing"),
        (np.ones(2000), np.linspace(0, 1, 2000), None, None),
    ],
)
def test_a_wide_interval_says_why(weights, rewards, declared, cause):
    caveats = op.evaluate(*weighted(weights, rewards, reward_range=declared))["SNIPW"].caveats
    assert [cause in caveat for caveat in caveats] == ([] if cause is None else [True])


def test_a_wide_interval_on_many_events_blames_the_mean_weight():
    weights = np.repeat([0.54, 1.54], 1000)  # Their mean is 3.6 standard errors above 1.
    result = op.evaluate(*weighted(weights, 10 + np.arange(2000) % 2))
    assert ["do not average exactly 1" in caveat for caveat in result["IPW"].caveats] == [True]
    assert not result["SNIPW"].caveats
