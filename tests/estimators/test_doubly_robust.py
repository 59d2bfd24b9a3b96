"""Estimators with a reward model."""

import offpolicy as op
import pytest
from logs import frame, log_of, numbers, weighted

DATA = frame()


def test_switch_above_every_weight_is_dr(rng):
    log, policy = weighted(rng.exponential(size=50), rng.random(50))
    model = op.Predictions(rng.random(50), rng.random(50))
    found = op.evaluate(log, policy, [op.DR(model), op.SwitchDR(model, tau=100)])
    assert found["DR"].value == found["SwitchDR"].value


def test_predictions_by_policy_and_reward():
    models = {
        "r": op.Predictions("q", {"a": "v", "b": "q0"}),
        "click": op.Predictions("q", {"a": "q1", "b": "q2"}),
    }
    found = op.evaluate(log_of(DATA, reward=["r", "click"]), {"a": "t", "b": 0.25}, op.DM(models))
    assert numbers(found)[:, 0] == pytest.approx(DATA.select("v", "q1", "q0", "q2").mean().row(0))
