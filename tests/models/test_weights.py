"""Propensities and weights that a classifier estimates."""

import numpy as np
import offpolicy as op
import pytest
from logs import draw, softmax
from offpolicy import estimators as est
from pytest import approx
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier


@pytest.mark.parametrize("calibrate", [False, True])
def test_estimated_propensities_and_weights(calibrate, rng):
    x = rng.normal(size=(20_000, 1))
    action = draw(softmax(x * [0.5, -0.5]), rng)
    reward, before = x[:, 0] + action, action.copy()
    log = op.Log(
        reward=reward,
        propensity=op.EstimatedPropensity(LogisticRegression(), calibrate=calibrate),
        action=action,
        context=x,
        reward_range=(-9, 9),
    )
    found = op.evaluate(log, op.Deterministic(1), [op.SNIPW()], rng=0)
    assert reward[action == 1].mean() < 0.7
    assert found["SNIPW"].value == approx(1, abs=0.06)
    assert "estimated" in repr(found)
    assert np.array_equal(action, before)
    with pytest.raises(op.InputError, match="true importance weights"):
        op.evaluate(log, op.Deterministic(1), interval="guaranteed")


def test_classifier_weights_need_no_propensities(rng):
    x = rng.integers(2, size=20_000)
    action = (rng.random(len(x)) < 0.2 + 0.6 * x).astype(int)
    found = op.evaluate(
        op.Log(reward=x + action, action=action, context=x),
        op.EpsilonGreedy(1, 0.2, 2),
        [est.ClassifierIPW(DecisionTreeClassifier(), normalize=True)],
        rng=0,
    )
    assert found["ClassifierIPW"].value == approx(0.5 + 0.9, abs=0.03)
