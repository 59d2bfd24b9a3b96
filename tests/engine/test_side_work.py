"""Streamed calls that take one pass give the answers that they give in memory."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of, numbers
from numpy.testing import assert_allclose
from offpolicy.sources.stream import on_progress

DATA = frame(6000).with_columns(sale=(pl.col("x") > 1.5) * (pl.col("r") - 0.8), count=pl.col("a"))
FOUR = [op.Mean(), op.Variance(), op.Quantile(0.97), op.CVaR(0.05, tail="upper")]


@pytest.fixture
def streamed(tmp_path, small_batches):
    """Gives a call's answer on a file, and its number of passes."""
    DATA.write_parquet(tmp_path / "log.parquet", row_group_size=100)

    def run(call):
        batches = []
        token = on_progress.set(batches.append)
        answer = call(tmp_path / "log.parquet")
        on_progress.reset(token)
        return answer, sum(batches) / DATA.height

    return run


def sales(data):
    return log_of(data, reward="sale", reward_range=(-1, 1))


@pytest.mark.parametrize(
    ("call", "passes"),
    [
        (lambda data: op.evaluate(sales(data), "t"), 1),
        (lambda data: op.evaluate(sales(data), "t", interval="guaranteed", max_weight=20), 1),
        (lambda data: op.compare(log_of(data, reward="click"), ["t"], interval="anytime"), 1),
        (lambda data: op.summarize(sales(data), "t").evaluate(interval="guaranteed"), 1),
        (lambda data: op.summarize(sales(data), "t").distribution().bounds(FOUR[:2]), 1),
        # Whole numbers are taken for zeros and ones until the first pass shows others.
        (lambda data: op.summarize(log_of(data, reward="count"), "t").evaluate(), 2),
    ],
)
def test_passes(streamed, call, passes):
    answer, taken = streamed(call)
    assert taken == passes
    assert_allclose(numbers(answer), numbers(call(DATA)), rtol=1e-9)


@pytest.mark.parametrize("max_weight", [None, 20])
def test_zeros_are_counted_and_change_no_bound(streamed, monkeypatch, max_weight):
    def risks(data):
        estimated = op.distribution(sales(data), "t", max_weight=max_weight)
        return np.append(
            numbers(estimated.bounds(FOUR)), [*estimated.cdf([-0.01, 0, 0.1]), *estimated.pmf()[1]]
        )

    counted, passes = streamed(risks)
    assert passes == 1
    assert_allclose(counted[:12:3], risks(DATA)[:12:3], rtol=1e-9)
    monkeypatch.setattr("offpolicy.risk.sparse.MOST_KEPT", -1)
    row_by_row, passes = streamed(risks)
    assert passes > 2
    assert_allclose(counted, row_by_row, rtol=1e-7)


def test_a_large_bootstrap_takes_one_pass(streamed, monkeypatch):
    monkeypatch.setattr("offpolicy.intervals.buckets.BUCKETS", 512)
    monkeypatch.setattr("offpolicy.intervals.buckets.FEWEST_IN_A_SEGMENT", 512)
    answer, passes = streamed(lambda data: op.evaluate(log_of(data), "t", interval="bootstrap", rng=0))
    assert passes == 1
    normal = op.evaluate(log_of(DATA), "t", interval="normal")
    assert_allclose(np.diff(numbers(answer)[:, 1:]), np.diff(numbers(normal)[:, 1:]), rtol=0.15)
