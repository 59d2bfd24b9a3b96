"""Pictures of returns and of weights."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from ..results import Diagnostics
from ..risk.band import Band
from ..risk.cdf import StepCDF
from .canvas import DASHES, POINTS, axes, text


def cdfs(curves: Mapping[str, StepCDF], band: Band | None, ax: Any = None) -> Any:
    ax = axes(ax, "return", "probability of at most this return")
    points = np.unique([curve.quantile(np.linspace(0, 1, POINTS)) for curve in curves.values()])
    ends = (
        []
        if band is None
        else [
            end for edge in (band.worst, band.best) for end in edge.core.values[[0, -1]] if np.isfinite(end)
        ]
    )
    low, high = min([points[0], *ends]), max([points[-1], *ends])
    margin = 0.03 * (high - low or 1)
    points = np.union1d(points, np.append(np.linspace(low - margin, high + margin, POINTS), ends))
    for (name, curve), colour, dashes in zip(curves.items(), cycle(("C0", "0.35", "C1")), cycle(DASHES)):
        ax.step(points, curve.cdf(points), dashes, where="post", color=colour, label=text(name))
    if band is not None:
        label = f"{100 * band.confidence:.4g}% band ({band.method})"
        ax.fill_between(
            points,
            band.lower(points),
            band.upper(points),
            step="post",
            color="C0",
            alpha=0.2,
            linewidth=0,
            label=label,
        )
    ax.legend(loc="lower right" if next(iter(curves.values())).cdf((low + high) / 2) > 0.5 else "upper left")
    return ax


def effective_size(diagnostics: Diagnostics) -> str:
    return f"Effective sample size {diagnostics.effective_sample_size:,.0f} of {diagnostics.units:,}"


def largest_weights(diagnostics: Diagnostics, ax: Any = None) -> Any:
    ax = axes(ax, "rank among the weights", "weight")
    weights = [weight for weight in diagnostics.largest_weights if 0 < weight < np.inf] or [1.0]
    ax.loglog(np.arange(1, len(weights) + 1), weights, "o", markersize=4, label="largest weights")
    ax.axhline(1, color="0.35", linestyle="--", label="expected mean")
    ax.set_title(effective_size(diagnostics))
    ax.legend()
    return ax
