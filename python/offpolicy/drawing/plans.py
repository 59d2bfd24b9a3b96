"""Pictures of a plan and of an audit."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, NullFormatter

from ..results import Audit, SamplePlan
from .canvas import as_percent, axes, label_rows, panels
from .estimates import MOST_ROWS


def sample_plan(plan: SamplePlan, ax: Any = None) -> Any:
    """The units for each lift and, on new axes, for each rate of exploration."""
    if ax is None and plan.exploration:
        ax, below = panels([3.2, 3.2])
        _exploration(plan, below)
    ax = axes(ax, "lift to detect", "units needed")
    ax.loglog(plan.curve_lifts, plan.curve_units, label=f"for a power of {plan.power:g}")
    ax.plot(plan.lift, plan.units, "o", color="C0")
    ax.axhline(plan.pilot_units, color="0.35", linestyle="--", label="the pilot")
    ticks = plan.lift * np.array([0.25, 0.5, 1, 2, 4])
    ax.set_xticks(ticks, list(map(as_percent, ticks)))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))
    ax.legend()
    return ax


def _exploration(plan: SamplePlan, ax: Any) -> None:
    axes(ax, "reward lost while logging", "units needed")
    costs = [each.cost for each in plan.exploration]
    ax.plot(
        costs, [each.units for each in plan.exploration], "o-", markersize=4, label="by rate of exploration"
    )
    for rate, units, cost in plan.exploration[::2]:
        ax.annotate(f"{rate:.0%}", (cost, units), xytext=(5, 5), textcoords="offset points", fontsize="small")
    ax.plot(0, plan.units, "s", color="0.2", label="today's logger")
    ax.margins(0.08, 0.15)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_formatter(as_percent)
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))
    ax.legend()


def mean_weights(audit: Audit, ax: Any = None) -> Any:
    """Places with a finding are red, and come first if there are too many to show."""
    weights = audit.mean_weights
    faulty = {finding.place for finding in audit.findings}
    rows = range(len(weights.places))
    shown = sorted(sorted(rows, key=lambda row: weights.places[row] not in faulty)[:MOST_ROWS])
    ax = axes(ax, "mean weight, which should be 1", rows=len(shown))
    for place, row in enumerate(shown):
        colour = "C3" if weights.places[row] in faulty else "C0"
        ax.plot([weights.low[row], weights.high[row]], [place, place], color=colour, linewidth=2)
        ax.plot(weights.value[row], place, "o", color=colour)
    ax.axvline(1, color="0.3", linewidth=1)
    label_rows(ax, [weights.places[row] for row in shown])
    return ax
