"""The default interval."""

import math

import numpy as np
import offpolicy as op
import pytest
from interval_coverage import judged, trial
from interval_estimators import ESTIMATORS, tied_trial
from interval_problems import DESIGNED_ON
from logs import frame, log_of, weighted
from pytest import approx

DATA = frame()


def test_no_click_is_not_certainty():
    estimate = op.evaluate(op.Log(reward=np.zeros(3500, bool), propensity=0.5), 0.5)["IPW"]
    # The mid-p gamma bound for a count of 0 is 2.6 events.
    assert (estimate.low, estimate.high) == approx((0, 2.6 / 3500), rel=0.05)
    assert estimate.reliable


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


@pytest.mark.parametrize("name", [name for name in DESIGNED_ON if "Open Bandit" not in name])
def test_coverage_and_width(name, rng):
    trials = 150
    result = judged([trial(DESIGNED_ON[name], 4000, False, rng) for _ in range(trials)])
    assert result.missed_while_reliable.max() <= 0.07 + 2 * math.sqrt(0.07 * 0.93 / trials)
    assert result.width[0] < 1.6


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_wrong_model_and_a_true_lift_of_zero(name, rng):
    trials = 100
    covered, _, verdicts = np.mean([tied_trial(ESTIMATORS[name], 2000, rng) for _ in range(trials)], 0)
    assert covered >= 0.93 - 2 * math.sqrt(0.07 * 0.93 / trials)
    assert verdicts <= 0.06 + 2 * math.sqrt(0.06 * 0.94 / trials)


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


def test_few_effective_units_get_the_betting_interval():
    log = log_of(DATA.head(30), reward_range=(0, 1))
    default, betting = (op.evaluate(log, "t", interval=kind)["SNIPW"] for kind in ("auto", "guaranteed"))
    assert (default.method, default.low, default.high) == ("guaranteed", betting.low, betting.high)
    assert not default.reliable


@pytest.mark.parametrize("reward", [0.1, 3.0, 9.99])
def test_rounding_is_no_spread(reward, rng):
    log, policy = weighted(rng.uniform(0.5, 1.5, 1000), np.full(1000, reward))
    assert op.evaluate(log, policy)["IPW"].high == math.inf
