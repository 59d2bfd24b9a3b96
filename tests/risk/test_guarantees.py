"""Guaranteed bounds and bands."""

import numpy as np
import offpolicy as op
import oracles
import pytest
from logs import frame, log_of, numbers, weighted
from offpolicy.risk import Band, Functional, ProbabilityBelow, Spectral, StepCDF
from problems import band_covers, lognormal_weights, rare_clicks, rare_huge_weight
from scipy.optimize import minimize

FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]


@pytest.mark.parametrize("capped", [False, True])
@pytest.mark.parametrize("rows", [100, 2000])
@pytest.mark.parametrize(
    "make", [op.datasets.recommender, op.datasets.gridworld, rare_huge_weight, rare_clicks, lognormal_weights]
)
def test_bounds_and_bands_cover(make, rows, capped, rng):
    covered = []
    for _ in range(40):
        problem = make(rows, rng=rng)
        found = op.distribution(
            problem.log, problem.policy, max_weight=problem.max_weight if capped else None
        )
        bounds, band = found.bounds([*FOUR, op.IQR(), op.CVaR(0.1, "upper")]), found.band()
        holds = all(own.low <= problem.truth.statistic(name) <= own.high for name, own in bounds.items())
        covered.append([holds, band_covers(band, problem.truth)])
    assert np.mean(covered, 0).min() >= 0.95


def test_the_mean_is_the_betting_bound_or_a_little_wider(rng):
    w, r = rng.lognormal(-0.5, 1, 3000), rng.beta(2, 3, 3000)
    found = op.distribution(*weighted(w, r, reward_range=(0, 1))).bounds(op.Mean())[op.Mean()]
    low, high = oracles.betting_bound(w * r, np.log(40)), 1 - oracles.betting_bound(w * (1 - r), np.log(40))
    assert found.low <= low and high <= found.high
    assert found.high - found.low < 1.01 * (high - low)


def test_a_quantile_is_where_the_test_first_rejects(rng):
    w, r = rng.choice([0.5, 2.0], 600, p=[2 / 3, 1 / 3]), rng.integers(100, size=600)
    found = op.distribution(*weighted(w, r)).bounds(op.Quantile(0.4))[op.Quantile(0.4)]
    assert found.high == next(
        v for v in range(20, 100) if oracles.betting_bound(w * (r <= v), np.log(40)) >= 0.4
    )
    assert found.low == next(
        v for v in range(80, 0, -1) if oracles.betting_bound(w * (r >= v), np.log(40)) >= 0.6
    )


def test_widths_on_the_recommender_beat_the_published_ones():
    problem, published = op.datasets.recommender(31_622, rng=0), np.array([0.3858, 1.6696, 0.0855, 0.9528])
    assert [problem.truth.statistic(own) for own in FOUR] == pytest.approx(
        [7.17210, 0.12640, 7.20248, 6.98974], abs=1e-4
    )
    for cap, factor in ((None, 1.5), (2, 10)):
        ends = numbers(op.distribution(problem.log, problem.policy, max_weight=cap).bounds(FOUR))
        assert np.all(factor * (ends[:, 2] - ends[:, 1]) < published)


def test_the_papers_band_covers_and_is_wider():
    problem = op.datasets.recommender(5000, rng=0)
    found = op.distribution(problem.log, problem.policy)
    for name, own in found.bounds(FOUR, method="uno", rng=0).items():
        assert own.low <= problem.truth.statistic(name) <= own.high
    assert found.band().area < found.band(method="uno", rng=0).area < 1.5


@pytest.mark.parametrize("seed", range(8))
def test_a_bands_statistics_are_its_extremes(seed):
    """Against a numerical search over the CDFs in the band."""
    rng, support = np.random.default_rng(seed), np.arange(5.0)
    middle = np.sort(rng.random(4))
    lower, upper = np.clip(middle - 0.1, 0, 1), np.clip(middle + 0.15, 0, 1)
    worst, best, estimate = (
        StepCDF(support, np.diff(own, prepend=0, append=1), 1.0) for own in (upper, lower, middle)
    )
    band = Band(
        worst, best, estimate, "guaranteed", 0.95, op.evaluate(*weighted([1, 1], [0, 1])).diagnostics, support
    )

    def extreme(own, sign):
        def value(cdf):
            return sign * oracles.statistic(
                own, support, np.maximum(np.diff(cdf, prepend=0, append=1), 1e-12)
            )

        options = {
            "bounds": list(zip(lower, upper, strict=True)),
            "constraints": {"type": "ineq", "fun": np.diff},
        }
        starts = [lower, upper, *np.sort(rng.uniform(lower, upper, (8, 4)))]
        return sign * min(minimize(value, start, **options).fun for start in starts)

    for own in (op.Mean(), op.CVaR(0.3)):
        found = band.bounds(own)[own]
        assert (found.low, found.high) == pytest.approx((extreme(own, 1), extreme(own, -1)), abs=1e-3)
    # The least variance pulls every quantile towards one point, which need not be in the support.
    levels, variance = np.linspace(0, 1, 50_001), band.bounds(op.Variance())[op.Variance()]
    edges = np.searchsorted(upper, levels), np.searchsorted(lower, levels)
    least = min(np.clip(centre, *edges).var() for centre in np.linspace(0, 4, 201))
    assert (variance.low, variance.high) == pytest.approx((least, extreme(op.Variance(), -1)), abs=1e-3)
    entropy = band.bounds(op.Entropy())[op.Entropy()]
    assert entropy.low <= extreme(op.Entropy(), 1)
    assert entropy.high == pytest.approx(extreme(op.Entropy(), -1), abs=1e-3)


def test_a_support_tightens_the_band_and_bounds_entropy():
    problem = op.datasets.gridworld(5000, rng=0)
    plain = op.distribution(problem.log, problem.policy)
    declared = op.distribution(problem.log, problem.policy, support=range(-18, 8))
    assert declared.band().area < plain.band().area
    entropy = declared.bounds(op.Entropy())[op.Entropy()]
    assert 0 < entropy.low < problem.truth.entropy() < entropy.high < np.log(26)
    with pytest.raises(op.InputError, match="support="):
        plain.bounds(op.Entropy())
    with pytest.raises(op.InputError, match="must be in the declared support"):
        op.distribution(problem.log, problem.policy, support=[0, 1])


def test_a_bound_that_needs_a_range_says_so(rng):
    found = op.distribution(*weighted(np.ones(500), rng.normal(size=500)))
    with pytest.raises(op.InputError, match="reward_range"):
        found.bounds(op.CVaR(0.1))
    median = found.bounds(op.Quantile(0.5))[op.Quantile(0.5)]
    assert -0.3 < median.low < 0 < median.high < 0.3


def test_shift_and_anytime_widen_the_bounds():
    found, points = op.distribution(log_of(frame(), reward_range=(0, 1)), "t"), np.linspace(0.2, 0.8, 7)
    plain, shifted, anytime = (
        numbers(found.bounds(FOUR, **own)) for own in ({}, {"shift": 0.05}, {"anytime": True})
    )
    assert shifted[0, 1:] == pytest.approx(plain[0, 1:] + [-0.05, 0.05])
    for wider in (shifted, anytime):
        assert np.all((wider[:, 1] < plain[:, 1]) & (plain[:, 2] < wider[:, 2]))
    assert found.band(shift=0.05).upper(points) == pytest.approx(found.band().upper(points) + 0.05)


def test_anytime_bounds_survive_adaptive_logging_and_repeated_looks(rng):
    misses = 0
    for _ in range(20):
        rewards, propensities, arms, share = [], [], [], 0.5
        for _ in range(8):
            arms.append(rng.random(50) < share)
            propensities.append(np.where(arms[-1], share, 1 - share))
            rewards.append(rng.random(50) < np.where(arms[-1], 0.3, 0.6))
            share = np.clip(rewards[-1][arms[-1]].sum() / (1 + rewards[-1].sum()), 0.1, 0.9)
        looks = (
            op.distribution(
                op.Log(reward=np.hstack(rewards[:k]), propensity=np.hstack(propensities[:k])),
                np.hstack(arms[:k]),
            )
            for k in range(1, 9)
        )
        ends = np.array([numbers(look.bounds(op.Mean(), anytime=True))[0] for look in looks])
        misses += not np.all((ends[:, 1] <= 0.3) & (ends[:, 2] >= 0.3))
    assert misses <= 1


def test_users_monotone_statistics_are_bounded():
    problem = op.datasets.gridworld(3000, rng=0)
    found = op.distribution(problem.log, problem.policy)
    for name, own in found.bounds([ProbabilityBelow(0), Spectral(np.sqrt), op.Mean()]).items():
        assert own.low < problem.truth.statistic(name) < own.high
    with pytest.raises(op.InputError, match="not declared monotone"):
        found.bounds(Functional(lambda cdf: cdf.iqr()))


@pytest.mark.parametrize("options", [{}, {"cluster": "user", "max_cluster_size": 100}])
def test_streamed_bounds_are_about_as_tight(options, small_batches):
    data = frame(8000)
    whole, stream = (
        numbers(op.distribution(log_of(own, reward_range=(0, 1), **options), "t", max_weight=20).bounds(FOUR))
        for own in (data, data.lazy())
    )
    assert stream == pytest.approx(whole, abs=1e-3)


def test_bounds_go_by_cluster(rng):
    covered = 0
    for _ in range(30):
        clicks = rng.random((200, 50)) < rng.beta(0.5, 4.5, (200, 1))
        log = op.Log(
            reward=clicks.ravel(), propensity=0.5, cluster=np.arange(200).repeat(50), max_cluster_size=50
        )
        found = op.distribution(log, 0.5).bounds(op.Mean())[op.Mean()]
        covered += found.low < 0.1 < found.high and found.method == "guaranteed"
    assert covered >= 29


def test_a_forecast_follows_the_drift(rng):
    covered = np.zeros(2)
    for _ in range(20):
        problem = op.datasets.drifting_recommender(3000, 0.25, rng=rng)
        for index, order in enumerate((None, 0)):
            band = op.forecast(problem.log, problem.policy, order=order, resamples=300, rng=rng)
            covered[index] += band_covers(band, problem.truth)
    assert band.method == "approximate"
    assert covered[0] >= 16 and covered[1] == 0
