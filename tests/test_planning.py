"""The size of log that detects a lift."""

import numpy as np
import offpolicy as op
import pytest
from pytest import approx
from scipy.stats import norm

RATES = np.array([0.2, 0.22, 0.1])
TARGET = op.EpsilonGreedy(op.Deterministic(1), 0.3, 3)


def chances(greedy, epsilon):
    return epsilon / 3 + (1 - epsilon) * (np.arange(3) == greedy)


def pilot(rng, rows=200_000, as_column=False):
    logging = chances(0, 0.3)
    action = rng.choice(3, rows, p=logging)
    propensity = logging[action] if as_column else op.EpsilonGreedy(op.Deterministic(0), 0.3, 3)
    return op.Log(reward=rng.random(rows) < RATES[action], propensity=propensity, action=action)


def exact_units(logging, lift=0.01):
    """For the relative lift of the target over today's logger, from a log that `logging` wrote."""
    target, today = chances(1, 0.3), chances(0, 0.3)
    value, baseline = target @ RATES, today @ RATES
    variance = 0
    for reward, chance in ((1, RATES), (0, 1 - RATES)):
        influence = (target * (reward - value) - value / baseline * today * (reward - baseline)) / baseline
        variance += np.sum(chance * influence**2 / logging)
    return variance * ((norm.isf(0.025) + norm.ppf(0.8)) / lift) ** 2


def test_the_size_and_other_rates_of_exploration_are_the_exact_ones(rng):
    plan = op.plan(pilot(rng), TARGET, lift=0.01)
    assert plan.units == plan.rows == approx(exact_units(chances(0, 0.3)), rel=0.05)
    for rate, units, cost in plan.exploration:
        assert units == approx(exact_units(chances(0, rate)), rel=0.05)
        assert cost == approx(1 - chances(0, rate) @ RATES / (chances(0, 0.3) @ RATES), abs=0.015)


def test_exploration_on_top_of_logged_propensities(rng):
    log = pilot(rng, as_column=True)
    assert op.plan(log, TARGET, lift=0.01).exploration == []
    plan = op.plan(log, TARGET, lift=0.01, n_actions=3)
    for rate, units, _ in plan.exploration:
        assert units == approx(exact_units((1 - rate) * chances(0, 0.3) + rate / 3), rel=0.05)
    assert "on top" in repr(plan)


def test_the_lift_is_detected_at_that_size(rng):
    true_lift = chances(1, 0.3) @ RATES / (chances(0, 0.3) @ RATES) - 1
    rows = op.plan(pilot(rng), TARGET, lift=true_lift).rows
    verdicts = [
        op.compare(pilot(rng, rows), {"new": TARGET}, relative=True)["new"].verdict for _ in range(200)
    ]
    assert np.mean(np.array(verdicts) == "better") == approx(0.8, abs=0.06)


def test_clusters_a_streamed_file_and_a_saved_plan(small_batches, tmp_path):
    market = op.datasets.marketplace(6000, lists=False, rng=0)
    market.frame.write_parquet(tmp_path / "log.parquet")
    options = {"reward": ["click", "hide"], "minimize": "hide", "propensity": "p_logger", "cluster": "user"}
    in_memory, streamed = (
        op.plan(
            op.Log(data, action="item", episode="request", step="slot", **options),
            "p_better",
            lift=0.05,
            metric="hide",
            n_actions=20,
        )
        for data in (market.frame, tmp_path / "log.parquet")
    )
    assert streamed.units == approx(in_memory.units, abs=1)
    assert in_memory.rows / in_memory.units == approx(6000 / market.frame["user"].n_unique(), rel=1e-3)
    assert "events, so the size is rough" in repr(in_memory)
    in_memory.save(tmp_path / "plan.result")
    assert repr(op.load(tmp_path / "plan.result")) == repr(in_memory)
    assert len(in_memory.plot().figure.axes) == 2


def test_a_pilot_with_no_events_is_refused():
    with pytest.raises(op.InputError, match="too little to plan from"):
        op.plan(op.Log(reward=np.zeros(500, bool), propensity=0.5), np.tile([0.2, 0.8], 250), lift=0.1)


def test_the_scale_of_sample_weights_does_not_matter(rng):
    log = pilot(rng, 20_000)
    arrays = {"reward": log.rewards[0].field.array, "action": log.action.array, "propensity": log.propensity}
    plain, scaled = (
        op.plan(op.Log(**arrays, sample_weight=np.full(20_000, size)), TARGET, lift=0.01) for size in (1, 100)
    )
    assert np.array(scaled.exploration) == approx(np.array(plain.exploration), rel=1e-4)
    assert (
        op.compare(op.Log(**arrays, sample_weight=np.full(20_000, 100)), {"new": TARGET})["new"].events
        == arrays["reward"].sum()
    )


def test_no_more_data_makes_up_for_missing_mass(rng):
    log = pilot(rng, 5000)
    policy = np.tile([0.7, 0.15, 0.1, 0.05], (5000, 1))
    with pytest.raises(op.InputError, match="No size of log"):
        op.plan(log, policy, lift=0.02)
    assert op.compare(log, {"new": policy})["new"].more_data == np.inf


def test_a_baseline_near_zero_has_no_relative_lift(rng):
    reward = np.tile([-1.0, 1.02], 200)
    log = op.Log(reward=reward, propensity=0.25, action=rng.integers(4, size=400))
    with pytest.raises(op.InputError, match="cannot tell the baseline's reward from 0"):
        op.plan(log, op.Deterministic(always=1), lift=0.05)
