"""Inputs that look right, and would give a wrong number if they were taken as they come."""

import datetime

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from logs import POLICY, PREDICTIONS, frame, log_of, numbers
from sklearn.linear_model import LogisticRegression, Ridge

DATA = frame()
PANDAS = DATA.to_pandas()
GIVEN = op.Predictions("q", "v")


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


def test_predictions_by_policy_and_reward():
    models = {
        "r": op.Predictions("q", {"a": "v", "b": "q0"}),
        "click": op.Predictions("q", {"a": "q1", "b": "q2"}),
    }
    found = op.evaluate(log_of(DATA, reward=["r", "click"]), {"a": "t", "b": 0.25}, op.DM(models))
    assert numbers(found)[:, 0] == pytest.approx(DATA.select("v", "q1", "q0", "q2").mean().row(0))


def test_a_policys_columns_go_by_their_labels():
    policy = PANDAS[POLICY].set_axis(range(4), axis=1)[[2, 0, 3, 1]]
    assert numbers(op.evaluate(log_of(PANDAS), policy)) == pytest.approx(
        numbers(op.evaluate(log_of(DATA), "t"))
    )


def test_a_classifiers_features_go_by_name_and_it_may_lack_classes():
    classifier = LogisticRegression().fit(PANDAS[["x", "s"]], np.where(PANDAS["x"] > 0, 3, 0))
    dense = np.zeros((3000, 4))
    dense[:, [0, 3]] = classifier.predict_proba(PANDAS[["x", "s"]])
    log = log_of(PANDAS, context=["s", "country", "x"], actions=range(4))
    assert numbers(op.evaluate(log, op.policies.ClassifierPolicy(classifier))) == pytest.approx(
        numbers(op.evaluate(log, dense))
    )


def test_frames_and_series_stand_for_their_columns():
    def result(context, by):
        return numbers(
            op.evaluate(log_of(PANDAS, context=context), POLICY, op.DR(Ridge()), by=by, rng=0)
        ).tolist()

    expected = result(["x", "country"], ["country", "source"])
    assert result(PANDAS[["x", "country"]], [PANDAS["country"], PANDAS["source"]]) == expected
    assert result(pd.Index(["x", "country"]), PANDAS[["country", "source"]]) == expected


def test_one_text_action_in_every_row():
    log = log_of(DATA.with_columns(a="item " + pl.col("a").cast(str)))
    expected = numbers(op.evaluate(log_of(DATA), op.Deterministic(2))).tolist()
    assert numbers(op.evaluate(log, op.Deterministic(always="item 2"))).tolist() == expected


def test_segments_keep_their_labels():
    days = pd.Series(pd.Timestamp("2027-01-01") + pd.to_timedelta(PANDAS["source"], "D"))

    def by(*columns):
        return op.evaluate(log_of(PANDAS), "t", op.IPW(), by=list(columns))

    assert list(by(pd.cut(PANDAS["x"], [-9, 0, 9]))["IPW"]) == ["(-9, 0]", "(0, 9]"]
    assert list(by(days.dt.to_period("D"))["IPW"]) == ["2027-01-01", "2027-01-02"]
    assert by(days.dt.date)["IPW", "2027-01-02"].key["segment"] == datetime.date(2027, 1, 2)
    assert by(days.dt.date, "country").to_polars().row(0)[1:3] == (datetime.date(2027, 1, 1), "DE")


def test_days_of_csv_spell_one_segment_differently(tmp_path):
    for name, spelling in (("a.csv", "1,True"), ("b.csv", "1.0,True")):
        (tmp_path / name).write_text(f"r,p,a,k,flag\n1,1,0,{spelling}\n")
    found = op.evaluate(log_of([tmp_path / "a.csv", tmp_path / "*.csv"]), 1, op.IPW(), by=["k", "flag"])
    assert list(found["IPW"]) == [(1, True)] and found["IPW", (1, True)].diagnostics.rows == 2


@pytest.mark.parametrize("step", ["179000000000000000", "2027-01-01 00:00:00.00000000"])
def test_steps_a_nanosecond_apart(step, tmp_path):
    (tmp_path / "log.csv").write_text(f"r,p,a,id,at\n1,1,0,7,{step}2\n0,1,0,7,{step}1\n")
    assert (
        op.evaluate(log_of(tmp_path / "log.csv", episode="id", step="at", discount=0.5), 1)["IPW"].value
        == 0.5
    )


def test_a_replaced_policy_column_or_file_is_not_stale(tmp_path):
    data = PANDAS.copy()
    DATA.write_csv(tmp_path / "log.csv")
    log, from_file = log_of(data), log_of(tmp_path / "log.csv")
    before = op.evaluate(log, "t")["IPW"].value
    assert op.evaluate(from_file, "t")["IPW"].value == pytest.approx(before)
    data["t"] = data["t"] / 2
    assert op.evaluate(log, "t")["IPW"].value == pytest.approx(before / 2)
    DATA[:10].write_csv(tmp_path / "log.csv")
    with pytest.raises(op.InputError, match="have changed"):
        op.evaluate(from_file, "t")


@pytest.mark.parametrize("change", ["policy", "rewards", "predictions", "discount"])
def test_a_checkpoint_knows_its_data(change, tmp_path):
    def run(policy=1, rewards=1, predictions=1, discount=1):
        data = DATA.with_columns(r=pl.col("r") if rewards == 1 else pl.col("r").reverse())
        task = op.Task(log_of(data, episode="episode", discount=discount), policy * DATA["t"].to_numpy(), 0.5)
        model = op.Predictions("q", predictions * DATA["v"].to_numpy())
        return op.ieoe(task, op.DR(model), seeds=2, checkpoint=tmp_path / "study").estimates.tolist()

    assert run() == run()
    with pytest.raises(op.InputError, match="another study"):
        run(**{change: 0.5})


def test_summaries_of_different_fitted_policies_do_not_merge():
    def summary(part, policy):
        return op.summarize(log_of(PANDAS[part::2], context=["x"]), policy)

    def constant(share):
        return op.policies.FunctionPolicy(lambda rows: np.full(len(rows), share))

    def fitted(shift):
        return op.policies.ClassifierPolicy(
            LogisticRegression().fit(PANDAS[["x"]], (PANDAS["a"] + shift) % 4)
        )

    for make, same, other in ((constant, 0.25, 0.3), (fitted, 0, 1)):
        assert (summary(0, make(same)) + summary(1, make(same))).rows == 3000
        with pytest.raises(op.InputError, match="Their policy"):
            summary(0, make(same)) + summary(1, make(other))


def test_what_voids_a_guarantee():
    holed = DATA.with_columns(r=pl.when(pl.col("x") < 1).then("r"))
    skipping = log_of(holed, reward_range=(0, 1), bad_rows="skip")
    for found in (
        op.evaluate(skipping, "t", interval="guaranteed"),
        op.distribution(skipping, "t").bounds(op.Mean()),
    ):
        assert found.estimates[0].method == "approximate" and not found.reliable
    for statistic in (op.Mean(), op.CVaR(0.5)):
        lift = op.compare(log_of(DATA, reward="click"), ["t"], baseline=0.5, statistic=statistic)["t"]
        assert (lift.method, lift.verdict) == ("approximate", "cannot tell")
    assert "Every reward is 0 or 1" in repr(op.evaluate(op.Log(reward=np.zeros(500), propensity=0.5), 0.5))


@pytest.mark.parametrize("stray", range(4))
def test_a_streamed_episode_may_not_span_clusters(stray, small_batches):
    row = DATA.with_row_index().filter(step=1)["index"][0]
    data = DATA.with_columns(
        user=pl.when(pl.int_range(3000) == row).then(pl.lit(f"x{stray}")).otherwise("user")
    )
    with pytest.raises(op.InputError, match="one value through an episode"):
        op.evaluate(log_of(data.lazy(), episode="episode", cluster="user"), "t")


def test_weights_beyond_the_range_of_floats():
    found = op.evaluate(
        op.Log(reward=np.zeros((50, 1100)), propensity=0.5, reward_range=(0, 1)), 1.0, interval="guaranteed"
    )
    assert 0 <= found["SNIPW"].low <= found["SNIPW"].high <= 1100
    with pytest.raises(op.InputError, match="too small for a histogram"):
        op.summarize(
            op.Log(reward=np.ones((50, 500)), propensity=0.5, reward_range=(0, 1)), 0.1
        ).distribution()
