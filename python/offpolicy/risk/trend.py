"""A polynomial trend in the returns' mean."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from .._types import Floats

#: Rounding the times to this many slots keeps every slow trend, and bounds the size of the design.
SLOTS = 4096


class Trend(NamedTuple):
    residuals: Floats
    forecast: float
    standard_error: float


def mean_trend(times: Floats, returns: Floats, weights: Floats, target: float, most: int) -> Trend:
    """Weighted least squares on times from 0 to 1. The order is one above Akaike's choice, against bias."""
    slots = np.rint(times * SLOTS).astype(np.intp)
    design = legendre.legvander(np.linspace(-1, 1, SLOTS + 1), most)
    mean = np.average(returns, weights=weights)
    centred = returns - mean
    gram = design.T * np.bincount(slots, weights) @ design + 1e-10 * weights.sum() * np.eye(most + 1)
    sums = design.T @ np.bincount(slots, weights * centred)

    projections = np.linalg.solve(np.linalg.cholesky(gram), sums)
    left = np.maximum(weights @ centred**2 - np.cumsum(projections**2), 1e-300)
    effective = weights.sum() ** 2 / (weights @ weights)
    criterion = effective * np.log(left) + 2 * np.arange(most + 1)
    terms = min(int(criterion.argmin()) + 1, most) + 1

    design = design[:, :terms]
    inverse = np.linalg.inv(gram[:terms, :terms])
    coefficients = inverse @ sums[:terms]
    residuals = centred - (design @ coefficients)[slots]
    future = legendre.legvander(2 * target - 1, terms - 1)[0]
    # The sandwich estimate, with each residual enlarged for its own leverage (HC3).
    own_leverage = weights * np.einsum("ij,ij->i", design @ inverse, design)[slots]
    influence = weights * (design @ inverse @ future)[slots] * residuals / np.maximum(1 - own_leverage, 0.05)
    return Trend(residuals, float(mean + future @ coefficients), float(np.sqrt(influence @ influence)))
