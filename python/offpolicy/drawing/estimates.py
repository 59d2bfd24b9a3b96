"""Pictures of estimates and lifts, with a panel for each metric."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from matplotlib.dates import ConciseDateFormatter

from ..results import Estimate, Evaluation, Lift
from ..results.estimate import worded
from .canvas import as_percent, axes, label_rows, panels, text

MOST_ROWS = 40
_MOST_LINES = 8
_VERDICT_COLOURS = {"better": "#1a7f37", "worse": "#b42318", "cannot tell": "0.4"}


def by_metric(result: Evaluation) -> dict[Any, list[Estimate]]:
    """What each panel shows. A result with one metric has the key `None`."""
    grouped: dict[Any, list[Estimate]] = {}
    for estimate in result.estimates if result.is_trend else result.first(MOST_ROWS * 10):
        grouped.setdefault(estimate.key.get("metric"), []).append(estimate)
    return grouped


def estimates(result: Evaluation, ax: Any = None) -> Any:
    """Returns the first panel. Axes that the caller gives take all the metrics."""
    grouped = by_metric(result)
    if ax is not None:
        return panel([each for group in grouped.values() for each in group], result.is_trend, ax)
    new = panels([height(group, result.is_trend) for group in grouped.values()])
    for group, each in zip(grouped.values(), new, strict=True):
        panel(group, result.is_trend, each)
    return new[0]


def height(group: Sequence[Estimate], is_trend: bool) -> float:
    return 2.9 if is_trend else 1.2 + 0.3 * min(len(group), MOST_ROWS)


def panel(group: Sequence[Estimate], is_trend: bool, ax: Any) -> Any:
    metrics = {estimate.key.get("metric") for estimate in group}
    has_title = len(metrics) == 1 and None not in metrics
    unlabelled = ["metric"] if has_title else []
    if is_trend:
        _trend(group, [*unlabelled, "segment"], ax)
    else:
        intervals(group[:MOST_ROWS], ax, unlabelled)
    first = group[0]
    title = worded(first.key["metric"]) if has_title else ""
    if isinstance(first, Lift):
        _mark_lifts(first, len(metrics) == 1, is_trend, ax)
        if first.direction < 0 and len(metrics) == 1:
            title = f"{title} (less is better)".strip()
    if len(group) > MOST_ROWS and not is_trend:
        title = f"{title} (the first {MOST_ROWS})".strip()
    ax.set_title(text(title), loc="left", fontweight="bold")
    return ax


def _mark_lifts(first: Lift, has_one_margin: bool, is_vertical: bool, ax: Any) -> None:
    axis = ax.yaxis if is_vertical else ax.xaxis
    line = ax.axhline if is_vertical else ax.axvline
    line(0, color="0.3", linewidth=1)
    label = "lift over the baseline"
    if first.margin and has_one_margin:
        line(-first.direction * first.margin, color=_VERDICT_COLOURS["worse"], linewidth=1, linestyle="--")
        label = "lift (dashed: tolerated)"
    axis.set_label_text(label)
    if first.is_relative:
        axis.set_major_formatter(as_percent)


def _label(estimate: Estimate, unlabelled: Sequence[str]) -> str:
    return ", ".join(worded(label) for axis, label in estimate.key.items() if axis not in unlabelled)


def _within_view(group: Sequence[Estimate]) -> Any:
    """(estimates, 3): low, value and high, with an infinite end cut a little beyond the finite ones."""
    numbers = np.array([(estimate.low, estimate.value, estimate.high) for estimate in group])
    finite = numbers[np.isfinite(numbers)] if np.isfinite(numbers).any() else np.zeros(1)
    reach = 0.1 * (np.ptp(finite) or 1)
    return numbers.clip(finite.min() - reach, finite.max() + reach)


def _colour(estimate: Estimate) -> str:
    if not estimate.reliable:
        return "C1"
    return _VERDICT_COLOURS[estimate.verdict] if isinstance(estimate, Lift) else "C0"


def intervals(group: Sequence[Estimate], ax: Any = None, unlabelled: Sequence[str] = ()) -> Any:
    ax = axes(ax, "value", rows=len(group))
    for row, (estimate, (low, value, high)) in enumerate(zip(group, _within_view(group), strict=True)):
        colour = _colour(estimate)
        ax.plot([low, high], [row, row], color=colour, linewidth=2, solid_capstyle="butt")
        for end, place, arrow in ((estimate.low, low, "<"), (estimate.high, high, ">")):
            ax.plot(place, row, "|" if np.isfinite(end) else arrow, color=colour, markersize=8)
        ax.plot(value, row, "o", color=colour)
    labels = [_label(each, unlabelled) + ("" if each.reliable else " (unreliable)") for each in group]
    label_rows(ax, labels)
    return ax


def _trend(group: Sequence[Estimate], unlabelled: Sequence[str], ax: Any) -> None:
    """A line with a band for each policy or estimator. Rows with no time have no place on it."""
    axes(ax, "", "value")
    lines: dict[str, list[Estimate]] = {}
    for estimate in group:
        if estimate.key["segment"] is not None:
            lines.setdefault(_label(estimate, unlabelled), []).append(estimate)
    for index, (name, line) in enumerate(list(lines.items())[:_MOST_LINES]):
        periods = np.array([estimate.key["segment"] for estimate in line])
        low, value, high = _within_view(line).T
        is_doubtful = np.array([not estimate.reliable for estimate in line])
        colour = f"C{index}"
        ax.fill_between(periods, low, high, color=colour, alpha=0.15, linewidth=0)
        ax.plot(periods, value, "o-", color=colour, markersize=3, label=text(name))
        ax.plot(periods[is_doubtful], value[is_doubtful], "x", color="0.1")
    if not all(estimate.reliable for estimate in group):
        ax.plot([], [], "x", color="0.1", label="unreliable")
    if isinstance(group[0].key["segment"], date):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    title = f"the first {_MOST_LINES}" if len(lines) > _MOST_LINES else None
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=4,
        frameon=False,
        fontsize="small",
        title=title,
        borderaxespad=0,
    )


def ribbons(
    x: Sequence[float], series: Mapping[str, Sequence[Estimate]], x_label: str, y_label: str, ax: Any = None
) -> Any:
    ax = axes(ax, x_label, y_label)
    for index, (name, estimates) in enumerate(series.items()):
        low, value, high = np.array(
            [(estimate.low, estimate.value, estimate.high) for estimate in estimates]
        ).T
        ax.fill_between(x, low, high, color=f"C{index}", alpha=0.22, linewidth=0, label=text(name))
        ax.plot(x, value, "o-", color="0.2", markersize=3, linewidth=1)
    ax.set_xscale("log")
    ax.legend()
    return ax
