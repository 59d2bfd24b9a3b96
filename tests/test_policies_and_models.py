"""Every form of policy against its dense array, and models against known truths."""

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from logs import ACTIONS, POLICY, PREDICTIONS, draw, frame, log_of, numbers, softmax
from numpy.testing import assert_allclose
from offpolicy import estimators as est
from offpolicy import policies
from pytest import approx
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

DATA = frame().with_columns(
    ids=pl.lit([3, 2, 1, 0]), reversed=pl.concat_list(POLICY[::-1]), listed=pl.concat_list(POLICY)
)
DENSE, ROWS = DATA[POLICY].to_numpy(), len(DATA)
TABLE = np.array([[0.1, 0.2, 0.3, 0.4], [0.5, 0.5, 0, 0]])
CLASSIFIER = LogisticRegression().fit(DATA[["x", "s"]].to_pandas(), DATA["a"])
CHANCES = CLASSIFIER.predict_proba(DATA[["x", "s"]].to_pandas())
SPARSE_TABLE = pd.DataFrame(
    [(side, action, p) for (side, action), p in np.ndenumerate(TABLE) if p],
    columns=["source", "item", "probability"],
)


@pytest.mark.parametrize(
    ("policy", "dense"),
    [
        (POLICY, DENSE),
        ("listed", DENSE),
        (op.Uniform(ACTIONS), np.full((ROWS, ACTIONS), 0.25)),
        (op.Deterministic("source"), np.eye(ACTIONS)[DATA["source"]]),
        (op.Deterministic(DATA["source"].cast(str)), np.eye(ACTIONS)[DATA["source"]]),
        (op.EpsilonGreedy("source", 0.2, ACTIONS), 0.8 * np.eye(ACTIONS)[DATA["source"]] + 0.05),
        (op.Softmax(PREDICTIONS, 0.5), softmax(2 * DATA[PREDICTIONS].to_numpy())),
        (op.PolicyTable(SPARSE_TABLE), TABLE[DATA["source"]]),
        (policies.ClassifierPolicy(CLASSIFIER), CHANCES),
        (policies.ClassifierPolicy(CLASSIFIER, greedy=True), np.eye(ACTIONS)[CHANCES.argmax(1)]),
        (policies.FunctionPolicy(lambda rows: rows[POLICY], POLICY), DENSE),
        (policies.Candidates("ids", "reversed"), DENSE),
        (policies.Candidates("ids", scores="reversed"), softmax(DENSE)),
    ],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_policy_equals_its_dense_form(policy, dense, lazy, small_batches):
    log = log_of(DATA.lazy() if lazy else DATA, context=["x", "s"])
    estimators = {"IPW": op.IPW(), "given": op.DR(PREDICTIONS), "fitted": op.DR(Ridge())}
    found = op.evaluate(log, policy, estimators, rng=0)
    assert_allclose(numbers(found), numbers(op.evaluate(log, dense, estimators, rng=0)))
    w = dense[np.arange(ROWS), DATA["a"]] / DATA["p"].to_numpy()
    assert found["given"].value == approx(
        np.mean((dense * DATA[PREDICTIONS].to_numpy()).sum(1) + w * (DATA["r"] - DATA["q"]).to_numpy())
    )


def test_candidates_that_vary_by_row():
    data = {
        "r": [1, 2],
        "p": [0.5, 0.25],
        "a": ["x", "z"],
        "offered": [["x", "y"], ["w", "y", "z"]],
        "chances": [[0.25, 0.75], [0.5, 0.0, 0.5]],
    }
    assert (
        op.evaluate(log_of(pd.DataFrame(data)), policies.Candidates("offered", "chances"))["IPW"].value
        == (0.5 + 4) / 2
    )
    with pytest.raises(op.InputError, match=r"among the row's candidates.*'q' in row 1"):
        op.evaluate(log_of(data | {"a": ["x", "q"]}), policies.Candidates("offered"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [0, 1, 2, 3], "probability": [0.5, 0.5, 0.5, 0.5]}, "must be 1, but is 2.0"),
        ({"a": [0, 0], "probability": [0.5, 0.5]}, "must not repeat"),
        ({"a": [0, 1, 2, 3] * 2, "country": ["DE"] * 4 + ["FR"] * 4, "probability": [0.25] * 8}, "'US'"),
        ({"a": [0, 1, 2, 3], "contry": ["DE"] * 4, "probability": [0.25] * 4}, "Did you mean 'country'"),
    ],
)
def test_bad_policy_tables(table, message):
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(DATA), op.PolicyTable(table))


def test_a_model_needs_the_whole_distribution():
    with pytest.raises(op.InputError, match="whole distribution"):
        op.evaluate(log_of(DATA), "t", [op.DR(Ridge())])


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        HistGradientBoostingRegressor(max_iter=30),
        op.Model(make_pipeline(StandardScaler(), LogisticRegression()), weighting="importance"),
        op.Model(Ridge(), max_rows=1000),
        RandomizedSearchCV(LogisticRegression(), {"C": [0.1, 1, 10]}, n_iter=2, cv=2),
    ],
)
def test_any_model_recovers_the_value(model):
    log = log_of(DATA, reward="click", context=["x", "country"])
    found = op.evaluate(log, POLICY, [op.DM(model), op.DR(model), est.MRDR(model)], rng=0)
    assert numbers(found)[:, 0] == approx([DATA["v"].mean()] * 3, abs=0.04)
    assert (
        numbers(found).tolist()
        == numbers(op.evaluate(log, POLICY, [op.DM(model), op.DR(model), est.MRDR(model)], rng=0)).tolist()
    )


def test_text_context_is_categorical():
    data = DATA.with_columns(
        r=pl.col("country").replace_strict({"DE": 5.0, "FR": -1.0, "US": 2.0}) + pl.col("a")
    )
    expected = (data["r"] - data["a"]).mean() + 1.5
    assert op.evaluate(log_of(data, context="country"), op.Uniform(4), [op.DM(LinearRegression())])[
        "DM"
    ].value == approx(expected)


def test_mrdr_weights():
    emphasis = (DATA["t"] * (1 - DATA["p"]) / DATA["p"] ** 2).to_numpy()
    model = op.Predictions(*[np.full(ROWS, np.average(DATA["r"], weights=emphasis))] * 2)
    found = op.evaluate(log_of(DATA), POLICY, [est.MRDR(DummyRegressor(), folds=1), op.DR(model)])
    assert found["MRDR"].value == approx(found["DR"].value)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_cluster_is_never_predicted_from_itself(lazy, small_batches, rng):
    users = np.arange(400).repeat(5)
    data = pl.DataFrame({"r": rng.normal(size=400)[users], "p": 1.0, "a": 0, "user": users})

    def residual(**options):
        class Residual(op.Estimator):
            def formula(self, s):
                return s.mean(abs(s.reward - s.predictions(KNeighborsRegressor(1))[0]))

        log = log_of(data.lazy() if lazy else data, context="user", **options)
        return op.evaluate(log, op.Uniform(1), [Residual()], rng=0)["Residual"].value

    assert residual() < 0.2
    assert residual(cluster="user") > 0.9


def test_one_reward_class_gives_a_constant():
    log = log_of(DATA.with_columns(r=0), context="x")
    assert op.evaluate(log, POLICY, [op.DM(LogisticRegression())])["DM"].value == 0


def test_missing_context_names_its_row():
    data = DATA.with_columns(x=pl.when(pl.int_range(ROWS) != 17).then("x"))
    assert op.evaluate(
        log_of(data, context="x"), POLICY, [op.DR(HistGradientBoostingRegressor(max_iter=5))]
    ).reliable
    with pytest.raises(op.InputError, match=r"'x'.* in row 17"):
        op.evaluate(log_of(data, context="x"), POLICY, [op.DR(Ridge())])


def test_fitted_q_evaluation_is_exact_on_a_deterministic_chain(rng):
    # Action 1 moves right. Each step earns the state's number.
    actions = rng.integers(2, size=(600, 4))
    states = np.pad(actions.cumsum(1)[:, :-1], ((0, 0), (1, 0)))
    log = op.Log(reward=states, propensity=0.5, action=actions, context=states, discount=0.5)
    model = DecisionTreeRegressor()
    found = op.evaluate(
        log, np.broadcast_to([0.2, 0.8], (600, 4, 2)), [op.DM(model), op.DR(model), op.SNDR(model)], rng=0
    )
    assert numbers(found)[:, 0] == approx([sum(0.8 * step * 0.5**step for step in range(4))] * 3)


def test_a_model_of_a_continuous_action(rng):
    x, action = rng.normal(size=(2, 500))
    log = op.Log(
        reward=x + 2 * action, density=np.exp(-(action**2) / 2) / np.sqrt(2 * np.pi), action=action, context=x
    )
    assert op.evaluate(log, policies.Kernel(x, 0.5), [op.DR(LinearRegression())])["DR"].value == approx(
        3 * x.mean()
    )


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
