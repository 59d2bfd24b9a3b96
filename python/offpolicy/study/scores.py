"""Scores of an estimator's squared errors.

Each is a mean over seeds, or close to one, which gives its interval.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Flags, Floats


def au_cdf_terms(errors: Floats, z_max: float) -> Floats:
    """Their mean is ∫₀^z_max F(z) dz."""
    return np.maximum(z_max - errors, 0)


def cvar_terms(errors: Floats, alpha: float) -> Floats:
    """Their mean is E[Z | Z ≥ F⁻¹(α)], with the whole atom at the quantile, as the paper defines it."""
    threshold = np.sort(errors, axis=0)[max(int(np.ceil(alpha * len(errors) * (1 - 1e-13))) - 1, 0)]
    with np.errstate(invalid="ignore"):
        terms = threshold + np.maximum(errors - threshold, 0) / (errors >= threshold).mean(0)
    return np.where(np.isinf(threshold), np.inf, terms)


def std_terms(errors: Floats) -> Floats:
    """Their mean is the standard deviation."""
    with np.errstate(invalid="ignore", divide="ignore"):
        squares = (errors - errors.mean(0)) ** 2
        spread = np.sqrt(squares.mean(0))
        return np.where(
            np.isinf(errors).any(0), np.inf, np.where(spread > 0, (spread + squares / spread) / 2, 0)
        )


class Standing(NamedTuple):
    """One score of each estimator, beside the best."""

    value: Floats
    low: Floats
    high: Floats
    relative: Floats
    #: Within the noise of the seeds and the true values; and within that of the seeds alone.
    tied: Flags
    tied_on_seeds: Flags


def standing(terms: Floats, moved: list[Floats], z: float, more_is_better: bool) -> Standing:
    """`terms` is (seeds, estimators). `moved` holds the scores with each truth `z` errors down and up."""
    value = terms.mean(0)
    best = [int(value.argmax() if more_is_better else value.argmin())]
    is_best = value == value[best]
    with np.errstate(all="ignore"):
        margin = np.nan_to_num(z * terms.std(0) / np.sqrt(len(terms) - 1), nan=np.inf, posinf=np.inf)
        gap, from_seeds = value - value[best], z * z * (terms - terms[:, best]).var(0) / (len(terms) - 1)
        from_truths = sum(abs(scores - scores[:, best] - gap).max(0) ** 2 for scores in moved)
        ties = (
            is_best | (np.isfinite(value) & ~(gap * gap > noise))
            for noise in (from_seeds + from_truths, from_seeds)
        )
        relative = np.where(is_best, 1, value / value[best])
        return Standing(value, np.fmax(value - margin, 0), value + margin, relative, *ties)


def explained_share(values: list[object], errors: Floats) -> float:
    """How much of the variance of the errors' ranks a hyperparameter explains, beyond what chance would."""
    from scipy.stats import rankdata

    ranks, groups = rankdata(errors), np.unique(np.array(list(map(str, values))), return_inverse=True)[1]
    if groups.max() >= 10 and all(isinstance(value, int | float) for value in values):
        groups = ((rankdata(values, "min") - 1) * min(10, max(len(values) // 10, 2)) // len(values)).astype(
            np.intp
        )
    sizes = np.bincount(groups)
    count = np.count_nonzero(sizes)
    if count < 2 or count >= len(ranks) or not ranks.var():
        return 0.0
    within = ((ranks - (np.bincount(groups, ranks) / np.maximum(sizes, 1))[groups]) ** 2).sum() / (
        len(ranks) - count
    )
    return max(float(1 - within / ranks.var(ddof=1)), 0.0)
