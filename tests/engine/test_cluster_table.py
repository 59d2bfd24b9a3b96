"""Streamed clusters are summed in memory, and grouped on disk only past the budget."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of, numbers
from numpy.testing import assert_allclose
from offpolicy.sources.spool import Spool

DATA = frame(6000).with_columns(
    number=pl.col("episode") * -(2**40), half=pl.col("episode") / 2, shelf=pl.int_range(6000) % 4
)


@pytest.fixture
def path(tmp_path, small_batches):
    DATA.write_parquet(tmp_path / "log.parquet")
    DATA.write_csv(tmp_path / "log.csv")
    return tmp_path / "log.parquet"


@pytest.fixture
def no_disk(monkeypatch):
    monkeypatch.setattr(Spool, "__init__", lambda *_: pytest.fail("The rows were grouped on disk."))


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize("by", [None, "shelf"])
@pytest.mark.parametrize("cluster", ["user", "number", "half", ["user", "step"]])
def test_it_agrees_with_memory(path, no_disk, cluster, by, suffix):
    def lifts(data):
        log = log_of(data, cluster=cluster, sample_weight="s")
        return op.compare(log, {"column": "t", "rule": op.Uniform(4)}, by=by)

    assert_allclose(numbers(lifts(path.with_suffix(suffix))), numbers(lifts(DATA)), rtol=1e-9)


def test_the_standard_error_is_that_of_the_users_sums(path, no_disk):
    users = DATA.group_by("user").agg(rows=pl.len(), total=(pl.col("r") * pl.col("t") / pl.col("p")).sum())
    rows, total = users["rows"].to_numpy(), users["total"].to_numpy()
    influence = (total - rows * total.sum() / rows.sum()) / rows.sum()
    estimate = op.evaluate(log_of(path, cluster="user"), "t")["IPW"]
    assert estimate.standard_error == pytest.approx(np.sqrt(len(users) * influence.var(ddof=1)), rel=1e-9)


def test_past_the_budget_the_answer_is_the_same(path, monkeypatch):
    in_memory = numbers(op.evaluate(log_of(path, cluster="number"), "t"))
    monkeypatch.setattr("offpolicy.engine.cluster_table.MOST_BYTES", 30_000)
    log = log_of(path, cluster="number")
    assert_allclose(numbers(op.evaluate(log, "t")), in_memory, rtol=1e-9)
    assert log.source._grouped is not None


def test_many_users_stay_apart_on_any_number_of_threads(rng, no_disk):
    """So many that some share the half of their key by which they are looked up."""
    users = rng.integers(2**62, size=700_000).repeat(2)
    data = pl.DataFrame({"user": rng.permutation(users), "r": rng.random(len(users))}).lazy()
    before = op.get_threads()
    results = []
    for threads in (1, 3, before):
        op.set_threads(threads)
        results.append(op.evaluate(op.Log(data, reward="r", propensity=0.5, cluster="user"), 0.5))
    assert results[0].estimates[0].diagnostics.units == 700_000
    assert np.array_equal(numbers(results[0]), numbers(results[1]))
