"""The bootstrap over buckets gives the interval of the bootstrap over units."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import numbers
from offpolicy.intervals.buckets import Buckets

ROWS = 40_000


@pytest.fixture
def few_buckets(monkeypatch):
    monkeypatch.setattr("offpolicy.intervals.buckets.BUCKETS", 2048)
    monkeypatch.setattr("offpolicy.intervals.buckets.FEWEST_IN_A_SEGMENT", 1024)
    assert Buckets.that_pay(ROWS / 2, [0, 1], segments=2)


def sales(rng):
    """In order of reward, which buckets must not follow."""
    weight = rng.lognormal(-1.125, 1.5, ROWS)
    reward = np.sort(rng.exponential(size=ROWS) * (rng.random(ROWS) < 0.1))
    return pl.DataFrame(
        {"w": weight, "r": reward, "group": rng.integers(2, size=ROWS), "user": np.arange(ROWS) // 2}
    )


@pytest.mark.parametrize(("cluster", "by"), [(None, None), (None, "group"), ("user", None)])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_ends_are_those_of_the_exact_bootstrap(rng, request, cluster, by, is_streamed):
    data = sales(rng)

    def ends(rows):
        log = op.Log(rows, reward="r", cluster=cluster)
        return numbers(
            op.evaluate(log, op.policies.Weights("w"), interval="bootstrap", resamples=10_000, by=by, rng=0)
        )

    exact = ends(data)
    request.getfixturevalue("few_buckets")
    request.getfixturevalue("small_batches")
    bucketed = ends(data.lazy() if is_streamed else data)
    assert not np.allclose(bucketed, exact, rtol=1e-9)
    # An end's own noise is about 1% of the width from the resamples, and as much from the buckets.
    assert (abs(bucketed - exact) <= 0.06 * np.diff(exact[:, 1:])).all()


def test_parts_resampled_by_bucket_merge(rng, few_buckets):
    data = sales(rng)
    policy = op.policies.Weights("w")
    parts = [
        op.summarize(op.Log(half, reward="r"), policy, resamples=5000, rng=0)
        for half in data.iter_slices(ROWS // 2)
    ]
    whole = numbers(
        op.evaluate(op.Log(data, reward="r"), policy, interval="bootstrap", resamples=5000, rng=0)
    )
    merged = numbers(sum(parts).evaluate(interval="bootstrap"))
    assert (abs(merged - whole) <= 0.08 * np.diff(whole[:, 1:])).all()
