"""The betting interval, against its exact bound."""

import math

import numpy as np
import offpolicy as op
import pytest
from logs import frame, log_of
from scipy import optimize

DATA = frame()
W, R = (DATA["t"] / DATA["p"]).to_numpy(), DATA["r"].to_numpy()


def betting_bound(x, delta):
    def excess(m):
        best = optimize.minimize_scalar(
            lambda bet: -np.log1p(bet * (x / m - 1)).sum(), bounds=(0, 1 - 1e-9), options={"xatol": 1e-10}
        )
        return -best.fun + math.log(delta)

    return optimize.brentq(excess, 1e-9, x.mean())


@pytest.mark.parametrize(("interval", "penalty"), [("guaranteed", 1), ("anytime", 2 * math.sqrt(len(W) + 1))])
def test_the_guaranteed_interval_is_the_betting_bound_or_a_little_wider(interval, penalty):
    found = op.evaluate(log_of(DATA, reward_range=(0, 1)), "t", interval=interval)["IPW"]
    low, high = betting_bound(W * R, 0.025 / penalty), 1 - betting_bound(W * (1 - R), 0.025 / penalty)
    assert low - 1e-5 < found.low <= low + 1e-9
    assert high - 1e-9 <= found.high < high + 1e-5
