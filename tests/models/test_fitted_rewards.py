"""Cross-fitted reward models."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers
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
from sklearn.tree import DecisionTreeRegressor

DATA = frame().with_columns(
    ids=pl.lit([3, 2, 1, 0]), reversed=pl.concat_list(POLICY[::-1]), listed=pl.concat_list(POLICY)
)
DENSE, ROWS = DATA[POLICY].to_numpy(), len(DATA)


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
