"""Each policy object equals its dense form."""

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from logs import ACTIONS, POLICY, PREDICTIONS, frame, log_of, numbers, softmax
from numpy.testing import assert_allclose
from offpolicy import policies
from pytest import approx
from sklearn.linear_model import LogisticRegression, Ridge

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
