"""Plots that take passes of their own over a log. Every result also has its own `plot`."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from . import drawing
from .errors import ReliabilityWarning, seed_from
from .estimators import DR, IPW
from .evaluation import evaluate
from .log import Log
from .models.folds import Folds
from .risk.distribution import distribution
from .risk.episodes import Episodes
from .risk.statistics import Mean, Statistic
from .risk.weighted import WeightedEpisodes


@contextmanager
def _quietly() -> Iterator[None]:
    """These plots exist to show how unreliable some estimates are."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReliabilityWarning)
        yield


def weights(log: Log, policy: Any, ax: Any = None) -> Any:
    """The share of episodes, and of all weight, at each size of weight."""
    weighted = WeightedEpisodes(log, policy)
    top = min(weighted.diagnostics.max_weight, 1e300) or 1.0
    edges = np.geomspace(min(1e-3, top / 100), top * 1.001, 41)

    def count(episodes: Episodes, _: int) -> dict[str, Any]:
        positive = episodes.masses[episodes.masses > 0]
        places = np.searchsorted(edges[1:-1], positive)
        return {
            "counts": np.bincount(places, None, 40),
            "masses": np.bincount(places, positive, 40),
            "episodes": len(episodes.masses),
        }

    sums = weighted.reduce(count, lambda a, b: {name: a[name] + b[name] for name in a}, exponent=0.0)
    shares = sums["counts"] / sums["episodes"]
    masses = sums["masses"]
    label = "of episodes"
    if sums["counts"].sum() < sums["episodes"]:
        label += f" (another {1 - shares.sum():.0%} have weight 0)"
    ax = drawing.axes(ax, "weight" if log.sample_weight is None else "weight × sample weight", "share")
    ax.stairs(shares, edges, fill=True, alpha=0.5, label=label)
    ax.stairs(masses / (masses.sum() or 1), edges, color="C1", linewidth=1.5, label="of all weight")
    ax.set(xscale="log", title=drawing.effective_size(weighted.diagnostics))
    ax.legend()
    return ax


def clipping(log: Log, policy: Any, estimator: IPW | DR | None = None, ax: Any = None, **options: Any) -> Any:
    """The estimate and its normal interval against the clipping threshold. `options` go to `evaluate`."""
    log.single_reward("This plot")
    with _quietly():
        largest = evaluate(log, policy, IPW(), interval=None, **options).diagnostics.max_weight
        thresholds = np.geomspace(1, min(max(largest, 2), 1e12), 20).tolist()
        clipped = {str(clip): replace(estimator or IPW(), clip=clip) for clip in thresholds}
        estimates = evaluate(log, policy, clipped, **{"interval": "normal", **options}).estimates
    return drawing.ribbons(
        thresholds,
        {"normal interval, without the bias": estimates},
        "clipping threshold",
        type(estimator or IPW()).__name__,
        ax,
    )


def sample_size(
    log: Log,
    policy: Any,
    statistic: Statistic = Mean(),
    methods: Sequence[str] = ("guaranteed", "bootstrap"),
    ax: Any = None,
    *,
    confidence: float = 0.95,
    rng: Any = None,
    **options: Any,
) -> Any:
    """A statistic's bounds on nested random parts of the log. `options` go to `distribution`."""
    seed = seed_from(rng)
    lots = Folds(1, seed, log.structure.unit_keys, steps=log.structure.steps)

    def part(share: float) -> Log:
        return log.filtered(lots.keys, lambda batch: lots.lots(batch) < share * 2.0**64)

    with _quietly():
        whole = distribution(log, policy, **options)
        shares = np.geomspace(min(100 * max(1 / whole.diagnostics.effective_sample_size, 1e-6), 0.5), 1, 7)[
            :-1
        ].tolist()
        parts = [*(distribution(part(share), policy, **options) for share in shares), whole]
    series = {
        method: [
            each.bounds(statistic, method=method, confidence=confidence, rng=seed)[statistic]
            for each in parts
        ]
        for method in methods
    }
    return drawing.ribbons(
        [each.diagnostics.units for each in parts], series, "independent units", str(statistic), ax
    )
