"""Lifts in a risk statistic."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from ..errors import InputError, seed_from
from ..inference.intervals import combine, require_resamples
from ..inference.outcome import ZERO_WIDTH
from ..log import Log
from ..results import Estimate
from .distribution import Distribution
from .episodes import Weighted
from .in_memory import UNKNOWN_INFLUENCE
from .statistics import Builtin, Statistic, listed

#: `"auto"` trusts the bootstrap once each tail that the statistic looks at holds this many effective units.
_TAIL_UNITS = 100


def _bootstrap_holds(found: Distribution, statistic: Statistic) -> bool:
    levels = statistic.levels if isinstance(statistic, Builtin) else ()
    tail = min([0.5, *(min(level, 1 - level) for level in levels)])
    return found.diagnostics.reliable and found.diagnostics.effective_sample_size * tail >= _TAIL_UNITS


def risk_lifts(
    log: Log,
    policies: Mapping[Any, Any],
    baseline: Any,
    statistic: Statistic,
    relative: bool,
    interval: str | None,
    delta: float,
    resamples: int,
    max_weight: float | None,
    rng: Any,
) -> list[Estimate]:
    if interval in ("normal", "cressie-read"):
        raise InputError(f"interval={interval!r} is for the mean. Use 'auto', 'bootstrap' or 'guaranteed'.")
    if log.skips_bad_rows:
        raise InputError("Policies could skip different rows, which would unpair them. Clean the log first.")
    (statistic,), seed, delta = listed(statistic), seed_from(rng), delta / len(policies)
    base = Distribution(Weighted(log, baseline, max_weight, None, seed))
    base_draws: Any = None

    def lift(own: Any, other: Any) -> Any:
        with np.errstate(all="ignore"):
            return np.divide(own - other, abs(other)) if relative else own - other

    def guaranteed(found: Distribution) -> tuple[float, float, str | None]:
        pair = [
            each.bounds(statistic, confidence=1 - delta / 2, anytime=interval == "anytime")[statistic]
            for each in (found, base)
        ]
        with np.errstate(all="ignore"):
            ends = combine(
                ["divide", ["subtract", 0, 1], ["abs", 1]] if relative else ["subtract", 0, 1],
                np.array([[[each.low], [each.high]] for each in pair]),
            )
        return (
            float(ends[0, 0]),
            float(ends[1, 0]),
            pair[0].method if pair[0].method == pair[1].method else "approximate",
        )

    estimates = []
    for name, policy in policies.items():
        found = Distribution(Weighted(log, policy, max_weight, None, seed))
        value = float(lift(found.statistic(statistic), base.statistic(statistic)))
        low, high, method = math.nan, math.nan, None
        if interval == "bootstrap" or (
            interval == "auto" and _bootstrap_holds(found, statistic) and _bootstrap_holds(base, statistic)
        ):
            require_resamples(resamples, delta)
            base_draws = (
                base.replicates([statistic], resamples, seed)[1][0] if base_draws is None else base_draws
            )
            draws = lift(found.replicates([statistic], resamples, seed)[1][0], base_draws)
            low, high, corrected = _core.bca(value, draws, UNKNOWN_INFLUENCE, delta)
            method = "bootstrap" if corrected else "percentile"
        if interval in ("guaranteed", "anytime"):
            low, high, method = guaranteed(found)
        elif interval == "auto" and method != "bootstrap":
            try:
                low, high, method = guaranteed(found)
            except InputError:  # Nothing is declared that could bound it.
                low, high, method = -math.inf, math.inf, "approximate"
        reasons = [
            *found.diagnostics.reasons,
            *base.diagnostics.reasons,
            *[ZERO_WIDTH] * (low == high and method == "percentile"),
        ]
        reasons += ["The lift is undefined: the baseline's value is 0."] * (not math.isfinite(value))
        estimates.append(
            Estimate(
                {"policy": name},
                value,
                low,
                high,
                method,
                math.nan,
                tuple(dict.fromkeys(reasons)),
                (),
                {},
                found.diagnostics,
            )
        )
    return estimates
