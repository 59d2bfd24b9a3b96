"""The default interval."""

import math

import numpy as np
import offpolicy as op
import pytest
from logs import frame, log_of, weighted
from pytest import approx

DATA = frame()


def test_no_click_is_not_certainty():
    found = op.evaluate(op.Log(reward=np.zeros(35), propensity=np.full(35, 0.5)), 0.5)["IPW"]
    assert (found.low, found.high) == approx((0, 1 - 0.025 ** (1 / 35)), abs=1e-5)


def test_a_constant_log_with_no_range_claims_nothing():
    found = op.evaluate(*weighted(np.ones(500), np.full(500, 0.3)))["SNIPW"]
    assert (found.low, found.high, found.method) == (-math.inf, math.inf, "approximate")


def test_clusters_restore_coverage(rng):
    hits = np.zeros(2)
    for _ in range(400):
        clicks = rng.random((200, 50)) < rng.beta(0.5, 4.5, (200, 1))
        for place, cluster in enumerate([np.arange(200).repeat(50), None]):
            found = op.evaluate(op.Log(reward=clicks.ravel(), propensity=0.5, cluster=cluster), 0.5)["IPW"]
            hits[place] += found.low <= 0.1 <= found.high
    assert hits[0] / 400 > 0.93
    assert hits[1] / 400 < 0.65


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
