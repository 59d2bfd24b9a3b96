"""Spark and Dask, on loopback, with workers in processes of their own."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers
from numpy.testing import assert_allclose
from offpolicy.sources import Field
from parts import in_parts
from sklearn.linear_model import Ridge

DATA = frame(4000)
FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    distributed = pytest.importorskip("dask.distributed", reason="The dask extra is not installed.")
    import dask.dataframe

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        yield lambda data: dask.dataframe.read_parquet(in_parts(data, tmp_path_factory.mktemp("dask")))


@pytest.fixture(params=["spark", "dask"], scope="module")
def spread(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "options", [{}, {"episode": "episode", "step": "step", "cluster": "user", "horizon": 5}]
)
def test_estimates_agree_with_memory(spread, options):
    def result(data):
        log = log_of(data, **options)
        estimators = [
            op.IPW(),
            op.SNIPW(per_decision=True),
            op.DR(op.Predictions("q", {"dense": "v", "flat": "q0"})),
        ]
        return numbers(
            op.evaluate(
                log, {"dense": POLICY, "flat": op.Uniform(4)}, estimators, interval="normal", by="country"
            )
        )

    assert_allclose(result(spread(DATA)), result(DATA), rtol=1e-9)


def test_bounds_bootstrap_and_models(spread):
    there, here = (log_of(data, reward_range=(0, 1), context="x") for data in (spread(DATA), DATA))
    for call, tolerance in (
        (lambda log: op.evaluate(log, "t", interval="guaranteed"), 1e-6),
        (lambda log: op.evaluate(log, "t", interval="bootstrap", rng=0), 3e-3),
        (lambda log: op.evaluate(log, POLICY, op.DR(Ridge()), interval="normal", rng=0), 2e-3),
        (lambda log: op.distribution(log, "t").bounds(FOUR), 1e-3),
        (lambda log: op.summarize(log, "t").evaluate(interval="normal"), 1e-9),
    ):
        assert_allclose(numbers(call(there)), numbers(call(here)), atol=tolerance)


def test_a_bad_row_is_the_users_error(spread):
    bad = DATA.with_columns(r=pl.when(pl.int_range(4000) % 2000 != 7).then("r"))
    with pytest.raises(
        op.InputError, match=r"'r' must be a finite number.* of partition .*\(2 bad rows in all\)"
    ):
        op.evaluate(log_of(spread(bad)), "t")


def test_seeds_run_on_dask(dask):
    import joblib

    task = op.datasets.synthetic_bandit(300, 3, rng=0)
    with joblib.parallel_config(backend="dask"):
        there = op.ieoe(task, op.DR(Ridge()), seeds=12, n_jobs=2, rng=0)
    assert np.array_equal(there.estimates, op.ieoe(task, op.DR(Ridge()), seeds=12, rng=0).estimates)


def ipw(log, policy="t", **options):
    return op.evaluate(log, policy, op.IPW(), interval="normal", **options)["IPW"].value


def test_what_needs_an_order_is_refused(spread):
    there = spread(DATA)
    with pytest.raises(op.InputError, match="need step="):
        log_of(there, episode="episode", discount=0.5)
    with pytest.raises(op.InputError, match="must be a column, not an array"):
        ipw(log_of(there), DATA["t"].to_numpy())


def test_odd_names_lists_and_truth_values(spread):
    data = DATA.select(
        "a",
        "p",
        pl.col("click").alias("is.click"),
        pl.col("user").alias("`user`.id"),
        dense=pl.concat_list(POLICY),
    )
    there, here = (log_of(rows, reward="is.click", cluster="`user`.id") for rows in (spread(data), data))
    assert ipw(there, "dense") == pytest.approx(ipw(here, "dense"))
    assert str(there.source.glimpse(there.rewards[0].field).dtype) in ("bool", "Boolean")


def test_episodes_in_lists(spread):
    episodes = DATA.sort("step").group_by("episode").agg("r", "p", "t", "a")
    expected = ipw(log_of(DATA, episode="episode", step="step", discount=0.5))
    assert ipw(log_of(spread(episodes), discount=0.5)) == pytest.approx(expected)


def test_a_unit_with_two_spellings_is_refused(spread):
    with pytest.raises(op.InputError, match="NFC"):
        ipw(
            log_of(
                spread(DATA.with_columns(user=pl.Series(["Zoe\u0308", "Zo\u00eb"] * 2000))), cluster="user"
            )
        )


def test_spark_may_choose_its_own_number_of_partitions(spark, monkeypatch):
    there = spark(DATA)
    settings = type(there.sparkSession.conf)
    get = settings.get
    monkeypatch.setattr(
        settings,
        "get",
        lambda self, key, *rest: "auto" if key.endswith("shuffle.partitions") else get(self, key, *rest),
    )
    monkeypatch.setattr("offpolicy.sources.clusters.spark._USUAL_PARTITIONS", 2)
    assert ipw(log_of(there, cluster="user")) == pytest.approx(ipw(log_of(DATA)))


@pytest.mark.parametrize("drop", [False, True])
def test_a_key_may_be_the_index_of_a_dask_frame(drop, dask):
    result = op.evaluate(
        log_of(dask(DATA).set_index("user", drop=drop), cluster="user"), "t", interval="normal"
    )
    assert_allclose(
        numbers(result), numbers(op.evaluate(log_of(DATA, cluster="user"), "t", interval="normal"))
    )


def test_dasks_batches_do_not_depend_on_the_columns(dask):
    source = log_of(dask(DATA)).source

    def batches(names):
        fields = [Field(name, "input") for name in names]
        return source.reduce(fields, (), lambda batch: [(batch.part, batch.rows)], list.__add__)

    assert batches(["r"]) == batches(DATA.columns)
    assert [rows for _, rows in batches(["r"])] == [1500, 1500, 1000]


def test_rows_in_a_new_order_are_refused_only_where_it_matters(dask):
    there = dask(DATA).map_partitions(lambda rows: rows.sample(frac=1))
    by_country = [op.evaluate(log_of(data), "t", interval="normal", by="country") for data in (there, DATA)]
    assert_allclose(*map(numbers, by_country))
    with pytest.raises(op.InputError, match="another order"):
        op.evaluate(log_of(there, context="x"), POLICY, op.DR(Ridge()), interval="normal")


def test_summaries_of_two_frames_merge_but_not_of_one(spread):
    first, second = (spread(half) for half in (DATA[:2000], DATA[2000:]))
    summaries = [op.summarize(log_of(half), "t") for half in (first, second, first)]
    assert (summaries[0] + summaries[1]).rows == 4000
    with pytest.raises(op.InputError, match="count twice"):
        summaries[0] + summaries[2]
