"""Plain NumPy versions of what the core computes."""

import numpy as np
import offpolicy as op
from scipy.optimize import brentq, minimize_scalar


def atoms(returns, weights):
    values, places = np.unique(returns, return_inverse=True)
    masses = np.bincount(places, weights) / np.sum(weights)
    return values[masses > 0], masses[masses > 0]


def statistic(own, returns, weights):
    values, masses = atoms(returns, weights)
    reached = np.cumsum(masses)

    def quantile(level):
        return values[min(np.searchsorted(reached, level - 1e-12), len(values) - 1)]

    match own:
        case op.Mean():
            return values @ masses
        case op.Variance():
            return (values - values @ masses) ** 2 @ masses
        case op.Quantile(p):
            return quantile(p)
        case op.IQR(low, high):
            return quantile(high) - quantile(low)
        case op.CVaR(alpha, "lower"):
            return values @ np.diff(np.minimum(reached, alpha), prepend=0) / alpha
        case op.CVaR(alpha, "upper"):
            return -statistic(op.CVaR(alpha), -np.asarray(returns), weights)
    return -masses @ np.log(masses)


def betting_bound(x, threshold):
    """The largest mean of `x` that the plain test rejects."""

    def excess(mean):
        loss = minimize_scalar(
            lambda bet: -np.log1p(bet * (x / mean - 1)).sum(), bounds=(0, 1 - 1e-9), options={"xatol": 1e-10}
        )
        return -loss.fun - threshold

    return brentq(excess, 1e-9 * x.mean(), x.mean(), xtol=1e-12)
