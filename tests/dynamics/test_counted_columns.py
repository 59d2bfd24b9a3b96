"""A count model inside other estimators."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from markov import POLICY, counted_value, estimate, log_of, play, true_value
from offpolicy.estimators import MarginalDR, MarginalIPW

TABULAR = op.Tabular()


def test_propensities_are_shares_of_the_state():
    columns = {"s": list("xxxxyy"), "a": [0, 0, 0, 1, 0, 1], "r": [1, 2, 3, 4, 5, 6]}
    log = op.Log(columns, reward="r", action="a", context="s", propensity=op.EstimatedPropensity(TABULAR))
    assert estimate(log, 0.5, op.IPW()).value == pytest.approx(0.5 * (6 / 0.75 + 4 / 0.25 + 11 / 0.5) / 6)


def test_rewards_are_means_of_the_pair():
    columns = {"s": list("xxxyy"), "a": [0, 0, 1, 0, 0], "r": [1, 3, 10, 4, 6]}
    log = op.Log(columns, reward="r", action="a", context="s", propensity=0.5)
    # In "y" the unseen action takes the logged mix.
    assert estimate(log, op.Uniform(2), op.DM(TABULAR, folds=1)).value == pytest.approx((3 * 6 + 2 * 5) / 5)


def test_a_row_never_predicts_itself(rng):
    rewards = rng.normal(size=500)
    log = op.Log(reward=rewards, action=np.zeros(500, int), context=np.arange(500), propensity=1.0)

    class Fit(op.Estimator):
        def formula(self, s):
            return s.mean(s.predictions(TABULAR).logged * s.reward)

    assert abs(estimate(log, op.Uniform(1), Fit()).value) < 0.05


def test_the_direct_method_without_folds_is_fqe(rng, tmp_path, either_way):
    columns = play(200, 15, rng)
    pl.DataFrame(columns).write_parquet(tmp_path / "log.parquet")
    log = log_of(tmp_path / "log.parquet", horizon=15, discount=0.9)
    assert estimate(log, POLICY, op.DM(TABULAR, folds=1)).value == pytest.approx(
        counted_value(columns, 15, 0.9)
    )


def test_marginal_weights_by_hand():
    # The first action is the next state. The policy takes action 1 three times in four, and the logger half.
    states = np.array([[2, 0], [2, 1], [2, 0], [2, 1]])
    actions = np.array([[0, 0], [1, 0], [0, 0], [1, 0]])
    propensities = np.tile([0.5, 1], (4, 1))
    rewards = np.array([[0, 1], [0, 10], [0, 3], [0, 30]])
    log = op.Log(reward=rewards, action=actions, context=states, propensity=propensities)
    policy = op.PolicyTable.from_array([[1, 0], [1, 0], [0.25, 0.75]])
    assert estimate(log, policy, MarginalIPW(TABULAR)).value == pytest.approx(0.25 * 2 + 0.75 * 20)


def test_marginal_estimators_cover_and_beat_the_products(rng):
    estimators = [MarginalDR(TABULAR, model=TABULAR), MarginalIPW(TABULAR), op.SNIPW()]
    truth = true_value(30)
    trials = [
        op.evaluate(log_of(play(400, 30, rng), horizon=30), POLICY, estimators, rng=rng) for _ in range(50)
    ]
    errors = [np.std([trial[name].value for trial in trials]) for name in ("MarginalDR", "SNIPW")]
    assert errors[0] < errors[1] / 2
    for name in ("MarginalDR", "MarginalIPW"):
        assert sum(trial[name].low <= truth <= trial[name].high for trial in trials) >= 44
        assert sum(trial[name].reliable for trial in trials) >= 44
    assert np.mean([trial["MarginalDR"].high - trial["MarginalDR"].low for trial in trials]) < 7 * errors[0]


def test_dr_survives_a_context_that_is_no_state(rng):
    actions = rng.integers(2, size=(4000, 2))
    rewards = np.column_stack([np.zeros(4000), actions[:, 0]])
    log = op.Log(reward=rewards, action=actions, propensity=0.5, context=np.zeros((4000, 2), int))
    found = estimate(log, op.PolicyTable.from_array([[0.1, 0.9]]), op.DR(TABULAR))
    assert found.low < 0.9 < found.high < found.low + 0.2


def test_marginal_weights_know_what_the_logger_avoids(rng):
    timid = np.full((6, 2), 0.5)
    timid[3] = 1, 0
    found = estimate(log_of(play(500, 30, rng, timid), horizon=30), POLICY, MarginalIPW(TABULAR))
    assert "too little" in " ".join(found.reasons)
