"""Pictures of estimators' errors."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from .._types import Floats
from ..study.table import Table
from .canvas import DASHES, POINTS, axes, label_rows, text


def bars(table: Table, ax: Any = None) -> Any:
    ax = axes(ax, table.plotted, rows=len(table.rows))
    name = table.plotted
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
    label_rows(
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
    points = np.logspace(low, high, POINTS) if z_max is None else np.linspace(0, z_max, POINTS)
    for (name, squared), dashes in zip(errors.items(), cycle(DASHES)):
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

    ax = axes(ax, "squared error", "density of its logarithm")
    low, high = _log_span(errors)
    edges = np.linspace(low, high + 0.5, 201)
    for (name, squared), dashes in zip(errors.items(), cycle(DASHES)):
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
