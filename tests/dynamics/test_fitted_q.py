"""FQE with a regressor."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from markov import LOGGER, POLICY, TARGET, counted_value, estimate, log_of, play, true_value
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

#: On a few states, a full tree is a count model.
TREE = DecisionTreeRegressor()


def test_a_full_tree_counts_and_goes_on_from_cuts(rng, tmp_path, either_way):
    columns = play(200, 6, rng)
    columns["site"] = columns["id"] % 2
    pl.DataFrame(columns).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    log = log_of(tmp_path / "log.csv", horizon=9, discount=0.9)
    for site, found in enumerate(op.evaluate(log, POLICY, op.FQE(TREE, refits=0), by="site").estimates):
        part = {name: values[columns["site"] == site] for name, values in columns.items()}
        assert found.value == pytest.approx(counted_value(part, 9, 0.9))


def test_it_stops_once_the_values_settle(rng):
    columns = play(200, 20, rng)
    found = estimate(log_of(columns), POLICY, op.FQE(TREE, refits=0))
    assert found.value == pytest.approx(counted_value(columns, 1000), rel=1e-3)
    assert "settle" not in " ".join(found.reasons)


def test_a_policy_by_row_needs_no_next_context(rng):
    columns = play(2000, 8, rng)
    found = estimate(log_of(columns, horizon=15), TARGET[columns["s"]], op.FQE(TREE, refits=10))
    assert found.reliable and found.low < true_value(15) < found.high < found.low + 1


def test_a_true_lift_of_0(rng):
    log = log_of(play(1000, 10, rng), horizon=10)
    policies = {"same": op.PolicyTable.from_array(LOGGER), "better": POLICY}
    lifts = op.compare(log, policies, op.FQE(TREE, refits=10), rng=0)
    assert lifts["same"].low < 0 < lifts["same"].high < 0.15
    assert lifts["better"].verdict == "better"


@pytest.mark.parametrize("options", [{}, {"propensity": None}])
def test_a_wrong_model_is_unreliable(options, rng):
    log = log_of(play(1000, 10, rng), horizon=30, discount=0.9, **options)
    found = estimate(log, POLICY, op.FQE(DummyRegressor(), refits=5))
    assert not found.low < true_value(30, 0.9) < found.high
    assert not found.reliable


def test_divergence_is_caught():
    # Tsitsiklis and Van Roy's example: a line through the origin, where each state leads to twice itself.
    states = np.tile([1.0, 2.0, 4.0], (20, 1))

    class ThroughTheOrigin(LinearRegression):
        def fit(self, features, target, sample_weight=None):
            self.slope = features[:, 0] @ target / (features[:, 0] @ features[:, 0])

        def predict(self, features):
            return self.slope * features[:, 0]

    log = op.Log(
        reward=states,
        action=np.zeros((20, 3), int),
        context=states,
        next_context=2 * states,
        terminated=np.zeros(20),
        discount=0.9,
    )
    assert "grow past" in " ".join(estimate(log, op.Uniform(1), op.FQE(ThroughTheOrigin(), refits=5)).reasons)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (op.FQE(LogisticRegression()), "needs a regressor"),
        (op.FQE(np.zeros(3)), "fits its own model"),
        (op.FQE(TREE, refits=2), "at least 5"),
    ],
)
def test_refusals(estimator, message, rng):
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(play(20, 5, rng)), POLICY, estimator)


def test_an_action_with_features_that_was_never_logged(rng):
    action = rng.integers(2, size=(300, 3))
    items = {"a": [0, 1, 2], "size": [0.0, 1.0, -3.0]}
    log = op.Log({"a": action}, reward=action * 1.0, action="a", action_features=items)
    policy = op.PolicyTable({"a": [0, 1, 2], "probability": [0.25, 0.25, 0.5]})
    assert not op.evaluate(log, policy, op.FQE(LinearRegression(), refits=5), rng=0).reliable
