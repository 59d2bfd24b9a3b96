"""Estimators with marginal or given weights."""

import numpy as np
import offpolicy as op
from logs import frame, numbers, weighted
from numpy.testing import assert_allclose
from offpolicy import estimators as est
from pytest import approx

DATA = frame()
W, R = (DATA["t"] / DATA["p"]).to_numpy(), DATA["r"].to_numpy()


def test_marginalised_estimators(rng):
    r, rho, d, q, v = rng.random((5, 200, 3))
    gamma, later = 0.9 ** np.arange(3), np.pad(v[:, 1:], ((0, 0), (0, 1)))
    estimators = {
        "state": est.MarginalIPW(d, state_only=True),
        "normalised": est.MarginalIPW(d, normalize=True),
        "DR": est.MarginalDR(d, model=op.Predictions(q, v)),
    }
    found = op.evaluate(*weighted(rho, r, discount=0.9), estimators)
    expected = [
        (d * rho * r).mean(0) @ gamma,
        ((d * r).sum(0) / d.sum(0)) @ gamma,
        v[:, 0].mean() + (d * (r + 0.9 * later - q)).mean(0) @ gamma,
    ]
    assert numbers(found)[:, 0] == approx(expected)


def test_density_ratios_and_given_weights():
    by_density = op.evaluate(op.Log(reward=R, density=DATA["p"] * 9), DATA["t"] * 9, interval="normal")
    given = op.evaluate(op.Log(reward=R), op.policies.Weights(W), interval="normal")
    assert_allclose(numbers(by_density), numbers(given))
    assert given["IPW"].value == approx((W * R).mean())
