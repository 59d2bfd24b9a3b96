"""Actions of several columns."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge

PAIRS = [("red", 1), ("red", 2), ("blue", 1), ("blue", 2)]
SHARES = [0.1, 0.2, 0.3, 0.4]


def in_columns(ids):
    return [pl.Series(part)[ids] for part in zip(*PAIRS, strict=True)]


DATA = frame(1000)
DATA = DATA.with_columns(
    **dict(zip(["colour", "size"], in_columns(DATA["a"]), strict=True)),
    **dict(zip(["best colour", "best size"], in_columns(DATA["source"] + 1), strict=True)),
    best=pl.col("source") + 1,
)
TABLE = pl.DataFrame(
    {"size": [1.0, 2.0, 1.0, 2.0], "colour": ["red", "red", "blue", "blue"], "probability": SHARES}
)


@pytest.mark.parametrize(
    ("policy", "by_number"),
    [
        (POLICY, POLICY),
        (op.Uniform(4), op.Uniform(4)),
        (op.Deterministic(always=("blue", 1)), op.Deterministic(2)),
        (op.EpsilonGreedy(["best colour", "best size"], 0.2, 4), op.EpsilonGreedy("best", 0.2, 4)),
        (op.PolicyTable(TABLE), op.PolicyTable({"a": range(4), "probability": SHARES})),
    ],
)
@pytest.mark.parametrize("from_file", [False, True])
def test_a_pair_is_one_action(policy, by_number, from_file, tmp_path, small_batches):
    DATA.write_csv(tmp_path / "log.csv")

    def result(policy, **options):
        log = log_of(tmp_path / "log.csv" if from_file else DATA, context="x", **options)
        return numbers(op.evaluate(log, policy, [op.IPW(), op.DR(Ridge())], interval="normal", rng=0))

    assert_allclose(result(policy, action=["colour", "size"], actions=PAIRS), result(by_number))


@pytest.mark.parametrize(
    "action",
    [
        np.array([[1, 11], [11, 1]]),
        pl.Series([[1, 11], [11, 1]]),
        pl.Series([{"x": 1, "y": "11"}, {"x": 11, "y": "1"}]),
        pl.DataFrame({"x": [1, 11], "y": [11, 1]}),
    ],
)
def test_any_container_holds_the_components(action):
    log = op.Log(reward=[1, 4], propensity=0.5, action=action)
    offered = pl.Series([[[1, 11], [5, 5]], [[11, 1]]])
    policies = {"one": op.Deterministic(always=(11, 1)), "offered": op.policies.Candidates(offered)}
    assert [estimate.value for estimate in op.evaluate(log, policies, op.IPW()).estimates] == [4, 4.5]


@pytest.mark.parametrize(
    ("options", "policy", "message"),
    [
        ({}, op.Deterministic("best"), "has 2 components, but the policy's has 1"),
        ({}, POLICY, "pass actions= to Log"),
        ({}, op.PolicyTable(TABLE[:2].with_columns(probability=0.5)), r"is \('blue', \d\) in row"),
        ({"context": "size"}, "t", "'size' cannot be context"),
    ],
)
def test_refusals(options, policy, message):
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(DATA, action=["colour", "size"], **options), policy)


def test_a_model_sees_each_component_of_a_continuous_action(rng):
    doses = rng.normal(size=(200, 2))
    log = op.Log(reward=doses @ [2, -3], density=np.ones(200), action=doses)
    result = op.evaluate(log, op.Deterministic(always=(1.5, 0.5)), op.DM(LinearRegression()), rng=0)
    assert result["DM"].value == pytest.approx(1.5)
