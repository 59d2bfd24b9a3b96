"""Scores of an estimator's squared errors.

Each is a mean over seeds, or close to one, which gives its interval.
"""

from __future__ import annotations

from collections.abc import Callable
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
    #: Within the noise of the seeds, the logs and the true values; and within that of the first two.
    tied: Flags
    tied_whatever_the_truths: Flags


@np.errstate(all="ignore")
def standing(
    terms: Floats, moved: list[Floats], by_log: list[list[Floats]], z: float, more_is_better: bool
) -> Standing:
    """`terms` is (seeds, estimators).

    `moved` holds the scores with each truth `z` errors down and up, and `by_log` those under other logs.
    """
    value = terms.mean(0)
    best = [int(value.argmax() if more_is_better else value.argmin())]
    is_best = value == value[best]

    def variance(of: Callable[[Floats], Floats]) -> Floats:
        """Tasks on one log share its luck, so their deviations add."""
        from_logs = sum(sum(of(scores).std(0) for scores in tasks) ** 2 for tasks in by_log)
        return np.asarray(of(terms).var(0) / (len(terms) - 1) + from_logs)

    margin = np.nan_to_num(z * np.sqrt(variance(lambda scores: scores)), nan=np.inf, posinf=np.inf)
    gap = value - value[best]
    from_samples = z * z * variance(lambda scores: scores - scores[:, best])
    from_truths = sum(abs(scores - scores[:, best] - gap).max(0) ** 2 for scores in moved)

    def is_within(noise: Floats) -> Flags:
        return np.asarray(is_best | (np.isfinite(value) & ~(gap * gap > noise)))

    relative = np.where(is_best, 1, value / value[best])
    return Standing(
        value,
        np.fmax(value - margin, 0),
        value + margin,
        relative,
        is_within(from_samples + from_truths),
        is_within(from_samples),
    )


def explained_share(values: list[object], errors: Floats) -> float:
    """How much of the variance of the errors' ranks a hyperparameter explains, beyond what chance would."""
    from scipy.stats import rankdata

    ranks = rankdata(errors)
    groups = np.unique(np.array(list(map(str, values))), return_inverse=True)[1]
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
