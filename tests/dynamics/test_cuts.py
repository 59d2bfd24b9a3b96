"""Episodes that stop before they end."""

import numpy as np
import offpolicy as op
import pytest
from markov import LOGGER, POLICY, TARGET, estimate, log_of, play, true_value

SAME = op.PolicyTable.from_array(LOGGER)
UNTOLD = {"terminated": None, "next_context": None}


def test_whatever_sums_logged_rewards_is_unreliable_on_cuts(rng):
    columns = play(2000, 10, rng)
    cut = log_of(columns, horizon=100)
    for estimator in (op.IPW(), op.SNIPW(), op.DR(op.Tabular())):
        assert "stop before they end" in " ".join(estimate(cut, SAME, estimator).reasons)
    assert not op.compare(cut, {"same": SAME})["same"].reliable
    assert not op.compare(cut, {"same": SAME}, statistic=op.Quantile(0.5))["same"].reliable
    with pytest.warns(op.ReliabilityWarning, match="stop before they end"):
        assert not op.distribution(cut, SAME).bounds(op.Quantile(0.5)).reliable
    assert not op.forecast(cut, SAME, resamples=200).diagnostics.reliable
    assert not op.summarize(cut, SAME).evaluate()["SNIPW"].reliable


def test_cuts_void_a_guarantee(rng):
    columns = play(5000, 3, rng)
    cut = log_of(columns, reward="a", action=None, horizon=5, reward_range=(0, 1))
    policy = TARGET[columns["s"], columns["a"]]
    lift = op.compare(cut, {"new": policy}, interval="guaranteed")["new"]
    assert lift.low > 0 and (lift.method, lift.verdict) == ("approximate", "cannot tell")
    assert not op.summarize(cut, policy).distribution().diagnostics.reliable


def test_the_horizon_is_no_cut(rng):
    columns = play(2000, 10, rng)
    assert estimate(log_of(columns, horizon=10), SAME, op.SNIPW()).reliable
    assert not estimate(log_of(columns), SAME, op.SNIPW()).reliable
    assert estimate(log_of(columns, discount=0.3), SAME, op.SNIPW()).reliable


def test_only_the_segment_with_cuts_is_unreliable(rng):
    columns = play(2000, 200, rng)
    columns["site"] = columns["id"] % 2
    kept = (columns["site"] == 0) | (columns["t"] < 5)
    log = log_of({name: values[kept] for name, values in columns.items()}, horizon=200)
    assert [each.reliable for each in op.evaluate(log, SAME, op.SNIPW(), by="site").estimates] == [
        True,
        False,
    ]


def test_a_pile_below_the_horizon_is_suspect(rng):
    piled = play(2000, 10, rng)
    for estimator in (op.SNIPW(), op.FQE(op.Tabular())):
        assert "seem to be cut" in " ".join(
            estimate(log_of(piled, horizon=100, **UNTOLD), SAME, estimator).reasons
        )
    assert estimate(log_of(piled, horizon=10, **UNTOLD), SAME, op.SNIPW()).reliable
    assert estimate(log_of(piled, **UNTOLD), SAME, op.SNIPW()).reliable
    assert estimate(log_of(play(2000, 200, rng), horizon=300, **UNTOLD), SAME, op.SNIPW()).reliable
    even = op.Log(reward=rng.random(2000), episode=np.arange(2000) // 4, propensity=0.5, horizon=100)
    assert estimate(even, 0.5, op.SNIPW()).reliable


@pytest.mark.parametrize("horizon", [None, 6])
def test_a_time_limit_is_no_ending_for_a_model(horizon, rng):
    found = estimate(log_of(play(20_000, 6, rng), horizon=horizon, **UNTOLD), POLICY, op.FQE(op.Tabular()))
    assert found.value == pytest.approx(true_value(6), rel=0.02)


def test_uneven_cuts_need_the_next_context(rng):
    columns = play(5000, 20, rng)
    kept = columns["t"] <= columns["id"] % 8
    columns = {name: values[kept] for name, values in columns.items()}
    found = estimate(log_of(columns, horizon=50), POLICY, op.FQE(op.Tabular()))
    assert found.reliable and found.low < true_value(50) < found.high
    blind = estimate(log_of(columns, horizon=50, next_context=None), POLICY, op.FQE(op.Tabular()))
    assert "pass next_context=" in " ".join(blind.reasons)


def test_a_model_does_not_shorten_a_declared_horizon_in_silence(rng):
    action = rng.integers(2, size=500)
    log = op.Log(
        reward=action,
        propensity=0.5,
        action=action,
        context=np.zeros(500),
        episode=np.arange(500) // 5,
        horizon=50,
    )
    estimate = op.evaluate(log, op.Uniform(2), op.FQE(op.Tabular()), rng=0)["FQE"]
    assert "Every episode has 5 steps" in estimate.reasons[0]
