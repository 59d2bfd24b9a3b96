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
from .levels import steps_through
from .trend import SLOTS, mean_trend
from .weighted import WeightedEpisodes

_KEYS = 512
_HIGHEST_ORDER = 24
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
    slots = np.rint(times * SLOTS).astype(np.intp)
    design = basis(np.arange(SLOTS + 1) / SLOTS)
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
    regressors = np.empty((len(times), len(future) + 1))
    leverage = np.empty(len(times))
    design = regressors[:, :-1]
    gram = np.zeros((len(future),) * 2)
    sums = np.zeros((len(future), len(average)))
    for rows in chunks:
        design[rows] = basis(times[rows])
        regressors[rows, -1] = weights[rows] - 1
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


class _Keyed(NamedTuple):
    """Values, by the points at which their CDF is forecast."""

    keys: Floats
    #: Each episode's first key that is no less than its value.
    places: Codes
    #: The CDF of the whole log at each key.
    average: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> _Keyed:
        pooled = StepCDF(*_core.sort_pairs(values, weights))
        keys = np.unique(pooled.quantile(np.linspace(0, 1, _KEYS)))
        return cls(keys, _core.bins_of(np.nextafter(keys[:-1], np.inf), values), pooled.cdf(keys))


class _Series(NamedTuple):
    """The episodes, at times from 0 to 1."""

    times: Floats
    weights: Floats
    #: The time to forecast.
    target: float
    basis: str

    def _terms(self, order: int) -> Callable[[Floats], Floats]:
        scale = self.target if self.basis == "cosine" else 1
        return lambda times: _basis(self.basis, times / scale, order)

    def order_for(self, keyed: _Keyed, most: int) -> int:
        probes = np.linspace(0, len(keyed.keys) - 1, 9)[1:-1].astype(int)
        responses = (self.weights * ((keyed.places <= probe) - keyed.average[probe]) for probe in probes)
        return _chosen_order(self._terms(most), self.times, responses)

    def predict(self, keyed: _Keyed, order: int, resamples: int, seed: int) -> tuple[Floats, Floats]:
        """The CDF at the keys, and its largest change in each resample."""
        within_limit("Episodes × order", len(self.times) * (order + 2), 2**28, "Use a sample of the log.")
        terms = self._terms(order)
        future = terms(np.array([self.target]))[0]
        coefficients, regressors, leverage = _fit(
            terms, self.times, self.weights, keyed.places, keyed.average, future
        )
        slopes = np.ascontiguousarray(np.column_stack([coefficients.T, keyed.average]))
        regression = Regression(self.weights, keyed.places, leverage, regressors, slopes)
        return future @ coefficients, _core.drift_deviations(regression, resamples, seed)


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
    Where that needs fewer terms once a trend in the mean is taken out, it forecasts the two apart.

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
    series = _Series(times, weights, target, basis)
    seed = seed_from(rng)

    keyed = _Keyed.of(returns, weights)
    centre = spread = 0.0
    if order is None:
        order = series.order_for(keyed, most)
        if basis == "polynomial" and order > 1:
            # A drifting location makes F(v) nearly a step in time, which polynomials fit badly.
            # The mean is smoother, so it needs no higher an order.
            trend = mean_trend(times, returns, weights, target, order)
            detrended = _Keyed.of(trend.residuals, weights)
            if (lower_order := series.order_for(detrended, most)) < order:
                keyed = detrended
                order = lower_order
                # The trend's interval and the residuals' band share the error rate.
                rate = rate.split(among=2)
                centre = trend.forecast
                spread = rate.normal_errors * trend.standard_error
    predicted, deviations = series.predict(keyed, order, resamples, seed)
    margin = float(np.quantile(deviations, rate.confidence))
    low, high = weighted.grounds.setting.range

    def steps(values: Floats, levels: Floats) -> StepCDF:
        return steps_through(values.clip(low, high), levels)

    keys = keyed.keys + centre
    rising = np.maximum.accumulate(predicted)
    falling = np.minimum.accumulate(predicted[::-1])[::-1]
    worst = steps(np.append(low, keys - spread), falling + margin)
    best = steps(np.append(keys + spread, high), rising - margin)
    estimate = steps(keys, ((rising + falling) / 2)[:-1])
    return Band(worst, best, estimate, "approximate", confidence, weighted.diagnostics, caveats=(_CAVEAT,))
