"""What must hold for any log."""

import math
from itertools import pairwise

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import numbers, weighted
from numpy.testing import assert_allclose

FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]


@st.composite
def samples(draw):
    """Weights with mean 1, and returns in [0, 1]."""
    rng, rows = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(2, 3000))
    weights, returns = (
        rng.lognormal(0, draw(st.floats(0, 3)), rows),
        rng.beta(draw(st.floats(0.05, 5)), 2, rows),
    )
    weights[1:] *= rng.random(rows - 1) >= draw(st.sampled_from([0, 0.8]))
    return weights / weights.mean(), returns.round(draw(st.sampled_from([0, 2, 15])))


@given(samples(), st.data())
def test_merge_order_and_batch_size_change_nothing(sample, data):
    columns = pl.DataFrame({"w": sample[0], "r": sample[1] + np.arange(len(sample[1])) * 1e-9})
    size, policy = data.draw(st.integers(len(columns) // 6 + 1, len(columns))), op.policies.Weights("w")
    parts = [op.summarize(op.Log(part, reward="r"), policy) for part in columns.iter_slices(size)]
    total = sum(data.draw(st.permutations(parts))).evaluate(interval="normal")
    whole = op.evaluate(op.Log(columns, reward="r"), policy, interval="normal")
    assert_allclose(numbers(total), numbers(whole), rtol=1e-9, atol=1e-12)


@given(
    samples(),
    st.floats(-1e3, 1e3),
    st.floats(1e-2, 1e3),
    st.sampled_from(["normal", "bootstrap", "guaranteed"]),
)
def test_shifting_and_scaling_rewards(sample, shift, scale, interval):
    def results(shift, scale):
        log, policy = weighted(sample[0], shift + scale * sample[1], reward_range=(shift, shift + scale))
        mean = numbers(op.evaluate(log, policy, op.SNIPW(), interval=interval, resamples=200, rng=0))
        return np.vstack([mean, numbers(op.distribution(log, policy).bounds(FOUR))])

    moved = (results(shift, scale) - np.array([[shift], [shift], [0], [shift], [shift]])) / scale
    assert_allclose(moved / [[1], [1], [scale], [1], [1]], results(0, 1), atol=2e-3)


@given(samples())
def test_the_cdf_and_its_band_are_monotone(sample):
    found, points = op.distribution(*weighted(*sample, reward_range=(0, 1))), np.linspace(-0.1, 1.1, 200)
    band = found.band()
    for curve in (found.cdf(points), band.lower(points), band.upper(points)):
        assert np.diff(curve).min() >= 0 and curve[0] == 0 and curve[-1] == pytest.approx(1)
    assert np.all(band.lower(points) <= band.upper(points))


@given(samples(), st.sampled_from(["auto", "normal", "bootstrap", "guaranteed", "anytime", "cressie-read"]))
def test_intervals_are_ordered_and_nest(sample, interval):
    log, policy = weighted(*sample, reward_range=(0, 1))
    found = op.distribution(log, policy)

    def ends(confidence):
        mean = op.evaluate(log, policy, interval=interval, confidence=confidence, resamples=200, rng=0)
        return np.vstack([numbers(mean), numbers(found.bounds(FOUR, confidence=confidence))])[:, 1:].T

    for (low, high), (lower, higher) in pairwise(map(ends, (0.5, 0.9, 0.99))):
        assert np.all((lower <= low + 1e-9) & (low <= high) & (high <= higher + 1e-9))


@given(samples())
def test_an_on_policy_log_gives_the_plain_statistics(sample):
    rewards, propensity = sample[1], 1 / (1 + sample[0])
    log = op.Log(reward=rewards, propensity=propensity)
    found = op.distribution(log, propensity)
    assert_allclose(numbers(op.evaluate(log, propensity))[:, 0], rewards.mean(), atol=1e-14)
    assert found.variance() == pytest.approx(rewards.var(), abs=1e-14)
    assert found.quantile(0.375) == np.quantile(rewards, 0.375, method="inverted_cdf")


EXTREMES = [0.0, 5e-324, 1e-300, 1e-30, 0.5, 1.0]

ROWS = st.tuples(
    st.sampled_from([-1e100, -1.0, *EXTREMES, 1e100]),
    st.sampled_from(EXTREMES[2:]),
    st.sampled_from(EXTREMES),
)


@pytest.mark.parametrize("interval", ["auto", "normal", "bootstrap", "guaranteed", "cressie-read"])
@pytest.mark.parametrize("structure", [None, "episode", "cluster"])
@given(st.lists(ROWS, min_size=1, max_size=6), st.sampled_from([1e-12, 0.95, 1 - 1e-15]))
def test_extreme_input_is_refused_flagged_or_answered(interval, structure, rows, confidence):
    rewards, propensity, policy = np.array(rows).T
    options = {structure: np.arange(len(rows)) // 2} if structure else {}
    calls = [
        lambda log: op.evaluate(log, policy, interval=interval, confidence=confidence, resamples=200),
        lambda log: op.compare(log, {"a": policy}, relative=True, interval=interval, confidence=confidence),
        lambda log: op.distribution(log, policy).bounds(
            FOUR, method=interval, confidence=confidence, resamples=200
        ),
        lambda log: op.distribution(log, policy).band(confidence=confidence).bounds(FOUR),
    ]
    for call in calls:
        try:
            found = call(
                op.Log(reward=rewards, propensity=propensity, return_range=(-2e100, 2e100), **options)
            )
        except op.InputError:
            continue
        for own in found.estimates:
            assert own.low <= own.high and not (own.reliable and math.isnan(own.value))
