"""A batch's rows by their place in a layout, where each episode's steps stand together."""

from __future__ import annotations

import numpy as np

from .._types import Array, Floats, Indices
from ..engine.expr import Expr
from ..engine.layout import Layout
from ..engine.plan import values
from ..log import Log
from ..sources import Batch


def by_place(expr: Expr, batch: Batch, layout: Layout) -> Floats:
    return values(expr, batch, layout._replace(segments=None))


def in_order(by_row: Array, layout: Layout) -> Array:
    """From stored order to the layout's."""
    return by_row if layout.order is None else by_row[layout.stored()]


def last_places(layout: Layout) -> Indices:
    """The place of each episode's last row."""
    return np.cumsum(layout.lengths) - 1


def segment_of_episodes(layout: Layout) -> Indices:
    if layout.segments is None:
        return np.zeros(layout.episode_count, np.intp)
    return layout.segments[0].astype(np.intp)[layout.unit_of_episodes()]


def row_masses(log: Log, batch: Batch, layout: Layout) -> Floats:
    """Each place's sample weight."""
    if log.sample_weight is None:
        return np.ones(layout.rows)
    return np.repeat(by_place(log.sample_weight, batch, layout), layout.lengths)
