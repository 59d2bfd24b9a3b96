"""When a bound counts as guaranteed."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of
from pytest import approx

DATA = frame()
W, R = (DATA["t"] / DATA["p"]).to_numpy(), DATA["r"].to_numpy()


def test_what_voids_a_guarantee():
    holed = DATA.with_columns(r=pl.when(pl.col("x") < 1).then("r"))
    skipping = log_of(holed, reward_range=(0, 1), bad_rows="skip")
    for found in (
        op.evaluate(skipping, "t", interval="guaranteed"),
        op.distribution(skipping, "t").bounds(op.Mean()),
    ):
        assert found.estimates[0].method == "approximate" and not found.reliable
    for statistic in (op.Mean(), op.CVaR(0.5)):
        log = log_of(DATA, reward="click")
        lift = op.compare(log, ["t"], baseline=0.5, statistic=statistic, interval="guaranteed")["t"]
        assert (lift.method, lift.verdict) == ("approximate", "cannot tell")


def test_only_a_declaration_or_a_boolean_column_makes_a_range_firm():
    clicks = np.arange(500) % 7 == 0

    def bound(rewards, **declared):
        log = op.Log(reward=rewards, propensity=0.5, **declared)
        return op.evaluate(log, 0.5, interval="guaranteed")["SNIPW"]

    firm = [bound(clicks), bound(clicks * 1.0, reward_range=(0, 1))]
    loose = [bound(clicks * 1.0), bound(clicks * 1)]
    assert [each.method for each in firm + loose] == ["guaranteed"] * 2 + ["approximate"] * 2
    assert len({(each.low, each.high) for each in firm + loose}) == 1
    assert "reward_range=(0, 1) or a Boolean column" in repr(loose[0])


def test_a_cap_follows_only_from_what_is_declared():
    def cap(policy, **options):
        return op.evaluate(log_of(DATA, **options), policy).diagnostics.weight_cap

    assert cap("t") is None
    assert cap("t", min_propensity=0.01) == 100
    assert cap(op.EpsilonGreedy(0, 0.2, 4), propensity=op.Uniform(4)) == approx(3.4)
    assert cap("t", propensity=0.25, episode="episode") is None
    assert cap("t", propensity=0.25, episode="episode", horizon=5) == 4**5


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
