"""Segments by period, by expression, by step, and with gaps."""

from datetime import date, datetime

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of, numbers
from numpy.testing import assert_allclose

DATA = frame().with_columns(
    time=datetime(2027, 1, 1) + pl.duration(minutes=7 * pl.col("episode")),
    region=pl.when(pl.col("country") != "FR").then("country"),
    tier=pl.when(pl.col("episode") % 5 > 0).then(pl.col("episode") % 2),
)


@pytest.fixture(params=["frame", "parquet", "csv"])
def source(request, either_way, tmp_path):
    if request.param == "frame":
        return DATA
    path = tmp_path / f"log.{request.param}"
    getattr(DATA.sort("region"), f"write_{request.param}")(path)
    return path


def assert_like_filters(result, filters):
    assert list(result["SNIPW"]) == list(filters)
    for label, keeps in filters.items():
        alone = op.evaluate(log_of(DATA.filter(keeps)), "t")
        assert_allclose(numbers(result.select(segment=label)), numbers(alone), rtol=1e-9)


def test_periods(source):
    result = op.evaluate(log_of(source), "t", by=op.Period("time", "2d"))
    starts = DATA["time"].dt.truncate("2d").dt.date().unique().sort()
    assert starts[1] - starts[0] == date(2027, 1, 3) - date(2027, 1, 1)
    assert_like_filters(result, {day: pl.col("time").dt.truncate("2d").dt.date() == day for day in starts})
    assert result.is_trend and len(result.plot().collections) == 2


def test_periods_of_numbers(source):
    result = op.evaluate(log_of(source), "t", by=op.Period("episode", 600))
    assert_like_filters(result, {0: pl.col("episode") < 600, 600: pl.col("episode") >= 600})


def test_expressions(source):
    is_late = (pl.col("x") > 0.5) & (pl.col("time").dt.hour() > 11) & pl.col("click")
    assert_like_filters(op.evaluate(log_of(source), "t", by=is_late), {False: ~is_late, True: is_late})


def test_missing_labels_are_a_segment(source):
    region, tier = pl.col("region"), pl.col("tier")
    result = op.evaluate(log_of(source), "t", by="region")
    assert_like_filters(result, {"DE": region == "DE", "US": region == "US", None: region.is_null()})
    assert "(missing)" in repr(result) and result.to_polars()["segment"].null_count() == 2
    pairs = [(first, second) for first in ("DE", "US", None) for second in (0, 1, None)]
    filters = {pair: region.eq_missing(pair[0]) & tier.eq_missing(pair[1]) for pair in pairs}
    assert_like_filters(op.evaluate(log_of(source), "t", by=["region", "tier"]), filters)


def test_an_expression_over_all_rows_needs_them_at_once(small_batches, tmp_path):
    is_high = pl.col("x") > pl.col("x").median()
    assert_like_filters(op.evaluate(log_of(DATA), "t", by=is_high), {False: ~is_high, True: is_high})
    DATA.write_parquet(tmp_path / "log.parquet")
    with pytest.raises(op.InputError, match="needs other rows than its own"):
        op.evaluate(log_of(tmp_path / "log.parquet"), "t", by=is_high)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (lambda: op.Period("time", "daily"), "a length such as"),
        (lambda: op.Period("x", "1d"), "not dates"),
        (lambda: op.Period("country", "1d"), "must be a date"),
        (lambda: pl.col("nothing") > 0, "no column 'nothing'"),
        (lambda: pl.col("x").mean(), "one label for each row"),
        (lambda: pl.col("country") + 1, "fails"),
    ],
)
def test_mistakes(by, message):
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(DATA), "t", by=by())


def test_by_step(source):
    log = log_of(source, episode="episode", step="step", discount=0.9)
    estimator = op.IPW(per_decision=True)
    result = op.evaluate(log, "t", estimator, by=["step", "country"])["IPW", "DE"]
    rows = DATA.filter(country="DE").sort("step")
    rows = rows.with_columns(
        earned=(pl.col("t") / pl.col("p")).cum_prod().over("episode") * pl.col("r") * 0.9 ** pl.col("step")
    )
    by_hand = (
        rows.group_by("step").agg(pl.col("earned").sum()).sort("step")["earned"] / rows["episode"].n_unique()
    )
    assert list(result) == [0, 1, 2, 3, 4]
    assert_allclose([each.value for each in result.values()], by_hand)


def test_by_slot_of_an_array(rng):
    is_one = rng.random((5000, 3)) < 0.5
    log = op.Log(reward=rng.random(is_one.shape) < 0.2 + is_one * [0.4, 0, -0.15], propensity=0.5)
    lifts = op.compare(log, {"new": np.where(is_one, 0.8, 0.2)}, op.SNIPW(per_decision=True), by="step")[
        "new"
    ]
    assert [lift.verdict for lift in lifts.values()] == ["better", "cannot tell", "worse"]


def test_risk_statistics_by_segment(source):
    lifts = op.compare(log_of(source), ["t"], statistic=op.CVaR(0.5), by="region", interval=None)
    assert lifts.to_polars()["segment"].to_list() == ["DE", "US", None]
    for label, lift in lifts["t"].items():
        part = log_of(DATA.filter(pl.col("region").eq_missing(label)))
        alone = op.compare(part, ["t"], statistic=op.CVaR(0.5), interval=None)["t"]
        assert lift.value == pytest.approx(alone.value)


def test_whole_numbers_in_a_text_file_keep_their_digits(tmp_path):
    DATA.with_columns(id=pl.col("episode") + 2**60).write_csv(tmp_path / "log.csv")
    result = op.evaluate(log_of(tmp_path / "log.csv"), "t", by=pl.col("id") % 2)
    assert_like_filters(result, {0: pl.col("source") == 0, 1: pl.col("source") == 1})


def test_fractional_periods_and_arrays_in_a_list():
    tenths = np.arange(3000) % 8 / 10
    assert list(op.evaluate(log_of(DATA), "t", by=op.Period(tenths, 0.1))["IPW"]) == tenths[:8].tolist()
    assert len(op.evaluate(log_of(DATA), "t", by=["country", tenths > 0.3])["IPW"]) == 6


def test_missing_labels_are_no_bad_rows():
    result = op.evaluate(log_of(DATA, bad_rows="skip"), "t", by="region")
    assert_allclose(numbers(result), numbers(op.evaluate(log_of(DATA), "t", by="region")))


def test_summaries_keep_gaps_and_periods(tmp_path):
    by = ["region", op.Period("time", "2d")]
    sum(op.summarize(log_of(part), "t", by=by) for part in DATA.partition_by("source")).save(tmp_path / "all")
    total, whole = op.load(tmp_path / "all"), op.evaluate(log_of(DATA), "t", by=by)
    assert list(total.evaluate()["IPW"]) == list(whole["IPW"])
    assert_allclose(numbers(total.evaluate()), numbers(whole), rtol=1e-9)
    with pytest.raises(op.InputError, match="different set-ups"):
        total + op.summarize(log_of(DATA), "t", by=["region", op.Period("time", "1d")])


@pytest.mark.parametrize(
    "estimator", [op.FQE(op.Tabular()), op.DM(op.Tabular()), op.estimators.PositionBased([1] * 5)]
)
def test_estimators_that_pool_the_steps_do_not_go_by_step(estimator):
    log = log_of(DATA, episode="episode", step="step", context="source")
    with pytest.raises(op.InputError, match="pools the steps"):
        op.evaluate(log, op.Uniform(4), estimator, by="step")
