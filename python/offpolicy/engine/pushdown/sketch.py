"""The betting sketch, counted in the engine. `rust/core/src/summary/sketch.rs` defines its grid."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._types import Array, Flags, Floats
from ...sources.relation import Aggregate, Relation, Value
from .lists import segments_of
from .query import Declined, Query
from .sums import Sums, plain

_LEAST_NODE = 2.0**-24
_VALUE_STEPS = 256
_WEIGHT_STEPS = 8


class _Located(NamedTuple):
    """A number lies `share` of a `step` above the node `below`."""

    below: Value
    step: Value
    share: Value


def _located(relation: Relation, number: Value, steps: int) -> _Located:
    """A logarithm that rounds across a whole number does no harm: the two octaves share that node."""
    call = relation.call
    least = relation.number(_LEAST_NODE)
    octave = call("power", relation.number(2), call("floor", call("log2", call("maximum", number, least))))
    step = relation.when(number < least, least, octave * relation.number(1 / steps))
    place = call("divide", number, step)
    whole = call("floor", place)
    return _Located(whole * step, step, place - whole)


def _units(query: Query, sums: Sums, term: int) -> Relation:
    """Each unit's `value` and `weight`."""
    rows = query.rows
    weight = sums.weight(term)
    if rows.unit_keys:
        relation, within = query.clusters([("sum", weight), ("sum", sums.total(term))])
        weights = within["sum", weight]
        mean = relation.call("divide", within["sum", sums.total(term)], weights)
        values = relation.when(weights == relation.number(0), relation.number(0), mean)
    else:
        relation = rows.relation
        weights = query.value(weight) if weight else relation.number(1)
        values = query.value(plain(rows.program.terms[term].value))
    values = relation.call(
        "minimum", relation.call("maximum", values, relation.number(0)), relation.number(1e100)
    )
    return relation.select(
        {**{key: relation[key] for key in rows.segment_keys}, "value": values, "weight": weights}
    )


def _entries(query: Query, sums: Sums, term: int, wanted: Flags) -> Array:
    units = _units(query, sums, term)
    value = _located(units, units["value"], _VALUE_STEPS)
    keys = {key: units[key] for key in query.rows.segment_keys} | {
        "value_below": value.below,
        "value_step": value.step,
    }
    aggregates = {"count": Aggregate("rows", None), "right": Aggregate("sum", value.share)}
    is_weighted = bool(sums.weight(term) or query.rows.unit_keys)
    if is_weighted:
        weight = _located(units, units["weight"], _WEIGHT_STEPS)
        keys |= {"weight_below": weight.below, "weight_step": weight.step}
        aggregates |= {
            "up": Aggregate("sum", weight.share),
            "both": Aggregate("sum", value.share * weight.share),
        }
    table = units.aggregate(keys, aggregates).fetch()
    if any(column.has_nulls() for column in table):
        raise Declined

    unweighted = {"weight_below": 1.0, "weight_step": 0.0, "up": 0.0, "both": 0.0}
    square: dict[str, Floats] = {name: np.full(table.height, number) for name, number in unweighted.items()}
    square |= {column.name: column.to_numpy().astype(np.float64) for column in table}
    counts = {
        (0, 0): square["count"] - square["right"] - square["up"] + square["both"],
        (1, 0): square["right"] - square["both"],
        (0, 1): square["up"] - square["both"],
        (1, 1): square["both"],
    }
    segments = segments_of(table)
    corners = np.zeros((4, table.height), _core.Sketch().entries.dtype)
    for corner, (right, up) in zip(corners, product((0, 1), repeat=2), strict=True):
        corner["segment"] = segments
        corner["term"] = term
        corner["value"] = square["value_below"] + right * square["value_step"]
        corner["weight"] = square["weight_below"] + up * square["weight_step"]
        corner["count"] = counts[right, up]
    return corners[(corners["count"] > 0) & wanted[segments]]


def read_sketch(query: Query, wanted: Flags) -> _core.Sketch:
    """A query for each term that is `wanted`, by (segment, term). The rows must have been checked."""
    sums = Sums(query.rows.program, bool(query.rows.unit_keys), {})
    terms = np.flatnonzero(wanted.any(0)).tolist()
    return _core.Sketch(np.concatenate([_entries(query, sums, term, wanted[:, term]) for term in terms]))
