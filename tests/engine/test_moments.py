"""Sums stay exact under merging, large offsets and long products."""

import math

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import weighted
from pytest import approx

PER_DECISION = {
    "IPW": op.IPW(),
    "SNIPW": op.SNIPW(),
    "PDIPW": op.IPW(per_decision=True),
    "PDSNIPW": op.SNIPW(per_decision=True),
}


def values(result):
    return {name: own.value for name, own in result.items()}


@pytest.mark.parametrize(
    ("steps", "propensity", "target"), [(20, 0.5, 0.1), (1100, 0.5, 0.5), (1100, 0.5, 0.1), (1100, 0.25, 1.0)]
)
def test_long_products_neither_vanish_nor_overflow(steps, propensity, target):
    rewards = np.zeros((6, steps))
    rewards[:, -1] = 1
    log = op.Log(reward=rewards, propensity=np.full(rewards.shape, propensity))
    found = values(op.evaluate(log, target, PER_DECISION))
    assert (found["SNIPW"], found["PDSNIPW"], op.distribution(log, target).mean()) == approx((1, 1, 1))
    assert found["IPW"] == 1 or propensity != target


def test_extreme_weights_keep_their_ratios():
    policy = np.full((2, 2000), 0.05)
    policy[1, 7] = 0.15
    log = op.Log(reward=np.array([[0.0], [4.0]]) * np.eye(2000)[-1], propensity=0.5)
    assert op.evaluate(log, policy)["SNIPW"].value == approx(3)
    assert op.distribution(log, policy).cdf(0) == approx(0.25)


def test_weights_beyond_the_range_of_floats():
    found = op.evaluate(
        op.Log(reward=np.zeros((50, 1100)), propensity=0.5, reward_range=(0, 1)), 1.0, interval="guaranteed"
    )
    assert 0 <= found["SNIPW"].low <= found["SNIPW"].high <= 1100
    with pytest.raises(op.InputError, match="too small for a histogram"):
        op.summarize(
            op.Log(reward=np.ones((50, 500)), propensity=0.5, reward_range=(0, 1)), 0.1
        ).distribution()


def test_rewards_near_a_billion(rng):
    weights, small = rng.uniform(0, 2, 500_000), rng.normal(size=500_000)
    near, far = (weighted(weights, small + shift) for shift in (0, 1e9))
    assert op.evaluate(*far)["SNIPW"].standard_error == pytest.approx(
        op.evaluate(*near)["SNIPW"].standard_error, 1e-6
    )
    assert op.evaluate(*far)["SNIPW"].value - 1e9 == pytest.approx(
        math.fsum(weights * small) / weights.sum(), abs=1e-6
    )
    assert op.distribution(*far).variance() == pytest.approx(op.distribution(*near).variance(), 1e-6)


def test_sums_over_a_hundred_million_rows(rng):
    part = pl.DataFrame({"r": 1e9 + rng.normal(size=10**6)})
    found = op.evaluate(op.Log(pl.concat([part.lazy()] * 100), reward="r", propensity=0.5), 0.5)["SNIPW"]
    assert found.value == pytest.approx(math.fsum(part["r"]) / 1e6, abs=1e-6)
    assert found.standard_error == pytest.approx(np.std(part["r"].to_numpy() - 1e9) / 1e4, 1e-6)
