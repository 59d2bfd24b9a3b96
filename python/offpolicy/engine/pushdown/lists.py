"""The lists of a shape: the greatest values of a node, and the heaviest clusters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from ..._core import HEAVY_CLUSTERS, OUTLIER_RANKS
from ..._types import Array, Floats, Indices
from ...sources.relation import Aggregate
from ..shape import HeavyList, Shape
from ..units import TermSums, Units, blank
from .query import Atom, Declined, Product, Query, Wanted, of_rows
from .rows import SEGMENT
from .sums import Answers, Sums, plain

#: More clusters than this can tie for the heaviest.
MOST_TIED = 1 << 20


class TopList(NamedTuple):
    """The greatest values of a node, or of its negative."""

    node: int
    length: int
    is_negated: bool = False

    @property
    def product(self) -> Product:
        return (Atom("negated", self.node),) if self.is_negated else plain(self.node)

    @property
    def end(self) -> Wanted:
        return of_rows("min" if self.is_negated else "max", plain(self.node))


def top_lists(shape: Shape) -> list[TopList]:
    tails = [TopList(node, shape.tail_length) for node in shape.tails]
    nodes = [shape.extremes[place] for place in shape.outliers]
    return [
        *tails,
        *(TopList(node, OUTLIER_RANKS, is_negated) for node in nodes for is_negated in (False, True)),
    ]


def segments_of(table: pl.DataFrame) -> Indices:
    """Each row's. One that had no label when the segments were ranked is declined."""
    if SEGMENT not in table.columns:
        return np.zeros(table.height, np.intp)
    if table[SEGMENT].has_nulls():
        raise Declined
    return table[SEGMENT].to_numpy().astype(np.intp)


def greatest(values: Floats, segments: Indices, count: int, length: int) -> Floats:
    """(segments, ranks), falling, with −∞ where there are too few."""
    order = np.lexsort((-values, segments))
    segments = segments[order]
    ranks = np.arange(len(order)) - np.searchsorted(segments, segments)
    is_kept = ranks < length
    lists = np.full((count, length), -np.inf)
    lists[segments[is_kept], ranks[is_kept]] = values[order][is_kept]
    return lists


def read_list(query: Query, wanted: TopList, answers: Answers, floors: Floats) -> Floats:
    """(segments, ranks). By segment, enough rows to fill a list are known to reach the `floors`."""
    ends = -answers[wanted.end] if wanted.is_negated else answers[wanted.end]
    is_settled = (floors == ends) | (wanted.length == 1)
    lists = np.repeat(ends[:, None], wanted.length, axis=1)
    if is_settled.all():
        return lists
    rows = query.rows
    floor = floors[~is_settled].min()
    values = rows.relation.select({**rows.columns(rows.segment_keys), "value": query.value(wanted.product)})
    if np.isfinite(floor):
        values = values.filter(values["value"] > values.number(floor))
    table = values.top("value", wanted.length, rows.segment_keys).fetch()
    ranked = greatest(table["value"].to_numpy(), segments_of(table), len(ends), wanted.length)
    return np.where(is_settled[:, None], lists, np.maximum(ranked, floor))


def list_tables(shape: Shape, lists: dict[TopList, Floats], segments: int) -> dict[str, Array]:
    tails = np.zeros((segments, len(shape.tails), shape.tail_length))
    for place, node in enumerate(shape.tails):
        tails[:, place] = np.maximum(lists[TopList(node, shape.tail_length)], 0)
    outliers = blank("outliers", segments, len(shape.outliers), OUTLIER_RANKS)
    for place, extremes in enumerate(shape.outliers):
        node = shape.extremes[extremes]
        outliers["greatest"][:, place] = lists[TopList(node, OUTLIER_RANKS)]
        outliers["least"][:, place] = -lists[TopList(node, OUTLIER_RANKS, is_negated=True)]
    return {"tails": tails, "outliers": outliers}


def read_heaviest(query: Query, sums: Sums, wanted: HeavyList, segments: int) -> Array:
    """The engine finds the candidates, and the core picks among them as it would among all.

    `sums` has no centres. The core takes clusters for one if they agree in single precision.
    """
    size = sums.lever(sums.program.shape.levers[wanted.lever], "size") or ()
    pairs = [(sums.weight(term), sums.total(term)) for term in wanted.terms]
    products = list(dict.fromkeys([size, *(product for pair in pairs for product in pair)]))
    clusters, within = query.clusters([("sum", product) for product in products])
    exact = {product: within["sum", product] for product in products}

    zero = clusters.number(0)
    rounded = {"size": exact[size]}
    for place, (weight, total) in enumerate(pairs):
        mean = clusters.call("divide", exact[total], exact[weight])
        rounded[f"weight{place}"] = exact[weight]
        rounded[f"mean{place}"] = clusters.when(exact[weight] == zero, zero, mean)
    segment_keys = query.rows.segment_keys
    keys = {key: clusters[key] for key in segment_keys}
    keys |= {name: clusters.call("single", value) for name, value in rounded.items()}
    kept = {f"exact{place}": Aggregate("min", exact[product]) for place, product in enumerate(products)}
    candidates = clusters.aggregate(keys, kept).top("size", HEAVY_CLUSTERS, segment_keys, with_ties=True)
    table = candidates.head(MOST_TIED + 1).fetch()
    if table.height > MOST_TIED:
        raise Declined

    column = {product: table[name].to_numpy() for product, name in zip(products, kept, strict=True)}
    terms = [TermSums(column[weight], column[total]) for weight, total in pairs]
    units = Units.of(terms, [column[size]], (segments_of(table).astype(np.uint32), segments))
    shape = Shape(len(terms), (), (), (), 0, heaviest=(HeavyList(0, tuple(range(len(terms)))),))
    return np.asarray(units.summarize(shape).parts()["heaviest"])
