"""Each split of the error rate, against the exact bound at the rate that it should leave.

A wrong split still covers in almost every trial, so only the bound itself can show it.
"""

import numpy as np
import offpolicy as op
import oracles
import pytest
from pytest import approx
from scipy.optimize import brentq, minimize_scalar

ROWS = 2000
CAP = 2.0
_rng = np.random.default_rng(0)
# Weights and rewards lie on the sketch's grid, so binning costs nothing.
W = _rng.permutation(np.resize([0.0, 2.0], ROWS))
CLICK = 1.0 * (_rng.random(ROWS) < 0.5 + 0.1 * W)
SALE = CLICK * (_rng.random(ROWS) < 0.4)
LOGGER = np.ones(ROWS)
DATA = {"click": CLICK, "sale": SALE, "p": np.full(ROWS, 0.5), "t": W / 2, "half": np.arange(ROWS) % 2}
RATIO = {"rate": op.Ratio("sale", "click")}


def log_of(reward="click"):
    return op.Log(DATA, reward=reward, propensity="p", reward_range=(0, 1))


def ends(estimate):
    return approx((estimate.low, estimate.high), abs=2e-6)


def capped_bound(weights, gains, cap, threshold):
    def excess(mean):
        def loss(bet):
            return -np.log1p(bet * weights * (gains / mean - 1) / cap).sum()

        return -minimize_scalar(loss, bounds=(0, 1 - 1e-9), options={"xatol": 1e-10}).fun - threshold

    return brentq(excess, 1e-6, weights @ gains / weights.sum(), xtol=1e-12)


def value_bounds(weights, rewards, delta, cap=None):
    def lower(gains):
        if cap is None:
            return oracles.betting_bound(weights * gains, np.log(2 / delta))
        plain = oracles.betting_bound(weights * gains, np.log(4 / delta))
        return max(plain, capped_bound(weights, gains, cap, np.log(4 / delta)))

    return lower(rewards), 1 - lower(1 - rewards)


def paired_bounds(delta, rows=slice(None)):
    weights, clicks = W[rows], CLICK[rows]
    low = oracles.betting_bound(weights * clicks + 1 - clicks, np.log(2 / delta)) - 1
    high = 1 - oracles.betting_bound(weights * (1 - clicks) + clicks, np.log(2 / delta))
    return low, high


def difference(first, second):
    return first[0] - second[1], first[1] - second[0]


def quotient(first, second):
    corners = np.divide.outer(first, second)
    return corners.min(), corners.max()


def rate_bounds(weights, delta, cap=None):
    sales = value_bounds(weights, SALE, delta / 2, cap)
    clicks = value_bounds(weights, CLICK, delta / 2, cap)
    return quotient(sales, clicks)


@pytest.mark.parametrize("cap", [None, CAP])
def test_between_sides_and_tests(cap):
    estimate = op.evaluate(log_of(), "t", interval="guaranteed", max_weight=cap)["IPW"]
    assert value_bounds(W, CLICK, 0.05, cap) == ends(estimate)


def test_between_the_parts_of_a_ratio():
    assert rate_bounds(W, 0.05) == ends(op.evaluate(log_of(RATIO), "t", interval="guaranteed")["IPW"])


def test_between_a_relative_lift_and_its_baseline():
    lift = op.compare(log_of(), ["t"], relative=True, interval="guaranteed")["t"]
    assert quotient(paired_bounds(0.025), value_bounds(LOGGER, CLICK, 0.025, cap=1)) == ends(lift)


@pytest.mark.parametrize("relative", [False, True])
def test_between_the_sides_of_a_lift_in_a_ratio(relative):
    baseline = rate_bounds(LOGGER, 0.025, cap=1)
    expected = difference(rate_bounds(W, 0.025), baseline)
    if relative:
        expected = quotient(expected, baseline)
    assert expected == ends(op.compare(log_of(RATIO), ["t"], relative=relative, interval="guaranteed")["t"])


@pytest.mark.parametrize("click_rate", [0.5, 0.02], ids=["pairing wins", "caps win"])
def test_between_the_paired_and_the_capped_bound_on_a_lift(click_rate, rng):
    weights = rng.permutation(np.resize([0.5, 1.5], ROWS))
    clicks = 1.0 * (rng.random(ROWS) < click_rate)
    log = op.Log(reward=clicks, propensity=np.full(ROWS, 0.5), reward_range=(0, 1))
    lift = op.compare(log, {"t": weights / 2}, interval="guaranteed", max_weight=CAP)["t"]
    apart = difference(value_bounds(weights, clicks, 0.0125, CAP), value_bounds(LOGGER, clicks, 0.0125, 1))
    low = oracles.betting_bound(weights * clicks + 1 - clicks, np.log(80)) - 1
    high = 1 - oracles.betting_bound(weights * (1 - clicks) + clicks, np.log(80))
    assert (max(low, apart[0]), min(high, apart[1])) == ends(lift)


def test_between_policies_and_segments():
    lifts = op.compare(log_of(), {"a": "t", "b": 0.5}, by="half", interval="guaranteed")
    assert paired_bounds(0.05 / 4, DATA["half"] == 1) == ends(lifts["a", 1])


def test_between_statistics():
    """The band that bounds a user's statistics takes one share, however many they are."""
    distribution = op.distribution(log_of(), "t")
    below = [op.risk.ProbabilityBelow(0.5), op.risk.ProbabilityBelow(0.7)]
    bounds = distribution.bounds([op.Mean(), op.Quantile(0.5), *below])
    assert value_bounds(W, CLICK, 0.05 / 3) == ends(bounds[op.Mean()])
    alone = distribution.band(confidence=1 - 0.05 / 3).bounds(below)[below[0]]
    assert (alone.low, alone.high) == ends(bounds[below[0]])


def test_between_bootstrapped_statistics():
    distribution = op.distribution(log_of(), "t")
    both = distribution.bounds([op.Mean(), op.Variance()], method="bootstrap", rng=0)[op.Mean()]
    alone = distribution.bounds(op.Mean(), method="bootstrap", confidence=0.975, rng=0)[op.Mean()]
    assert (alone.low, alone.high) == ends(both)
    error = np.linalg.norm(W * (CLICK - both.value)) / W.sum()
    assert both.high - both.low == approx(2 * 2.2414 * error, rel=0.06)


def test_between_policies_and_sides_of_a_lift_in_risk():
    """CVaR at level 1 is the mean, whose exact bound is known."""
    lift = op.compare(log_of(), {"a": "t", "b": 0.5}, statistic=op.CVaR(1), interval="guaranteed")["a"]
    expected = difference(value_bounds(W, CLICK, 0.0125), value_bounds(LOGGER, CLICK, 0.0125, cap=1))
    assert expected == ends(lift)
