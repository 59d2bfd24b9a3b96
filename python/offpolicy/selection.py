"""Judging an estimator by the policies that it would pick, against their known values."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._types import Floats
from .errors import InputError, whole_number


def _paired(estimates: Any, truths: Any) -> tuple[Floats, Floats]:
    if isinstance(estimates, Mapping) and isinstance(truths, Mapping) and estimates.keys() == truths.keys():
        estimates = [getattr(estimates[name], "value", estimates[name]) for name in truths]
        truths = list(truths.values())
    try:
        both = np.array([estimates, truths], np.float64)
    except (TypeError, ValueError):
        both = np.empty(0)
    if both.ndim != 2 or not both.size or not np.isfinite(both).all():
        raise InputError(
            "Give finite estimates and true values for the same policies: two lists, or two mappings."
        )
    return both[0], both[1]


def _top(estimates: Any, truths: Any, k: int, least: int = 1) -> tuple[Floats, Floats]:
    """The true values of the `k` policies that look best, and of all."""
    estimated, true = _paired(estimates, truths)
    return true[np.argsort(-estimated, kind="stable")[: whole_number("k", k, least, len(true))]], true


def regret(estimates: Any, truths: Any, k: int = 1) -> float:
    """The best true value, less the best among the `k` policies that look best."""
    top, true = _top(estimates, truths, k)
    return float(true.max() - top.max())


def rank_correlation(estimates: Any, truths: Any) -> float:
    """Spearman's correlation of estimated and true values."""
    from scipy.stats import spearmanr

    both = _paired(estimates, truths)
    if not all(np.ptp(values) for values in both):
        raise InputError(
            "Rank correlation is undefined when all the estimates, or all the true values, are equal."
        )
    return float(spearmanr(*both).statistic)


def sharpe_ratio(estimates: Any, truths: Any, k: int, logger_value: float) -> float:
    """The top `k` policies' best gain over the logger, per unit of their spread (Kiyohara et al. 2024)."""
    top, _ = _top(estimates, truths, k, least=2)
    gain = max(float(top.max()) - logger_value, 0.0)
    spread = float(top.std(ddof=1))
    return gain / spread if spread else math.inf if gain else 0.0
