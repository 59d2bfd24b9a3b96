"""The weighted CDF, its statistics and their bootstrap."""

import math
import pickle

import numpy as np
import offpolicy as op
import oracles
import pytest
from logs import POLICY, frame, log_of, weighted
from numpy.testing import assert_allclose
from offpolicy.risk import Functional, ProbabilityBelow, Spectral
from offpolicy.risk.returns import streamed
from pytest import approx
from scipy import stats

STATISTICS = [
    op.Mean(),
    op.Variance(),
    op.Quantile(0.3),
    op.IQR(),
    op.CVaR(0.1),
    op.CVaR(0.2, "upper"),
    op.Entropy(),
]

RETURNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.sort(rng.random(n)),
    "falling": lambda rng, n: -np.arange(n, dtype=float),
    "tied": lambda rng, n: rng.integers(-2, 3, n).astype(float),
    "mostly zero": lambda rng, n: rng.lognormal(0, 3, n) * (rng.random(n) < 0.2),
    "skewed": lambda rng, n: rng.lognormal(0, 8, n),
    "adjacent floats": lambda rng, n: 1 + rng.integers(50, size=n) * 2.0**-52,
}


@pytest.mark.parametrize("rows", [1, 7, 5000, 150_000])
@pytest.mark.parametrize("kind", RETURNS)
def test_statistics_match_numpy(kind, rows, rng):
    returns, weights = RETURNS[kind](rng, rows), rng.exponential(size=rows) * (np.arange(rows) % 9 < 8)
    found = op.distribution(*weighted(weights, returns))
    for own in STATISTICS:
        assert found.statistic(own) == pytest.approx(oracles.statistic(own, returns, weights), 1e-9, 1e-25)
    values, masses = oracles.atoms(returns, weights)
    assert_allclose(found.pmf(), (values, masses), rtol=1e-10)
    assert_allclose(found.cdf(values), np.cumsum(masses), rtol=1e-10)


def test_the_unnormalised_mean_is_ipw(rng):
    returns, weights = rng.normal(3, 1, 500), rng.exponential(size=500)
    found = op.distribution(*weighted(weights, returns), normalize=False)
    assert found.mean() == pytest.approx((weights * returns).mean())
    assert found.cdf(100) == pytest.approx(weights.mean())


@pytest.mark.parametrize("exact_rows", [3, 1 << 22])
@pytest.mark.parametrize(
    "options", [{}, {"episode": "episode", "step": "step", "cluster": "user", "sample_weight": "s"}]
)
def test_streamed_statistics_stay_exact(options, exact_rows, small_batches, monkeypatch):
    monkeypatch.setattr(streamed, "_EXACT_ROWS", exact_rows)
    monkeypatch.setattr("offpolicy.risk.weighted._SAMPLE", 20)
    data = frame(6000)
    whole, stream = (op.distribution(log_of(own, **options), "t") for own in (data, data.lazy()))
    for own in [*STATISTICS, ProbabilityBelow(0.4), Spectral(np.sqrt)]:
        assert stream.statistic(own) == pytest.approx(whole.statistic(own), 1e-10)
    assert_allclose(stream.cdf([0.2, -1, 0.7]), whole.cdf([0.2, -1, 0.7]), rtol=1e-10)
    assert stream.quantile([0, 0.123, 1]).tolist() == whole.quantile([0, 0.123, 1]).tolist()


@pytest.mark.parametrize("own", STATISTICS[:-1], ids=str)
def test_bca_matches_scipy(own, rng):
    returns, weights = rng.gamma(3, size=1200), rng.uniform(0.2, 1.8, 1200)
    found = op.distribution(*weighted(weights, returns)).bounds(
        own, method="bootstrap", resamples=20_000, rng=0
    )[own]
    options = {"paired": True, "vectorized": False, "n_resamples": 3000, "rng": 0}
    theirs = stats.bootstrap((returns, weights), lambda r, w: oracles.statistic(own, r, w), **options)
    assert_allclose([found.low, found.high], theirs.confidence_interval, atol=0.4 * theirs.standard_error)


@pytest.mark.parametrize("units", ["rows", "cluster", "sample_weight"])
def test_every_way_of_resampling_draws_the_same_replicates(units, rng):
    """A user's statistic sees each replicate's whole CDF. One return here fills whole tiles."""
    rewards = rng.integers(40, size=6000) * (rng.random(6000) < 0.5)
    options = {"cluster": rng.integers(1500, size=6000), "sample_weight": 1 + rng.random(6000)}
    options = {name: own for name, own in options.items() if name == units}
    found = op.distribution(*weighted(rng.exponential(size=6000), rewards, **options))
    whole = found.replicates([Functional(own.value) for own in STATISTICS], 50, 1)[1]
    assert_allclose(found.replicates(STATISTICS, 50, 1)[1], whole, rtol=1e-9, atol=1e-12)
    assert_allclose(found.replicates(STATISTICS[2:], 50, 1)[1], whole[2:], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"cluster": "user"}])
def test_the_streamed_bootstrap_agrees(options, small_batches):
    data, chosen = frame(8000), [op.Mean(), op.Variance(), op.Quantile(0.3), op.CVaR(0.1)]
    whole, stream = (
        op.distribution(log_of(own, **options), "t").bounds(chosen, method="bootstrap", resamples=3000, rng=0)
        for own in (data, data.lazy())
    )
    for own in chosen:
        width = whole[own].high - whole[own].low
        assert_allclose(
            [stream[own].low, stream[own].high], [whole[own].low, whole[own].high], atol=0.12 * width
        )


def test_a_constant_tail_is_resampled_exactly(rng):
    found = op.distribution(*weighted(rng.exponential(size=9000), rng.random(9000) < 0.3))
    assert np.unique(found.replicates([op.CVaR(0.25), op.CVaR(0.1, "upper")], 50, 0)[1]).tolist() == [0, 1]


@pytest.mark.parametrize("options", [{}, {"cluster": np.arange(50) % 7}])
def test_constant_returns_have_no_spread(options, rng):
    found = op.distribution(*weighted(rng.exponential(size=50), np.full(50, 7.3), **options))
    values, replicates, _ = found.replicates([op.Variance(), op.Mean()], 50, 1)
    assert values[0] == 0 and np.all(replicates.T == [0, 7.3])


def test_users_statistics_by_hand():
    found = op.distribution(*weighted([1, 1, 1, 1], [0, 1, 2, 3]))
    assert found.statistic(ProbabilityBelow(2)) == 0.5
    assert found.statistic(Spectral(lambda u: np.minimum(u / 0.3, 1))) == pytest.approx(1 / 6)
    assert found.statistic(Functional(lambda cdf: cdf.mean() - cdf.quantile(0.5))) == 0.5


def test_the_doubly_robust_cdf(rng):
    data, grid = frame(4000), np.linspace(0, 1, 11)
    r, w = data["r"].to_numpy(), (data["t"] / data["p"]).to_numpy()
    means, policy = data.select("q0", "q1", "q2", "q3").to_numpy(), data.select(POLICY).to_numpy()

    def model(point):
        return stats.norm.cdf(point, means, 0.15)

    raw = [
        np.mean(w * ((r <= v) - model(v)[np.arange(4000), data["a"]]) + (policy * model(v)).sum(1))
        for v in grid[:-1]
    ]
    found = op.risk.doubly_robust_cdf(log_of(data), POLICY, model, grid)
    assert_allclose(found.cdf(grid), [*np.maximum.accumulate(raw).clip(0, 1), 1], atol=1e-12)


def test_results_pickle_print_and_convert():
    found = op.distribution(log_of(frame(), reward_range=(0, 1)), "t")
    for result in (found, found.band(), found.bounds(STATISTICS[:2]), found.band().estimate):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
        assert result.to_polars().shape == result.to_pandas().shape
        assert result._repr_html_().startswith("<table>")


def test_the_cdf_is_exact():
    found = op.distribution(*weighted(np.ones(4), [1, 2, 3, 4]))
    assert (found.cdf(0.5), found.cdf(1), found.mean(), found.cvar(0.5), found.cvar(0.5, "upper")) == (
        0,
        0.25,
        2.5,
        1.5,
        3.5,
    )


@pytest.mark.parametrize("repeats", [1, 7, 1000])
def test_the_boundary_atom_counts_in_part_and_ties_merge(repeats):
    found = op.distribution(*weighted(np.ones(4 * repeats), np.tile([0, 1, 2, 3], repeats)))
    assert (found.cvar(0.3), found.entropy(), found.quantile(0.5)) == approx((1 / 6, math.log(4), 1))
    np.testing.assert_allclose(found.pmf(), [[0, 1, 2, 3], [0.25] * 4])
