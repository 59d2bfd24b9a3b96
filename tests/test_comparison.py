"""Lifts, verdicts and judging a selection."""

import numpy as np
import offpolicy as op
import oracles
import pytest
from logs import frame, log_of
from scipy.stats import norm


def two_arms(rows, rng, **options):
    """Arm 1 earns 0.6 and arm 0 earns 0.4, each logged half the time."""
    arm = rng.integers(2, size=rows)
    log = op.Log(reward=rng.random(rows) < 0.4 + 0.2 * arm, propensity=0.5, action=arm, **options)
    return log, {
        "good": op.Deterministic(1),
        "bad": op.Deterministic(0),
        "same": np.tile([0.499, 0.501], (rows, 1)),
    }


def test_lifts_are_paired_and_hold_together():
    data = frame()
    r, w = data["r"].to_numpy(), (data["t"] / data["p"]).to_numpy()
    snipw = w @ r / w.sum()
    influence = w * (r - snipw) / w.mean() - (r - r.mean())
    margin = norm.ppf(1 - 0.025 / 2) * influence.std(ddof=1) / np.sqrt(len(r))
    found = op.compare(log_of(data), {"a": "t", "b": 0.25}, interval="normal")["a"]
    assert (found.low, found.high) == pytest.approx((snipw - r.mean() - margin, snipw - r.mean() + margin))
    assert op.compare(log_of(data), ["t"], relative=True)["t"].value == pytest.approx(snipw / r.mean() - 1)


@pytest.mark.parametrize("interval", ["auto", "bootstrap", "guaranteed"])
def test_verdicts_and_ranking(interval, rng):
    log, policies = two_arms(4000, rng)
    found = op.compare(log, policies, interval=interval, rng=0)
    assert (found["good"].verdict, found["bad"].verdict) == ("better", "worse")
    assert found.ranking == ["good", "same", "bad"]
    against = op.compare(log, policies, baseline="bad", interval=interval, rng=0)
    assert list(against) == ["good", "same"] and against["good"].low < 0.2 < against["good"].high


def test_more_data_settles_a_tie(rng):
    log, policies = two_arms(60, rng)
    tie = op.compare(log, {"good": policies["good"]}, interval="normal", confidence=0.9999)["good"]
    assert tie.verdict == "cannot tell"
    errors = norm.ppf(0.99995) + norm.ppf(0.8)
    assert tie.standard_error * errors / np.sqrt(tie.more_data) == pytest.approx(abs(tie.value))


def test_the_guaranteed_lift_is_the_paired_betting_bound():
    data = frame()
    r, w = data["r"].to_numpy(), (data["t"] / data["p"]).to_numpy()
    found = op.compare(log_of(data, reward_range=(0, 1)), ["t"], interval="guaranteed")["t"]
    low = oracles.betting_bound(w * r + 1 - r, np.log(40)) - 1
    high = 1 - oracles.betting_bound(w * (1 - r) + r, np.log(40))
    assert found.low <= low and high <= found.high < found.low + 1.01 * (high - low)


@pytest.mark.parametrize("interval", ["auto", "guaranteed"])
def test_risk_statistics(interval, rng):
    arm = rng.integers(2, size=20_000)
    rewards = rng.uniform(-1, 1, 20_000) * np.where(arm, 0.2, 1)
    log = op.Log(reward=rewards, propensity=0.5, action=arm, reward_range=(-1, 1))
    for statistic, truth in ((op.CVaR(0.1), 0.9 - 0.18), (op.Variance(), (0.04 - 1) / 3)):
        options = {"baseline": op.Deterministic(0), "statistic": statistic, "interval": interval, "rng": 0}
        found = op.compare(log, {"safe": op.Deterministic(1)}, **options)["safe"]
        assert found.low < truth < found.high and found.verdict == "better"


def test_wrong_propensities_decide_nothing(rng):
    log = op.Log(reward=rng.random(5000) < 0.5, propensity=0.25)
    assert op.compare(log, {"twice": 0.5}, op.IPW())["twice"].verdict == "cannot tell"


def test_a_cap_narrows_a_lift_on_rare_clicks(rng):
    action = rng.integers(34, size=300_000)
    clicks = rng.random(300_000) < np.where(action, 0.005, 0.002)
    capped, plain = (
        op.compare(
            op.Log(reward=clicks, propensity=given, action=action),
            {"a": op.Deterministic(0)},
            interval="guaranteed",
        )["a"]
        for given in (1 / 34, np.full(300_000, 1 / 34))
    )
    assert capped.low < 33 / 34 * -0.003 < capped.high < plain.high / 10


def test_less_is_better_for_a_metric_to_minimize(rng):
    is_one = rng.random(20_000) < 0.5
    data = {"gain": rng.normal(is_one), "harm": rng.normal(is_one)}
    policies = {"less": np.where(is_one, 0.2, 0.8), "more": np.where(is_one, 0.8, 0.2)}
    lifts = op.compare(op.Log(data, reward=["harm", "gain"], minimize="harm", propensity=0.5), policies)
    assert [lifts["more", metric].verdict for metric in data] == ["better", "worse"]
    assert (lifts.ranking, lifts["gain"].ranking) == (["less", "more"], ["more", "less"])
    harm = op.Log(data, reward="harm", minimize=True, propensity=0.5)
    statistics = (op.CVaR(0.5, "upper"), op.risk.ProbabilityBelow(0.5), op.Variance())
    verdicts = [op.compare(harm, policies, statistic=each, rng=0)["more"].verdict for each in statistics]
    assert verdicts == ["worse", "worse", "better"]
    with pytest.raises(op.InputError, match="harm"):
        op.Log(data, reward="harm", minimize="hram", propensity=0.5)


def test_not_worse_rules_out_a_loss_beyond_the_margin(rng):
    is_one = rng.random(2000) < 0.5
    log = op.Log(reward=rng.normal(10, 1, 2000), propensity=0.5)

    def lift(**options):
        return op.compare(log, {"new": np.where(is_one, 0.8, 0.2)}, **options)["new"]

    plain = lift()
    assert (plain.verdict, plain.not_worse) == ("cannot tell", False)
    assert [lift(margin=-plain.low * factor).not_worse for factor in (0.99, 1.01)] == [False, True]
    assert lift(margin={"reward": 0.01}, relative=True).not_worse and not lift(margin=0.001).not_worse


def test_the_ranking_goes_by_the_estimate_and_puts_the_unreliable_last(rng):
    action = rng.choice(4, 5000, p=[0.9, 0.05, 0.048, 0.002])
    rewards = rng.normal(np.array([0, 0.5, -1, 9])[action], 3)
    log = op.Log(reward=rewards, propensity=np.array([0.9, 0.05, 0.048, 0.002])[action], action=action)
    policies = {action: op.Deterministic(action) for action in range(4)}
    assert op.compare(log, policies).ranking == [1, 0, 2, 3]


def test_a_printed_lift_has_only_the_digits_that_its_interval_supports():
    clicks = np.arange(40_000) % 8 < np.tile([3, 2], 20_000)
    lifts = op.compare(
        op.Log(reward=clicks, propensity=0.5), {"new": np.tile([0.8, 0.2], 20_000)}, relative=True
    )
    names, cells = (line.split() for line in repr(lifts).splitlines())
    row = dict(zip(names, cells, strict=True))
    assert (row["baseline"], row["lift"], row["events"]) == ("0.3750", "+20.00%", "15,000")
    assert lifts.to_polars()["value"].item() == pytest.approx(0.2, abs=1e-12)
