"""Axes and labels, as every picture has them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt

from ..tables import printable

WIDTH = 7
POINTS = 2000
DASHES = ("-", "--", "-.", ":")
#: A longer label would leave the axes no room.
_KEPT_AT_EACH_END = 20


def text(label: Any) -> str:
    """Matplotlib reads dollars as mathematics, and drops a legend entry that starts with `_`."""
    plain = printable(label)
    if len(plain) > 2 * _KEPT_AT_EACH_END:
        plain = f"{plain[:_KEPT_AT_EACH_END]}…{plain[-_KEPT_AT_EACH_END + 1 :]}"
    plain = plain.replace("$", r"\$")
    return " " + plain if plain.startswith("_") else plain


def axes(ax: Any, x: str = "", y: str = "", rows: int | None = None) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(WIDTH, 4.2 if rows is None else 1.1 + 0.33 * rows), layout="constrained")[
            1
        ]
    ax.set(xlabel=text(x), ylabel=text(y))
    ax.grid(alpha=0.25, axis="both" if rows is None else "x")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_rows(ax: Any, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), list(map(text, labels)))
    ax.set_ylim(len(labels) - 0.4, -0.6)


def panels(heights: Sequence[float]) -> list[Any]:
    """New axes, one above another. `heights` are in inches."""
    _, grid = plt.subplots(
        len(heights),
        figsize=(WIDTH, sum(heights)),
        height_ratios=heights,
        layout="constrained",
        squeeze=False,
    )
    return list(grid[:, 0])


def as_percent(share: float, _position: Any = None) -> str:
    """For an axis's ticks."""
    return f"{round(100 * share, 10):g}%".replace("-", "−")
