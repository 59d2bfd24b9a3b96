"""The BCa bootstrap."""

import math

import numpy as np
import offpolicy as op
import pytest
from logs import weighted
from pytest import approx
from scipy import stats


def test_each_resample_is_normalised():
    log, policy = weighted([0.2, 0.2, 1.8, 1.8], np.ones(4))
    found = op.evaluate(log, policy, interval="bootstrap", confidence=0.9999, resamples=30_000, rng=0)[
        "SNIPW"
    ]
    assert (found.low, found.high, found.method) == (1, 1, "percentile")
    assert np.all(op.distribution(log, policy).replicates([op.Mean()], 500, 0)[1] == 1)


@pytest.mark.parametrize("rewards", [np.full(99, 2.5), np.repeat([1, 2, 3], [20, 160, 20])])
def test_degenerate_bca_gives_marked_percentiles(rewards):
    found = op.distribution(*weighted(np.ones(len(rewards)), rewards)).bounds(
        [op.Quantile(0.5)], method="bootstrap", rng=0
    )[op.Quantile(0.5)]
    assert (found.low, found.high, found.method, found.reliable) == (
        np.median(rewards),
        np.median(rewards),
        "percentile",
        False,
    )


def test_bca_on_two_million_rows(rng):
    rewards = rng.normal(size=2_000_000)
    found = op.distribution(op.Log(reward=rewards, propensity=0.5), 0.5).bounds(
        [op.Mean()], method="bootstrap", resamples=1000, rng=0
    )[op.Mean()]
    assert found.high - found.low == approx(2 * 1.96 / math.sqrt(len(rewards)), rel=0.15)


def test_bca_matches_scipy(rng):
    w, r = rng.lognormal(0, 0.7, 200), rng.exponential(size=200)
    found = op.evaluate(*weighted(w, r), interval="bootstrap", resamples=100_000, rng=0)["SNIPW"]
    expected = stats.bootstrap(
        (w, r), lambda w, r, axis: (w * r).sum(axis) / w.sum(axis), paired=True, n_resamples=100_000, rng=1
    ).confidence_interval
    assert (found.low, found.high) == approx(tuple(expected), abs=0.01 * (found.high - found.low) * 2)
