"""What a log takes, and what it refuses."""

import math

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from logs import POLICY, PREDICTIONS, frame, log_of, numbers, weighted
from pytest import approx
from sklearn.linear_model import Ridge

DATA = frame()

PANDAS = DATA.to_pandas()

GIVEN = op.Predictions("q", "v")


def values(result):
    return {name: own.value for name, own in result.items()}


def test_log_propensities():
    assert op.evaluate(op.Log(reward=[1.0], log_propensity=[math.log(0.5)]), 0.25)["IPW"].value == approx(0.5)


GOOD = {
    "r": [0.0, 1.0, 0.5, 1.0],
    "p": [0.5] * 4,
    "t": [0.5] * 4,
    "a": ["x", "y", "x", "y"],
    "e": [1, 1, 2, 2],
    "s": [0, 1, 0, 1],
}


@pytest.mark.parametrize(
    ("column", "value", "shown", "log_options", "options"),
    [
        ("r", math.nan, "NaN", {}, {}),
        ("r", None, "missing", {}, {}),
        ("r", math.inf, "inf", {}, {}),
        ("p", 0.0, "0.0", {}, {}),
        ("p", 50.0, "50.0", {}, {}),
        ("p", -0.127, "-0.127", {}, {}),
        ("p", 0.01, "0.01", {"min_propensity": 0.1}, {}),
        ("t", 1.5, "1.5", {}, {}),
        ("r", 7.0, "7.0", {"reward_range": (0, 1)}, {}),
        (
            "a",
            "z",
            "'z'",
            {"action": "a"},
            {"policy": op.PolicyTable({"a": ["x", "y"], "probability": [0.5, 0.5]})},
        ),
        ("a", None, "missing", {"action": "a"}, {"policy": op.Uniform(2)}),
        ("s", 0, "0", {"episode": "e", "step": "s"}, {}),
        ("e", None, "missing", {"cluster": "e"}, {}),
    ],
)
def test_a_refusal_names_the_column_row_value_and_count(column, value, shown, log_options, options):
    frame = pl.DataFrame(GOOD | {column: [value if row % 2 else own for row, own in enumerate(GOOD[column])]})
    with pytest.raises(op.InputError) as error:
        op.evaluate(op.Log(frame, reward="r", propensity="p", **log_options), **{"policy": "t"} | options)
    assert f"column {column!r}" in str(error.value)
    assert f"is {shown} in row 1 (2 bad rows in all)" in str(error.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: op.evaluate(
                op.Log(reward=[1, 0], propensity=0.5, action=[0, 1]), [[0.5, 0.5], [0.5, 0.2]]
            ),
            "sum to 1, but is 0.7 in row 1",
        ),
        (
            lambda: op.evaluate(
                op.Log(reward=[1, 0], propensity=0.5, action=[0, 1]), [[0.5, 0.5], [-0.5, 1.5]]
            ),
            "is -0.5 in row 1",
        ),
        (
            lambda: op.evaluate(op.Log(reward=[1, 0], propensity=0.5, action=[1, 2]), [[0.5, 0.5]] * 2),
            "actions=.* is 2 in row 1",
        ),
        (
            lambda: op.evaluate(op.Log(reward=[1, 0, 1], propensity=0.5, action=[4, 5, 6]), op.Uniform(2)),
            "at most 2 values",
        ),
        (lambda: op.Log(reward=[1, 0], propensity=[0.5]), r"propensity has shape \(1,\)"),
        (lambda: op.evaluate(op.Log(reward=[1, 0], propensity=0.5), [0.5] * 3), r"policy has shape \(3,\)"),
        (lambda: op.Log(reward=[], propensity=[]), "empty"),
        (
            lambda: op.evaluate(*weighted([1, 8, 9], [0, 1, 0]), max_weight=5),
            r"max_weight=5, but is 8.0 in row 1 \(2 bad",
        ),
        (lambda: op.Log({"click": [1]}, reward="clik"), "Did you mean 'click'"),
        (lambda: op.Log(reward=np.ma.array([1, 0], mask=[0, 1]), propensity=0.5), "row 1"),
        (lambda: op.Log(reward=[[0, 1], [1, math.nan]], propensity=0.5), r"episode 1, step 1"),
        (lambda: op.Log(reward=[1, 0, 1], propensity=0.5, episode=[1, 1, 1], horizon=2), "horizon=2"),
        (
            lambda: op.Log(reward=[1, 0], propensity=0.5, episode=[1, 1], cluster=[1, 2]),
            "one value through an episode",
        ),
        (
            lambda: op.Log(reward=[1, 0], propensity=0.5, episode=[1, 1], sample_weight=[1, 2]),
            "one value through the episode",
        ),
        (
            lambda: op.evaluate(op.Log(reward=[1, 0], propensity=0.5, episode=[1, 1]), 0.5, by=[1, 2]),
            "one value through an episode",
        ),
    ],
)
def test_other_refusals(call, message):
    with pytest.raises(op.InputError, match=message):
        call()


def test_a_long_log_is_checked_by_the_pass_that_reads_it():
    rewards = np.zeros(300_000)
    rewards[[250_000, 299_999]] = np.nan
    with pytest.raises(op.InputError, match=r"row 250000 \(2 bad rows"):
        op.evaluate(op.Log(reward=rewards, propensity=0.5), 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: op.evaluate(log_of(DATA), {"a": "t", "b": 0.25}, op.DR(GIVEN)), "its own expected"),
        (lambda: op.compare(log_of(DATA), ["t"], op.DR(GIVEN), baseline=0.25), "its own expected"),
        (lambda: op.evaluate(log_of(DATA, reward=["r", "click"]), POLICY, op.DM(PREDICTIONS)), "one reward"),
        (lambda: log_of(DATA, context=["x", "a"]), "'a' cannot be context"),
        (lambda: log_of(PANDAS, context=PANDAS[["x", "r"]]), "'r' cannot be context"),
        (lambda: op.evaluate(log_of(PANDAS), PANDAS.sort_values("x")["t"]), "index in another order"),
        (lambda: op.Log(reward=PANDAS["r"], propensity=PANDAS["p"][::-1]), "index in another order"),
        (lambda: log_of(DATA, episode="episode", time="step"), "pass it as step"),
        (
            lambda: op.evaluate(log_of(DATA, episode="episode"), "t", by=["country", "a"]),
            "'a' must keep one value",
        ),
        (lambda: op.evaluate(log_of(DATA), "t", op.SNIPW(10)), "no threshold"),
        (lambda: op.evaluate(log_of(DATA), "t", interval="bootstrap", resamples=10), "at least 40"),
        (
            lambda: op.evaluate(log_of(DATA, propensity=op.Uniform(4), min_propensity=0.5), "t"),
            "at least 0.5",
        ),
        (lambda: op.evaluate(log_of(DATA, bad_rows="skip"), op.Uniform(3)), "at most 3 values"),
        (lambda: log_of(DATA, reward={"r": np.ones(3000), "raw": "r"}), "both a reward array and a column"),
        (lambda: op.evaluate(log_of(DATA), pl.col("t")), "must be an array"),
        (lambda: op.evaluate(log_of(DATA), op.Deterministic("tea")), "always="),
        (lambda: op.evaluate(log_of(DATA), pd.DataFrame({"a": [0], "probability": [1]})), "PolicyTable"),
    ],
)
def test_it_is_refused(call, message):
    with pytest.raises(op.InputError, match=message):
        call()


def test_frames_and_series_stand_for_their_columns():
    def result(context, by):
        return numbers(
            op.evaluate(log_of(PANDAS, context=context), POLICY, op.DR(Ridge()), by=by, rng=0)
        ).tolist()

    expected = result(["x", "country"], ["country", "source"])
    assert result(PANDAS[["x", "country"]], [PANDAS["country"], PANDAS["source"]]) == expected
    assert result(pd.Index(["x", "country"]), PANDAS[["country", "source"]]) == expected


def test_a_list_of_text_may_hold_the_ids_themselves():
    log = op.Log(reward=[1, 2, 4], propensity=1, episode=["a", "a", "b"], cluster=["u", "u", "v"])
    assert op.evaluate(log, 1)["IPW"].value == 3.5


def test_columns_whose_labels_are_numbers():
    columns = PANDAS[["r", "p", "a", "x", "s", "t"]]
    numbered = op.Log(columns.set_axis(range(6), axis=1), reward=0, propensity="1", action=2, context=[3, 4])
    assert [field.column for field in numbered.context] == ["3", "4"]
    assert values(op.evaluate(numbered, "5")) == values(op.evaluate(log_of(columns), "t"))
    with pytest.raises(op.InputError, match="could be a number or a column"):
        op.Log(columns.set_axis(range(6), axis=1), reward=0, propensity=1)


def test_a_ratio_never_guesses_between_a_column_and_a_metric():
    data = {"revenue": np.full(50, 10.0), "net": np.ones(50), "click": np.full(50, 2.0)}
    per_click = op.Ratio("revenue", "click")
    with pytest.raises(op.InputError, match="'revenue' could be that column or the metric that reads 'net'"):
        op.Log(data, reward={"revenue": "net", "per click": per_click}, propensity=0.5)
    log = op.Log(data, reward={"revenue": per_click}, propensity=0.5)
    assert op.evaluate(log, 0.5, op.IPW(), interval=None)["IPW"].value == 5
