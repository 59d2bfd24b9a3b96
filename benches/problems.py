"""Hard logs with a known return distribution. The tests use them too."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import offpolicy as op
from measure import DATA
from offpolicy.datasets import Problem
from offpolicy.risk import StepCDF
from scipy.special import expit, ndtri


def _problem(
    weights: Any, rewards: Any, truth: StepCDF, cap: float, ends: tuple[float, float] = (0, 1)
) -> Problem:
    propensity = np.full(len(weights), 1 / max(weights.max(), 1))
    return Problem(
        op.Log(reward=rewards, propensity=propensity, reward_range=ends), weights * propensity, truth, cap
    )


def _coin(rate: float) -> StepCDF:
    return StepCDF(np.array([0.0, 1.0]), np.array([1 - rate, rate]))


@cache
def logistic_normal(mean: float) -> StepCDF:
    levels = (np.arange(200_000) + 0.5) / 200_000
    return StepCDF(expit(mean + np.sqrt(0.89) * ndtri(levels)), np.ones(len(levels)))


def lognormal_weights(rows: int, rng: np.random.Generator, spread: float = 1.5) -> Problem:
    """The weights tilt a standard normal by `spread`, and the reward rises with it. There is no cap."""
    z, noise = rng.normal(size=(2, rows))
    weights, rewards = np.exp(spread * z - spread**2 / 2), expit(0.5 * z + 0.8 * noise - 0.5)
    return _problem(weights, rewards, logistic_normal(0.5 * spread - 0.5), np.inf)


def rare_clicks(rows: int, rng: np.random.Generator) -> Problem:
    heavy = rng.random(rows) < 0.1
    clicks = rng.random(rows) < np.where(heavy, 0.0055, 0.00275)
    return _problem(np.where(heavy, 8.2, 0.2), clicks, _coin(0.82 * 0.0055 + 0.18 * 0.00275), 10)


def rare_huge_weight(rows: int, rng: np.random.Generator) -> Problem:
    """One row in a thousand weighs 300, and is clicked far less than the rest."""
    rare = rng.random(rows) < 1e-3
    clicks = rng.random(rows) < np.where(rare, 0.1, 0.6)
    return _problem(np.where(rare, 300, 0.7 / 0.999), clicks, _coin(0.3 * 0.1 + 0.7 * 0.6), 300)


def diabetes(rows: int, rng: np.random.Generator) -> Problem:
    """The target draws the simulator's returns evenly, and the logger favours the low ones."""
    returns = np.sort(np.load(DATA / "uno" / "diabetes_returns.npy").ravel()).astype(float)
    odds = np.exp(-returns / 8)
    weights, drawn = odds.mean() / odds, rng.choice(len(returns), rows, p=odds / odds.sum())
    truth = StepCDF(returns, np.ones(len(returns)))
    return _problem(weights[drawn], returns[drawn], truth, weights.max(), (-15, 15))


def band_covers(band: op.risk.Band, truth: StepCDF) -> bool:
    """At the truth's steps and the band's, and just below them."""
    points = np.concatenate([truth.quantile(np.linspace(0, 1, 500)), band.worst.pmf()[0], band.best.pmf()[0]])
    points = np.append(points, np.nextafter(points, -np.inf))
    levels = truth.cdf(points)
    return bool(np.all((band.lower(points) <= levels + 1e-9) & (levels - 1e-9 <= band.upper(points))))
