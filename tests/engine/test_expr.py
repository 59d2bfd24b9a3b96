"""The expressions that estimators are written in."""

import gc
import weakref

import numpy as np
import offpolicy as op
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")
REWARDS = np.array([[0.5, 1.0], [2.0, 0.25], [1.0, 3.0]])


def value_of(formula):
    own = type("Own", (op.Estimator,), {"formula": lambda self, s: formula(s)})()
    return op.evaluate(op.Log(reward=REWARDS, propensity=0.5), 0.5, own)["Own"].value


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 2 - x / 4 + 0 - (x - 0) * 1,
        lambda x: -abs(1 - x) + 3 / x,
        lambda x: np.float32(2) * x + np.int64(1),
        lambda x: (x <= 1) * 2 + (x >= 2) * 3 + (0.5 >= x) * 5,  # noqa: SIM300
        lambda x: sum([x, x * x, x / (x + 1)]),
    ],
)
def test_operators_match_numpy(function):
    expected = function(REWARDS).sum(1).mean()
    assert value_of(lambda s: s.mean(s.total(function(s.reward)))) == pytest.approx(expected, 1e-14)


@pytest.mark.parametrize(
    "formula, message",
    [
        (
            lambda s: s.mean(s.reward * s.returns),
            "Cannot multiply a value for each step and one for each episode",
        ),
        (lambda s: s.mean(s.reward), "Expected a value for each episode, not for each step"),
        (lambda s: s.mean(s.returns if s.weight <= 1 else 0), "no truth value"),
        (lambda s: s.mean(s.returns + "1"), "unsupported operand"),
    ],
)
def test_mistakes_are_explained(formula, message):
    with pytest.raises(TypeError, match=message):
        value_of(formula)


def test_nesting_is_deeper_than_pythons_stack():
    assert value_of(lambda s: s.mean(sum([s.returns] * 5000))) == pytest.approx(5000 * REWARDS.sum(1).mean())


def test_the_data_is_freed_with_its_log(rng):
    """Also where an expression's input refers back to the expression."""
    rewards = rng.random(100)
    alive = weakref.ref(rewards)
    log = op.Log(reward=rewards, propensity=0.5, action=np.arange(100) % 2, bad_rows="skip")
    op.evaluate(log, np.full((100, 2), 0.5), op.DR(np.ones((100, 2))), by=np.arange(100) % 3)
    del rewards, log
    gc.collect()
    assert alive() is None
