"""The CDF of a future episode, in a world that drifts smoothly."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Codes, Floats
from ..errors import InputError, number_in, one_of, seed_from, whole_number, within_limit
from ..inference.error_rate import ErrorRate
from ..intervals.base import RESAMPLES, Options
from ..intervals.bootstrap import require_resamples
from ..log import Log
from .band import Band
from .cdf import StepCDF
from .weighted import WeightedEpisodes

_KEYS = 512
_HIGHEST_ORDER = 24
_SLOTS = 4096
_CHUNK = 1 << 15
_CAVEAT = "The band assumes that the basis captures the drift."


class Regression(NamedTuple):
    """The core reads these by name: see `rust/core/src/risk/drift.rs`."""

    weights: Floats
    keys: Codes
    leverage: Floats
    design: Floats
    coefficients: Floats


def _basis(kind: str, times: Floats, order: int) -> Floats:
    """On times scaled so that the log spans 0 to 1."""
    if kind == "cosine":
        return np.cos(np.pi * np.outer(times, np.arange(order + 1)))
    return np.asarray(np.polynomial.legendre.legvander(2 * times - 1, order), np.float64)


def _chosen_order(basis: Callable[[Floats], Floats], times: Floats, responses: Iterable[Floats]) -> int:
    """The order that Akaike's criterion picks for some points of the CDF, and one more against bias."""
    # Rounding the times keeps every slow trend, and bounds the size of the design.
    slots = np.rint(times * _SLOTS).astype(np.intp)
    design = basis(np.arange(_SLOTS + 1) / _SLOTS)
    gram = design.T * np.bincount(slots) @ design
    sums, squares = zip(*((np.bincount(slots, y), y @ y) for y in responses), strict=True)
    # The ridge keeps bunched times, which cannot tell high orders apart, from making it singular.
    root = np.linalg.cholesky(gram + 1e-10 * len(times) * np.eye(len(gram)))
    projections = np.linalg.solve(root, design.T @ np.transpose(sums))
    left = np.maximum(squares - np.cumsum(projections**2, axis=0), 1e-300)
    criterion = len(times) * np.log(left).mean(1) + 2 * np.arange(design.shape[1])
    return min(int(criterion.argmin()) + 1, design.shape[1] - 1)


def _fit(
    basis: Callable[[Floats], Floats],
    times: Floats,
    weights: Floats,
    places: Codes,
    average: Floats,
    future: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Least squares at every key: the coefficients, the regressors, and each episode's leverage."""
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(times), _CHUNK)]
    regressors, leverage = np.empty((len(times), len(future) + 1)), np.empty(len(times))
    design, gram, sums = (
        regressors[:, :-1],
        np.zeros((len(future),) * 2),
        np.zeros((len(future), len(average))),
    )
    for rows in chunks:
        design[rows], regressors[rows, -1] = basis(times[rows]), weights[rows] - 1
        gram += design[rows].T @ design[rows]
        jumps = [np.bincount(places[rows], column * weights[rows], len(average)) for column in design[rows].T]
        # w − 1 has mean 0 at every time, and as a control variate it takes the weights' noise out of the CDF.
        sums += np.cumsum(jumps, 1) - np.outer(regressors[rows, -1] @ design[rows], average)
    inverse = np.linalg.pinv(gram, 1e-12, hermitian=True)
    for rows in chunks:
        # A residual is smaller than its error by about 1 − its own leverage.
        projected = design[rows] @ inverse
        leverage[rows] = (
            projected @ future / np.maximum(1 - np.einsum("ij,ij->i", projected, design[rows]), 0.05)
        )
    return inverse @ sums, regressors, leverage


def forecast(
    log: Log,
    policy: Any,
    *,
    ahead: float = 1,
    basis: str = "polynomial",
    order: int | None = None,
    confidence: float = 0.95,
    resamples: int = RESAMPLES,
    rng: Any = None,
) -> Band:
    """Forecasts the CDF of a later episode, with an approximate wild-bootstrap band.

    At each return v it regresses w·1{G ≤ v} on the log's `time` (by default, the episodes' order).

    Args:
        ahead: How far past the last episode, in mean gaps between episodes.
        basis: `"polynomial"`, or the paper's `"cosine"`, which is flat at the forecast.
        order: The highest degree or frequency; by default, chosen from the data. 0 ignores drift.
    """
    one_of("basis", basis, ("polynomial", "cosine"))
    rate = ErrorRate.of(confidence)
    require_resamples(Options.checked(resamples).resamples, tail=rate.delta)
    weighted = WeightedEpisodes(log, policy)
    if weighted.is_pooled:
        raise InputError("forecast needs independent episodes, with no clusters or sample weights.")
    returns, weights, _, _, times = weighted.collect(with_times=True)
    assert times is not None
    count = len(returns)
    weights = weights / weights.mean()
    most = min(_HIGHEST_ORDER, len(np.unique(times)) - 1, count // 20)
    if most < 1:
        raise InputError("forecast needs at least 20 episodes, at more than one time.")
    order = None if order is None else whole_number("order", order, 0, min(count - 2, 200))
    times = (times - times.min()) / np.ptp(times)
    target = 1 + number_in("ahead", ahead, 0, np.inf, "[)") / (count - 1)
    scale = target if basis == "cosine" else 1

    pooled = StepCDF(*_core.sort_pairs(returns, weights))
    keys = np.unique(pooled.quantile(np.linspace(0, 1, _KEYS)))
    places, average = _core.bins_of(np.nextafter(keys[:-1], np.inf), returns), pooled.cdf(keys)
    if order is None:
        probes = np.linspace(0, len(keys) - 1, 9)[1:-1].astype(int)
        responses = (weights * ((places <= probe) - average[probe]) for probe in probes)
        order = _chosen_order(lambda at: _basis(basis, at / scale, most), times, responses)
    within_limit("Episodes × order", count * (order + 2), 2**28, "Use a sample of the log.")
    future = _basis(basis, np.array([target / scale]), order)[0]
    coefficients, regressors, leverage = _fit(
        lambda at: _basis(basis, at / scale, order), times, weights, places, average, future
    )
    predicted = future @ coefficients
    slopes = np.ascontiguousarray(np.column_stack([coefficients.T, average]))
    regression = Regression(weights, places, leverage, regressors, slopes)
    margin = float(
        np.quantile(_core.drift_deviations(regression, resamples, seed_from(rng)), rate.confidence)
    )
    low, high = weighted.grounds.setting.range

    def steps(values: Floats, levels: Floats) -> StepCDF:
        masses = np.diff(np.clip(levels, 0, 1), prepend=0, append=1)
        return StepCDF(values[masses > 0], masses[masses > 0], 1.0)

    rising, falling = np.maximum.accumulate(predicted), np.minimum.accumulate(predicted[::-1])[::-1]
    worst, best = steps(np.append(low, keys), falling + margin), steps(np.append(keys, high), rising - margin)
    estimate = steps(keys, ((rising + falling) / 2)[:-1])
    return Band(worst, best, estimate, "approximate", confidence, weighted.diagnostics, caveats=(_CAVEAT,))
