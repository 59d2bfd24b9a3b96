"""Summaries merge if they are of one set-up and of different rows."""

import threading
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers
from offpolicy.cli import main
from offpolicy.policies import FunctionPolicy
from sklearn.linear_model import LogisticRegression, Ridge

DATA = frame(400).with_columns(
    day=pl.date(2027, 1, 1 + pl.col("a")), long=pl.col("a") + 2**60, other=pl.col("source")
)
DAYS = [DATA[:200], DATA[200:]]


class Share:
    def __init__(self, share):
        self.share = share

    def __call__(self, rows):
        return np.full(len(rows), self.share)


class Scaled(op.Estimator):
    def __init__(self, factor):
        self.factor = factor

    def formula(self, s):
        return s.mean(s.weight * s.returns) * self.factor


def constant(rows, share):
    return np.full(len(rows), share)


def table(key):
    return op.PolicyTable({key: [0, 1], "a": [0, 1], "probability": [1, 1]}, unlisted="zero")


OPERATORS = [lambda rows: rows["t"] * 0.5, lambda rows: rows["t"] ** 0.5]
#: Each makes a day's summary with one of two set-ups.
SET_UPS = {
    "attribute": lambda day, n: op.summarize(log_of(day), "t", Scaled(1 + n)),
    "callable": lambda day, n: op.summarize(log_of(day), FunctionPolicy(Share(0.2 + n / 10))),
    "partial": lambda day, n: op.summarize(
        log_of(day), FunctionPolicy(partial(constant, share=0.2 + n / 10))
    ),
    "method": lambda day, n: op.summarize(log_of(day), FunctionPolicy(Share(0.2 + n / 10).__call__)),
    "operator": lambda day, n: op.summarize(log_of(day), FunctionPolicy(OPERATORS[n])),
    "its columns": lambda day, n: op.summarize(log_of(day), FunctionPolicy(Share(0.2), ["x", "t"][n:])),
    "actions": lambda day, n: op.summarize(log_of(day, actions=[n, 1 - n, 2, 3]), POLICY),
    "date": lambda day, n: op.summarize(
        log_of(day, action="day"), op.Deterministic(always=date(2027, 1, 1 + n))
    ),
    "long id": lambda day, n: op.summarize(log_of(day, action="long"), op.Deterministic(always=2**60 + n)),
    "table's key": lambda day, n: op.summarize(log_of(day), table(["source", "other"][n])),
    "context": lambda day, n: op.summarize(log_of(day, context=["x", "s"][n:]), POLICY, op.DR(Ridge())),
    "propensity model": lambda day, n: op.summarize(
        log_of(day, context="x", propensity=op.EstimatedPropensity(LogisticRegression(C=1 + n))), "t"
    ),
    "shape": lambda day, n: op.summarize(
        op.Log(reward=day["r"].to_numpy().reshape(-1, 2 + 2 * n), propensity=0.5), 0.5
    ),
}


@pytest.mark.parametrize("change", SET_UPS)
def test_only_one_set_up_merges(change, tmp_path):
    summarize = SET_UPS[change]
    summarize(DAYS[0], 0).save(tmp_path / "first")
    first = op.load(tmp_path / "first")
    assert (first + summarize(DAYS[1], 0)).rows == 400
    with pytest.raises(op.InputError, match="different set-ups"):
        first + summarize(DAYS[1], 1)


def test_each_day_brings_its_own_arrays():
    def summarize(day):
        model = op.Predictions(day["q"], day["v"].to_list())
        return op.summarize(log_of(day), day["t"].to_numpy(), op.DR(model))

    total = summarize(DATA[:30]) + summarize(DATA[30:])
    assert numbers(total.evaluate()) == pytest.approx(numbers(summarize(DATA).evaluate()))


def test_a_name_stands_for_the_users_code_but_not_for_our_options():
    def summarize(day, name, clip=2):
        function = Share(0.25)
        function.lock = threading.Lock()
        return op.summarize(log_of(day), FunctionPolicy(function), op.IPW(clip=clip), name=name)

    with pytest.raises(op.InputError, match="Pass name="):
        summarize(DAYS[0], None)
    first = summarize(DAYS[0], "v1")
    assert (first + summarize(DAYS[1], "v1")).rows == 400
    with pytest.raises(op.InputError, match="Their name: v1 and v2"):
        first + summarize(DAYS[1], "v2")
    with pytest.raises(op.InputError, match="Their estimators"):
        first + summarize(DAYS[1], "v1", clip=3)


def test_a_sum_with_a_version_1_summary_keeps_the_new_identity():
    def summarize(rewards, **options):
        data = {"r": rewards, "p": [0.5, 0.5], "t": [1, 0.5], "a": [0, 1]}
        log = op.Log(data, reward="r", propensity="p", action="a", reward_range=(0, 1), **options)
        return op.summarize(log, "t", resamples=50, edges=old)

    old = op.load(Path(__file__).parents[1] / "saved" / "version-1.summary")
    total = old + summarize([0, 1], actions=[0, 1])
    with pytest.raises(op.InputError, match="Their actions"):
        total + summarize([1, 1], actions=[1, 0])
    with pytest.raises(op.InputError, match="count twice"):
        total + old


def quiet_day(number):
    return pl.DataFrame({"day": [f"2027-01-0{number}"] * 50, "r": 0.0})


def summary_of(data, **options):
    return op.summarize(op.Log(data, reward="r", propensity=0.5, reward_range=(0, 1)), 0.25, **options)


def written(data, path):
    path.parent.mkdir(exist_ok=True)
    data.write_csv(path) if path.suffix == ".csv" else data.write_parquet(path)
    return path


HOLDERS = {
    "polars": lambda data, path: data,
    "pandas": lambda data, path: data.to_pandas(),
    "arrow": lambda data, path: data.to_arrow(),
    "lists": lambda data, path: data.to_dict(as_series=False),
    "lazy": lambda data, path: data.lazy(),
    "join": lambda data, path: data.lazy().join(pl.LazyFrame({"r": [0.0]}), on="r"),
    "csv": lambda data, path: written(data, path / "log.csv"),
    "parquet": lambda data, path: written(data, path / "log.parquet"),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_days_with_no_clicks_merge_but_no_day_with_its_copy(holder, tmp_path):
    first, second, copy = (
        summary_of(HOLDERS[holder](quiet_day(number), tmp_path / folder))
        for number, folder in ((1, "first"), (2, "second"), (1, "copy"))
    )
    assert (first + second).rows == 100
    with pytest.raises(op.InputError, match="count twice"):
        first + second + copy


def test_arrays_with_equal_sums_merge():
    days = [
        op.summarize(op.Log(reward=clicks, propensity=0.5), 0.5) for clicks in ([0, 0, 1, 1], [1, 1, 0, 0])
    ]
    assert sum(days).evaluate()["IPW"].value == 0.5


def test_the_same_rows_in_another_form_are_still_refused(tmp_path):
    day = quiet_day(1)
    forms = [hold(day, tmp_path) for hold in HOLDERS.values()] + [day.with_columns(more=1)]
    summaries = list(map(summary_of, forms))
    for place, first in enumerate(summaries):
        for second in summaries[:place]:
            with pytest.raises(op.InputError, match="count twice"):
                first + second


def test_parts_that_look_alike_go_by_their_names(tmp_path, monkeypatch):
    with pytest.raises(op.InputError, match="count twice"):
        summary_of(quiet_day(1), part="Monday") + summary_of(quiet_day(2), part="Monday")
    monkeypatch.chdir(tmp_path)
    quiet_day(1).write_csv("log.csv")
    for day in ("Monday", "Tuesday"):
        command = f"summarize log.csv --reward r --propensity 0.5 --policy 0.5 --part {day} --out {day}"
        assert main(command.split()) == 0
    assert (op.load("Monday") + op.load("Tuesday")).rows == 100


@pytest.mark.parametrize("by", ["size", ["country", "size"]])
@pytest.mark.parametrize("sizes", [["1", "2", "3+"], ["10", "9", "8.5"], ["true", "false", "unknown"]])
def test_a_day_may_lack_the_segment_that_makes_its_column_text(sizes, by, tmp_path):
    for number, day in enumerate(DAYS):
        labels = np.resize(sizes[: 3 - number], len(day))
        day.with_columns(size=labels).write_csv(tmp_path / f"{number}.csv")
    first, second = (op.summarize(log_of(tmp_path / f"{number}.csv"), "t", by=by) for number in range(2))
    whole = op.evaluate(log_of(tmp_path), "t", by=by, interval="normal")
    for total in (first + second, second + first):
        result = total.evaluate(interval="normal")
        assert [each.key for each in result.estimates] == [each.key for each in whole.estimates]
        assert numbers(result) == pytest.approx(numbers(whole))


def test_rows_that_a_version_1_summary_holds_are_known_again():
    old = op.load(Path(__file__).parents[1] / "saved" / "version-1.summary")
    data = {"r": [1, 1, 0, 1], "p": [0.5, 0.5, 0.25, 0.5], "t": [1, 0, 0.5, 0.5]}
    log = op.Log(data, reward="r", propensity="p", reward_range=(0, 1))
    with pytest.raises(op.InputError, match="count twice"):
        old + op.summarize(log, "t", resamples=50, edges=old)
