"""Drawing results. Importing this imports Matplotlib."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from ._types import Floats
from .results import Comparison, Diagnostics, Estimate, Evaluation
from .risk.band import Band, Bounds
from .risk.cdf import Curves, StepCDF
from .study.pictures import ErrorCdfs, ErrorDensities, ErrorsAgainst
from .study.table import Table
from .tables import printable

_POINTS = 2000
_DASHES = ("-", "--", "-.", ":")


def draw(picture: Any, ax: Any) -> Any:
    """Draws a result, or a picture that one has described."""
    match picture:
        case Comparison():
            return lifts(picture, ax)
        case Evaluation():
            return intervals(picture.first(), ax)
        case Bounds():
            return intervals(picture.estimates, ax)
        case Estimate():
            return intervals([picture], ax)
        case Diagnostics():
            return largest_weights(picture, ax)
        case StepCDF():
            return cdfs({"estimate": picture}, None, ax)
        case Band():
            return cdfs({"estimate": picture.estimate}, picture, ax)
        case Curves():
            return cdfs(picture.curves, picture.band, ax)
        case Table():
            return bars(picture, ax)
        case ErrorCdfs():
            return error_cdfs(picture.errors, picture.z_max, ax)
        case ErrorDensities():
            return error_densities(picture.errors, ax)
        case ErrorsAgainst():
            return errors_against(picture.values, picture.errors, picture.name, picture.estimator, ax)
    raise TypeError(f"There is no picture of a {type(picture).__name__}.")


def text(label: Any) -> str:
    """Matplotlib reads dollars as mathematics, and drops a legend entry that starts with `_`."""
    plain = printable(label).replace("$", r"\$")
    return " " + plain if plain.startswith("_") else plain


def axes(ax: Any, x: str = "", y: str = "", rows: int | None = None) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(7, 4.2 if rows is None else 1.1 + 0.33 * rows), layout="constrained")[1]
    ax.set(xlabel=text(x), ylabel=text(y))
    ax.grid(alpha=0.25, axis="both" if rows is None else "x")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _rows(ax: Any, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), list(map(text, labels)))
    ax.set_ylim(len(labels) - 0.4, -0.6)


def intervals(estimates: Sequence[Estimate], ax: Any = None) -> Any:
    ax = axes(ax, "value", rows=len(estimates))
    numbers = np.array([(estimate.low, estimate.value, estimate.high) for estimate in estimates])
    finite = numbers[np.isfinite(numbers)] if np.isfinite(numbers).any() else np.zeros(1)
    reach = 0.1 * (np.ptp(finite) or 1)
    for row, (estimate, (low, value, high)) in enumerate(
        zip(estimates, numbers.clip(finite.min() - reach, finite.max() + reach), strict=True)
    ):
        colour = "C0" if estimate.reliable else "C3"
        ax.plot([low, high], [row, row], color=colour, linewidth=2, solid_capstyle="butt")
        for end, place, arrow in ((estimate.low, low, "<"), (estimate.high, high, ">")):
            ax.plot(place, row, "|" if np.isfinite(end) else arrow, color=colour, markersize=8)
        ax.plot(value, row, "o", color=colour)
    _rows(
        ax,
        [estimate.label if estimate.reliable else f"{estimate.label} (unreliable)" for estimate in estimates],
    )
    return ax


def lifts(comparison: Comparison, ax: Any = None) -> Any:
    ax = intervals(comparison.first(), ax)
    ax.axvline(0, color="0.3", linewidth=1)
    ax.set_xlabel("lift over the baseline")
    return ax


def cdfs(curves: Mapping[str, StepCDF], band: Band | None, ax: Any = None) -> Any:
    ax = axes(ax, "return", "probability of at most this return")
    points = np.unique([curve.quantile(np.linspace(0, 1, _POINTS)) for curve in curves.values()])
    ends = (
        []
        if band is None
        else [
            end for edge in (band.worst, band.best) for end in edge.core.values[[0, -1]] if np.isfinite(end)
        ]
    )
    low, high = min([points[0], *ends]), max([points[-1], *ends])
    margin = 0.03 * (high - low or 1)
    points = np.union1d(points, np.append(np.linspace(low - margin, high + margin, _POINTS), ends))
    for (name, curve), colour, dashes in zip(curves.items(), cycle(("C0", "0.35", "C1")), cycle(_DASHES)):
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


def bars(table: Table, ax: Any = None) -> Any:
    ax, name = axes(ax, table.plotted, rows=len(table.rows)), table.plotted
    values = (
        np.array(
            [
                [row[name], row.get(f"{name}_low", row[name]), row.get(f"{name}_high", row[name])]
                for row in table.rows
            ]
        )
        .reshape(-1, 3)
        .T
    )
    ax.barh(
        range(len(table.rows)),
        values[0],
        xerr=np.nan_to_num(abs(values[1:] - values[0]), posinf=0),
        color="C0",
        alpha=0.7,
    )
    _rows(
        ax,
        [
            " · ".join(str(row[key]) for key in ("estimator", "hyperparameter") if key in row)
            for row in table.rows
        ],
    )
    return ax


def _log_span(errors: Mapping[str, Floats]) -> Floats:
    pooled = np.concatenate(list(errors.values()))
    pooled = pooled[(pooled > 0) & (pooled < np.inf)]
    return np.log10([np.quantile(pooled, 0.02), 1.5 * pooled.max()]) if len(pooled) else np.array([-1.0, 0.0])


def error_cdfs(errors: Mapping[str, Floats], z_max: float | None, ax: Any = None) -> Any:
    ax = axes(ax, "squared error", "share of seeds with at most this error")
    low, high = _log_span(errors)
    points = np.logspace(low, high, _POINTS) if z_max is None else np.linspace(0, z_max, _POINTS)
    for (name, squared), dashes in zip(errors.items(), cycle(_DASHES)):
        ax.step(
            points,
            np.searchsorted(np.sort(squared), points, "right") / len(squared),
            dashes,
            where="post",
            label=text(name),
        )
    ax.set(xscale="log" if z_max is None else "linear", ylim=(-0.02, 1.02))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def error_densities(errors: Mapping[str, Floats], ax: Any = None) -> Any:
    from scipy.ndimage import gaussian_filter1d

    ax, (low, high) = axes(ax, "squared error", "density of its logarithm"), _log_span(errors)
    edges = np.linspace(low, high + 0.5, 201)
    for (name, squared), dashes in zip(errors.items(), cycle(_DASHES)):
        counts = np.histogram(np.log10(squared[(squared > 0) & (squared < np.inf)]), edges)[0] / (
            len(squared) * (edges[1] - edges[0])
        )
        ax.semilogx(
            10 ** ((edges[1:] + edges[:-1]) / 2), gaussian_filter1d(counts, 5), dashes, label=text(name)
        )
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def errors_against(values: list[Any], errors: Floats, name: str, estimator: str, ax: Any = None) -> Any:
    ax = axes(ax, name, f"squared error of {estimator}")
    if all(isinstance(value, int | float) and np.isfinite(value) for value in values):
        ax.scatter(values, errors, s=14, alpha=0.6)
        ax.set_xscale("log" if 0 < 50 * min(values) < max(values) else "linear")
    else:
        kinds = sorted(
            set(values), key=lambda value: (0, value) if isinstance(value, int | float) else (1, str(value))
        )
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        ax.scatter(np.array([kinds.index(value) for value in values]) + jitter, errors, s=14, alpha=0.6)
        ax.set_xticks(range(len(kinds)), list(map(text, kinds)))
    ax.set_yscale("log")
    return ax
