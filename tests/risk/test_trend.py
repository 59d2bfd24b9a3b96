"""Forecasts with the mean's trend taken out."""

import numpy as np
import offpolicy as op
import pytest
from offpolicy.risk.trend import mean_trend
from scipy.stats import norm


def test_it_is_weighted_least_squares(rng):
    times = np.linspace(0, 1, 4097)
    weights = rng.exponential(size=len(times))
    returns = 5 * times**2 + rng.normal(0, 0.1, len(times))
    trend = mean_trend(times, returns, weights, 1.1, most=2)
    line = np.polynomial.Polynomial.fit(times, returns, 2, w=np.sqrt(weights))
    assert trend.forecast == pytest.approx(line(1.1))
    assert trend.residuals == pytest.approx(returns - line(times), abs=1e-8)


def test_a_moving_location_gets_a_narrow_band_that_covers(rng):
    levels = np.arange(1, 100) / 100
    points = norm.ppf(levels, 3 * np.sin(4), 0.1)
    covered = 0
    for _ in range(40):
        returns = 3 * np.sin(np.linspace(0, 4, 1000)) + rng.normal(0, 0.1, 1000)
        band = op.forecast(
            op.Log(reward=returns, propensity=1.0, reward_range=(-4, 4)), 1.0, resamples=400, rng=rng
        )
        covered += np.all((band.lower(points) <= levels) & (levels <= band.upper(points)))
        assert band.upper(points[0] - 0.3) < 0.2 and band.lower(points[-1] + 0.3) > 0.8
    assert covered >= 36


def test_returns_with_few_values_stay_on_them(rng):
    clicks = rng.random(3000) < np.linspace(0.2, 0.7, 3000)
    band = op.forecast(op.Log(reward=clicks, propensity=1.0, reward_range=(0, 1)), 1.0, rng=rng)
    assert band.estimate.pmf()[0].tolist() == [0, 1]
    assert band.lower(0) < 0.3 < band.upper(0)
