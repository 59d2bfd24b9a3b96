"""Plans that run inside DuckDB, PostgreSQL and Spark give what they give in memory."""

import itertools
from dataclasses import dataclass

import numpy as np
import offpolicy as op
import polars as pl
import postgres as local_postgres
import pytest
from logs import POLICY, PREDICTIONS, frame, log_of, numbers
from numpy.testing import assert_allclose
from offpolicy.sources.passes import CheckedSource
from sklearn.linear_model import Ridge

pytestmark = pytest.mark.filterwarnings("error:The rows are read out")

#: More rows than the first query sees.
DATA = frame(6000).with_columns(
    sale=pl.col("click") * pl.col("x").exp() * (pl.col("x") > 1),
    number=pl.col("episode") % 700,
    greedy=(pl.col("x") > 0).cast(pl.Int32),
    even=0.25,
)
TABLE = op.PolicyTable(
    {
        "country": np.repeat(["DE", "FR", "US"], 4),
        "a": [0, 1, 2, 3] * 3,
        "probability": [0.1, 0.2, 0.3, 0.4, 0.25, 0.25, 0.25, 0.25, 0.7, 0.3, 0, 0],
    }
)
NAMES = (f"log{number}" for number in itertools.count())


def ibis_or_skip():
    return pytest.importorskip("ibis", reason="The sql extra is not installed.")


@pytest.fixture(scope="module")
def duckdb():
    backend = ibis_or_skip().duckdb.connect()
    return lambda data: backend.create_table(next(NAMES), data.to_arrow())


@pytest.fixture(scope="module")
def postgres():
    ibis_or_skip()
    if local_postgres.programs() is None:
        pytest.skip("PostgreSQL is not installed.")
    with local_postgres.server() as backend:
        yield lambda data: backend.create_table(next(NAMES), data.to_arrow())


@pytest.fixture(params=["duckdb", "postgres", "spark"], scope="module")
def put(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["duckdb", "postgres"], scope="module")
def put_in_database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def table(put):
    return put(DATA)


@pytest.fixture
def no_rows_leave(monkeypatch):
    monkeypatch.setattr(CheckedSource, "_reduce_batches", lambda *_: pytest.fail("The rows were read out."))


def assert_same(there, here, rtol=1e-9):
    assert_allclose(numbers(there), numbers(here), rtol=rtol, atol=1e-13)
    for theirs, ours in zip(there.estimates, here.estimates, strict=True):
        assert (theirs.method, theirs.reliable) == (ours.method, ours.reliable)
        assert (theirs.diagnostics.units, theirs.diagnostics.rows) == (
            ours.diagnostics.units,
            ours.diagnostics.rows,
        )
        for name in ("effective_sample_size", "largest_share", "largest_weights"):
            assert_allclose(getattr(theirs.diagnostics, name), getattr(ours.diagnostics, name), rtol=rtol)


@dataclass(frozen=True)
class EveryOperation(op.Estimator):
    def formula(self, s):
        x = s.column("x")
        odd = abs(x).sqrt().cos() + (x * x * 1e-12).log1p() * 1e12 + (-x).maximum(0).exp() * (x <= 0.5)
        by_segment = s.per_segment(np.arange(s.reader.segment_count) + 0.1)
        return s.mean(s.weight * (odd.divide_or_zero(s.column("a")) + by_segment))


GIVEN = op.Predictions("q", "v")
CALLS = {
    "guaranteed": lambda data: op.evaluate(
        log_of(data, reward_range=(0, 1)), "t", interval="guaranteed", max_weight=20
    ),
    "few users": lambda data: op.compare(log_of(data, cluster="step"), ["t"], by="source"),
    "summary": lambda data: op.summarize(log_of(data, reward="click"), "t", by="country").evaluate(
        interval="guaranteed"
    ),
    "columns": lambda data: op.evaluate(log_of(data, reward=["sale", "click"]), "t"),
    "numbers": lambda data: op.evaluate(log_of(data, propensity=0.25), 0.25, op.IPW()),
    "given": lambda data: op.evaluate(log_of(data), "t", [op.DR(GIVEN), op.IPW(clip=1.5)]),
    "dense": lambda data: op.evaluate(log_of(data), POLICY, op.DR(PREDICTIONS)),
    "tables": lambda data: op.compare(
        log_of(data), {"table": TABLE, "rule": op.EpsilonGreedy("greedy", 0.5, 4)}
    ),
    "segments": lambda data: op.evaluate(
        log_of(data, reward="sale", sample_weight="s"), "t", by=["country", "source"]
    ),
    "clusters": lambda data: op.compare(log_of(data, cluster="user", sample_weight="s"), ["t"], by="source"),
    "tied clusters": lambda data: op.compare(
        log_of(data, reward="click", propensity=0.25, cluster="number"), {"table": TABLE}
    ),
    "decide": lambda data: (
        op.decide(log_of(data, reward=["sale", "click"]), ["t"], goal="sale", guardrails={"click": 0.1}).lifts
    ),
    "ratio": lambda data: op.compare(
        log_of(data, reward={"m": op.Ratio("sale", "click")}), ["t"], relative=True
    ),
    "operations": lambda data: op.evaluate(
        log_of(data), "t", EveryOperation(), interval="normal", by="source"
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_only_sums_come_back_and_agree_with_memory(table, call, no_rows_leave):
    if "pyspark" in type(table).__module__ and call in ("few users", "summary", "ratio", "decide", "given"):
        pytest.skip("Spark takes seconds for each query, and the other calls use the same operations.")
    assert_same(CALLS[call](table), CALLS[call](DATA))


@pytest.mark.parametrize("options", [{}, {"cluster": "number"}])
def test_large_offsets_lose_no_accuracy(put, options, no_rows_leave):
    """Each segment has its own offset, so no one centre serves."""
    data = DATA.select(
        "p", "t", "number", "source", r=(pl.col("r") * 1024).round() + 2.0**30 * pl.col("source")
    )

    def errors(rows):
        log = op.Log(rows, reward="r", propensity="p", **options)
        return [each.standard_error for each in op.evaluate(log, "t", op.SNIPW(), by="source").estimates]

    assert_allclose(errors(put(data)), errors(data.with_columns(pl.col("r") % 2**30)), rtol=1e-9)


def test_equal_rewards_have_no_variance(put, no_rows_leave):
    data = DATA.select("a", "p", "t", "source", r=0.1 * pl.col("source"))
    result = op.evaluate(log_of(put(data)), "t", op.SNIPW(), interval="normal", by="source")
    assert [(each.value, each.standard_error) for each in result.estimates] == [(0, 0), (0.1, 0)]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("r", None),
        ("r", float("nan")),
        ("r", float("inf")),
        ("p", 0.0),
        ("t", 1.5),
        ("user", None),
    ],
)
def test_bad_rows_get_the_same_error(put_in_database, column, value):
    is_bad = pl.int_range(DATA.height).is_in([5000, 5999])
    data = DATA.select("r", "p", "t", "a", "user", "country")
    data = data.with_columns(pl.when(is_bad).then(pl.lit(value)).otherwise(column).alias(column))

    def refusal(rows):
        with pytest.raises(op.InputError) as caught:
            op.evaluate(log_of(rows, cluster="user"), "t", by="country")
        return caught.value.what, caught.value.problem, caught.value.count

    assert refusal(put_in_database(data)) == refusal(data)


def test_a_bad_number_is_found_without_reading_the_rest(put_in_database, no_rows_leave):
    data = DATA.select("r", "t", "a", p=pl.when(pl.int_range(DATA.height) != 5000).then("p").otherwise(0.0))
    with pytest.raises(op.InputError, match=r"'p' must be above 0 .* is 0.0 .*\(1 bad row in all\)"):
        op.evaluate(log_of(put_in_database(data)), "t")


def test_what_a_table_lacks_or_a_cap_forbids_is_refused(table):
    with pytest.raises(op.InputError, match="must be an action of the policy table"):
        op.evaluate(log_of(table), op.PolicyTable({"a": [0, 1], "probability": [0.5, 0.5]}))
    with pytest.raises(op.InputError, match=r"max_weight=1\.1"):
        op.evaluate(log_of(table), "t", max_weight=1.1)


def test_names_and_labels_stay_text(put, no_rows_leave):
    """A missing label is a segment too."""
    name = 'it\'s "r"; -- `x`.y'
    labels = pl.col("country").replace({"US": None, "DE": "d'); --", "FR": '\\ "é"'})
    data = DATA.select("a", "p", "t", labels, pl.col("r").alias(name))
    there, here = (op.evaluate(log_of(rows, reward=name), "t", by="country") for rows in (put(data), data))
    assert_same(there, here)
    assert [each.key for each in there.estimates] == [each.key for each in here.estimates]


def test_two_spellings_of_a_user_are_one(put_in_database):
    data = DATA.select("a", "p", "t", "r", pl.col("user").replace({"u1": "Zoe\u0308", "u2": "Zo\u00eb"}))
    assert_same(*(op.evaluate(log_of(rows, cluster="user"), "t") for rows in (put_in_database(data), data)))


def test_actions_that_the_log_lacks_are_found(put_in_database):
    policy = op.PolicyTable({"a": range(5), "probability": [0.24] * 4 + [0.04]})
    there, here = (op.evaluate(log_of(rows), policy) for rows in (put_in_database(DATA), DATA))
    assert_same(there, here)
    assert "never shows" in " ".join(there.estimates[0].reasons)


STREAMED = {
    "expression": lambda data: op.evaluate(log_of(data), "t", by=pl.col("x") > 0),
    "episodes": lambda data: op.evaluate(log_of(data, episode="episode", step="step"), "t"),
    "skipped": lambda data: op.evaluate(log_of(data, reward_range=(0, 0.9), bad_rows="skip"), "t"),
    "summary": lambda data: op.summarize(log_of(data, reward_range=(0, 1)), "t").evaluate(interval="anytime"),
}


@pytest.mark.parametrize("call", STREAMED)
def test_the_rest_is_streamed(put_in_database, call, small_batches):
    assert_same(STREAMED[call](put_in_database(DATA)), STREAMED[call](DATA))


def test_summaries_from_an_engine_merge(put_in_database):
    halves = [op.summarize(log_of(put_in_database(half)), "t") for half in (DATA[:1000], DATA[1000:])]
    assert_allclose(numbers(sum(halves).evaluate()), numbers(op.evaluate(log_of(DATA), "t")), rtol=1e-9)


def test_a_model_is_fitted_on_streamed_rows(put_in_database):
    def value(rows):
        return op.evaluate(log_of(rows, context="x"), POLICY, op.DR(Ridge()), rng=0)["DR"].value

    assert value(put_in_database(DATA)) == pytest.approx(value(DATA), abs=2e-3)


def test_an_empty_table_is_refused(put_in_database):
    with pytest.raises(op.InputError, match="empty"):
        op.evaluate(log_of(put_in_database(DATA).filter(False)), "t")


def test_a_failed_query_is_told_and_the_rows_are_read(postgres):
    """PostgreSQL refuses a product that underflows."""
    data = DATA.select("a", "p", "r", t=pl.when(pl.col("x") > 2).then(1e-200).otherwise("t"))
    with pytest.warns(UserWarning, match="underflow"):
        assert_same(op.evaluate(log_of(postgres(data)), "t"), op.evaluate(log_of(data), "t"))


def test_a_duckdb_relation_is_streamed(small_batches):
    engine = pytest.importorskip("duckdb", reason="The sql extra is not installed.")
    data = DATA.rename({"r": 'the "r"'})
    log = log_of(engine.connect().from_arrow(data.to_arrow()), reward='the "r"', cluster="user")
    assert log.source.whole(log.fields) is None
    assert_same(op.evaluate(log, "t"), op.evaluate(log_of(DATA, cluster="user"), "t"))


def test_decisions_blends_and_missing_labels(duckdb, no_rows_leave):
    data = DATA.with_columns(region=pl.when(pl.col("country") != "FR").then("country"))
    logs = [log_of(each, reward=["r", "sale"], cluster="user") for each in (duckdb(data), data)]
    assert_same(*(op.evaluate(log, "t", op.Auto(), by="region") for log in logs), rtol=1e-7)
    assert_same(*(op.decide(log, ["t", "even"], goal="r", guardrails={"sale": 0.1}).lifts for log in logs))


def test_a_collation_that_ignores_case_merges_nothing():
    backend = ibis_or_skip().duckdb.connect()
    data = DATA.select(
        "r", "p", "t", name=pl.col("a").replace_strict({0: "a", 1: "A", 2: "b", 3: "B"}), user="number"
    )
    data = data.with_columns(user=pl.col("name") + pl.col("user").cast(str))
    backend.create_table("plain", data.to_arrow())
    backend.raw_sql(
        "create table loose(r double, p double, t double, name varchar collate nocase, user varchar "
        "collate nocase)"
    )
    backend.raw_sql("insert into loose select * from plain")
    for declared, policy, by in (
        ({}, op.Deterministic(always="A"), None),
        ({}, "t", "name"),
        ({"cluster": "user"}, "t", None),
    ):
        logs = [log_of(each, action="name", **declared) for each in (backend.table("loose"), data)]
        assert_same(*(op.evaluate(log, policy, by=by) for log in logs))
