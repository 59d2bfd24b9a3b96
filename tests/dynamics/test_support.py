"""What a model allows for an action that the logger avoids."""

import numpy as np
import offpolicy as op
import pytest
from sklearn.tree import DecisionTreeRegressor

AVOIDED = 0.09


@pytest.fixture
def log(rng):
    """Action 0 earns 1, and action 1 earns 0."""
    action = rng.integers(2, size=5000)
    data = {"a": action, "r": action == 0, "s": rng.integers(2, size=5000)}
    return op.Log(data, reward="r", propensity=0.5, action="a", context="s")


def by_counts(log, policy):
    return op.evaluate(log, policy, op.FQE(op.Tabular()), rng=0)["FQE"]


def by_tree(log, policy):
    return op.evaluate(log, policy, op.FQE(DecisionTreeRegressor()), rng=0)["FQE"]


def by_distribution(log, policy):
    return op.distribution(log, policy, model=op.Tabular(), rng=0).bounds(op.Mean())[op.Mean()]


@pytest.mark.parametrize("estimate", [by_counts, by_tree, by_distribution])
@pytest.mark.parametrize("good", [0.09, 0.82])
def test_the_avoided_action_may_earn_the_least_or_the_most(estimate, good, log):
    policy = op.PolicyTable({"a": [0, 1, 2], "probability": np.array([good, 1 - good - AVOIDED, AVOIDED])})
    found = estimate(log, policy)
    assert found.low <= good
    assert found.high >= good + AVOIDED
    assert found.high - found.low < 2.2 * AVOIDED
