"""The UnO paper's two specialised baselines, for returns in [0, top]."""

from __future__ import annotations

from typing import Any

import numpy as np


def _lower_bound(x: Any, delta: float) -> float:
    """Empirical Bernstein on truncated draws. The first twentieth picks the truncation."""
    held_out, kept = np.split(x, [max(len(x) // 20, 2)])
    n, log = len(kept), np.log(2 / delta)

    def bound(sample: Any, ceiling: float) -> float:
        cut = np.minimum(sample, ceiling)
        return float(cut.mean() - 7 * ceiling * log / (3 * (n - 1)) - np.sqrt(2 * log * cut.var(ddof=1) / n))

    ceilings = np.quantile(held_out, np.linspace(0.5, 1, 21))
    return max(bound(kept, max(ceilings, key=lambda ceiling: bound(held_out, ceiling))), 0)


def thomas_mean(weights: Any, returns: Any, top: float, delta: float) -> tuple[float, float]:
    """Thomas, Theocharous and Ghavamzadeh (2015)."""
    return _lower_bound(weights * returns, delta / 2), top - _lower_bound(
        weights * (top - returns), delta / 2
    )


def chandak_variance(weights: Any, returns: Any, top: float, delta: float) -> tuple[float, float]:
    """Chandak, Shankar and Thomas (2021): bounds on the first two moments, combined."""
    mean, square = (thomas_mean(weights, returns**power, top**power, delta / 2) for power in (1, 2))
    return max(square[0] - mean[1] ** 2, 0), min(square[1] - mean[0] ** 2, top**2 / 4)
