"""One log's own luck, and tasks that draw fresh logs."""

import numpy as np
import offpolicy as op
import pytest
from blending import TRUTH, coin_log, sole_best
from pytest import approx

POLICY = op.EpsilonGreedy(op.Deterministic(1), 0.4, 2)


def test_fresh_logs_give_the_true_mean_squared_errors():
    study = op.ieoe(op.Task(coin_log, POLICY, TRUTH), [op.IPW(), op.SNIPW()], seeds=1000, rng=0)
    weights, shares, rates = np.array([2 / 7, 8 / 3]), np.array([0.7, 0.3]), np.array([0.2, 0.35])
    ipw = shares * weights**2 @ rates - TRUTH**2
    snipw = shares * weights**2 @ (rates * (1 - TRUTH) ** 2 + (1 - rates) * TRUTH**2)
    assert study.mean() == approx({"IPW": ipw / 1000, "SNIPW": snipw / 1000}, rel=0.12)
    assert [row["estimator"] for row in study.summary().rows if row["mean_tied"]] == ["SNIPW"]


def test_a_function_may_return_the_policy_too_and_seeds_repeat(tmp_path):
    def with_policy(rng):
        log = coin_log(rng)
        return log, np.where(log.action.array, 0.8, 0.2)

    def study(task, seeds):
        return op.ieoe(task, op.IPW(), seeds=seeds, rng=0).estimates

    assert study(op.Task(with_policy, None, TRUTH), [3, 4]) == approx(
        study(op.Task(coin_log, POLICY, TRUTH), 5)[3:]
    )
    with pytest.raises(op.InputError, match="must return a Log"):
        study(op.Task(lambda rng: rng.random(3), POLICY, TRUTH), 2)


def test_one_logs_luck_does_not_name_the_worse_estimator_best(rng):
    worse_alone, bad_excluded = np.mean([sole_best(rng) for _ in range(60)], 0)
    assert worse_alone <= 0.05
    assert bad_excluded > 0.9


def test_a_smaller_sample_leaves_less_to_luck(rng):
    task = op.Task(coin_log(rng, rows=100_000), POLICY, TRUTH)
    study = op.ieoe(task, [op.IPW(), op.SNIPW()], sample_size=500, seeds=2000, rng=0)
    assert [row["estimator"] for row in study.summary().rows if row["mean_tied"]] == ["SNIPW"]


def test_careless_hyperparameters_are_no_luck_of_the_log(rng):
    task = op.Task(coin_log(rng, rows=5000), POLICY, TRUTH)
    study = op.ieoe(task, [op.SNIPW(), op.IPW(clip=op.Choice(0.5, 10))], seeds=200, rng=0)
    assert study.summary()["IPW"]["best"] == ""
