"""Blending estimates of one number, from their covariance alone. docs/methods.md has the reasoning.

Arrays have a line for each segment. The unbiased members come first, and IPW first of all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Flags, Floats
from ..engine.expr import Expr

#: At this many effective units, half of a member's squared distance from the anchor counts as bias.
HALF_TRUST = 300


class Members(NamedTuple):
    """The estimates that `Auto` blends."""

    names: list[str]
    formulas: list[Expr]
    unbiased: int


def needed_sums(formulas: Sequence[Expr], unbiased: int) -> list[Expr]:
    """The members, then each unbiased one plus each later one. Their variances give the covariances."""
    return [
        *formulas,
        *(formulas[first] + formulas[second] for first, second in _pairs(len(formulas), unbiased)),
    ]


def _pairs(count: int, unbiased: int) -> list[tuple[int, int]]:
    return [(first, second) for first in range(unbiased) for second in range(first + 1, count)]


class Blend(NamedTuple):
    #: (segments, members); each line sums to 1.
    shares: Floats
    value: Floats
    #: The least-variance blend of the unbiased members.
    anchor: Floats
    anchor_error: Floats


@np.errstate(all="ignore")
def blend(
    values: Floats, errors: Floats, count: int, unbiased: int, effective: Floats, keeps_ipw: Flags
) -> Blend:
    """`values` and `errors` are those of `needed_sums`, for `count` members."""
    estimates = values[:, :count]
    variances = errors[:, :count] ** 2
    is_usable = np.isfinite(estimates + variances)
    is_usable[:, 0] &= keeps_ipw
    # One unit shows no spread, and then the self-normalised estimate stands alone.
    is_usable[:, 1] |= ~is_usable[:, :unbiased].any(1)
    variances = np.nan_to_num(variances, posinf=0)
    covariance = np.zeros((len(values), unbiased, count))
    covariance[:, range(unbiased), range(unbiased)] = variances[:, :unbiased]
    for (first, second), error in zip(_pairs(count, unbiased), errors[:, count:].T, strict=True):
        covariance[:, first, second] = np.nan_to_num(
            (error**2 - variances[:, first] - variances[:, second]) / 2, posinf=0
        )
        if second < unbiased:
            covariance[:, second, first] = covariance[:, first, second]
    estimates = np.where(is_usable, estimates, 0)

    shares = np.zeros_like(estimates)
    shares[:, :unbiased] = _least_variance(
        covariance[:, :, :unbiased], is_usable[:, :unbiased], 1 / np.maximum(effective, 1)
    )
    anchor = (shares * estimates).sum(1)
    with_anchor = np.einsum("su,sum->sm", shares[:, :unbiased], covariance)
    variance = np.maximum((shares * with_anchor).sum(1, keepdims=True), 0)

    # βⱼ = min(1, uⱼ/(tⱼ + k·dⱼ²)): the step towards member j with the least risk, if k·dⱼ² is its squared
    # bias.
    distance = estimates - anchor[:, None]
    saving = np.where(is_usable, np.maximum(variance - with_anchor, 0), 0)
    saving[:, :unbiased] = 0
    noise = np.maximum(variance - 2 * with_anchor + variances, 0)
    trust = (effective / (effective + HALF_TRUST))[:, None]
    steps = np.where(saving > 0, np.minimum(saving / (noise + trust * distance**2), 1), 0)
    # Each step counts by the variance that it saves.
    steps *= np.nan_to_num(steps * saving / (steps * saving).sum(1, keepdims=True))
    shares = shares * (1 - steps.sum(1, keepdims=True)) + steps
    anchor_error = np.where(np.isfinite(errors[:, 1]), np.sqrt(variance.ravel()), np.nan)
    return Blend(shares, (shares * estimates).sum(1), anchor, anchor_error)


def _least_variance(covariance: Floats, is_usable: Flags, ridge: Floats) -> Floats:
    """a ∝ (S + ridge·diag S)⁻¹·1, solved on the correlation scale."""
    deviations = np.sqrt(np.einsum("smm->sm", covariance))
    deviations = np.maximum(deviations, 1e-8 * deviations.max(1, keepdims=True) + 1e-100)
    correlation = np.clip(covariance / deviations[:, :, None] / deviations[:, None, :], -1, 1)
    is_diagonal = np.eye(covariance.shape[1], dtype=bool)
    both_usable = is_usable[:, :, None] & is_usable[:, None, :]
    system = np.where(is_diagonal, 1 + ridge[:, None, None] + 1e-9, np.where(both_usable, correlation, 0))
    ones = is_usable * deviations.min(1, keepdims=True) / deviations
    shares = np.linalg.solve(system, ones[:, :, None])[:, :, 0] / deviations
    return np.asarray(shares / shares.sum(1, keepdims=True))
