"""UnO's diabetes domain."""

import numpy as np
import offpolicy as op
import pytest


def test_the_truth_is_what_the_weights_estimate():
    problem = op.datasets.diabetes(200_000, rng=0)
    found = op.distribution(problem.log, problem.policy, max_weight=problem.max_weight)
    points = np.linspace(-15, 15, 31)
    assert found.cdf(points) == pytest.approx(problem.truth.cdf(points), abs=0.005)


def test_its_returns_are_near_the_authors(data):
    theirs = np.load(data / "uno" / "diabetes_returns.npy").ravel()
    points = np.linspace(-15, 14.9, 100)
    gaps = op.datasets.diabetes(1).truth.cdf(points) - (theirs[:, None] <= points).mean(0)
    # Kolmogorov's 95% limit for 90 days.
    assert abs(gaps).max() < 1.36 / np.sqrt(90)
