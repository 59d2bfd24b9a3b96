"""Tests on counts: how often each action is logged, against a policy whose whole distribution is known."""

from __future__ import annotations

import operator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Codes, Floats
from ..engine.expr import STEP, Expr, spread
from ..engine.layout import Layout
from ..engine.plan import checker, values
from ..errors import within_limit
from ..estimators.mean_weight import ROUNDING
from ..inference.error_rate import ErrorRate
from ..policies.base import CHUNK_ENTRIES, Chooser
from ..reader import Reader
from ..results.estimate import worded
from ..sources import Batch
from ..sources.ids import Index
from .alarms import ACTION_COUNTS, CALIBRATION, Alarm

MOST_CELLS = 2**25
#: The propensities' bins. The edges avoid round numbers, which rounding would put on either side.
EDGES = np.array([0.0031, 0.0097, 0.031, 0.097, 0.197, 0.397, 0.697])


@dataclass(frozen=True)
class Tally:
    """(segments, kinds), where a kind is an action or a bin of propensities."""

    #: Σw over the rows of the kind, then Σw² and Σw³.
    observed: Floats
    squares: Floats
    cubes: Floats
    #: What `observed` should come to.
    expected: Floats

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    def overall(self) -> Tally:
        return Tally(*(getattr(self, field.name).sum(0, keepdims=True) for field in fields(self)))

    @np.errstate(all="ignore")
    def deviations(self, scale: Any = 1) -> Floats:
        """Signed roots of the Poisson deviance, against `scale` times the expected counts.

        Counts are in rows of the weight that carries the variance, which makes the test conservative.
        """
        in_segment = self.cubes.sum(1, keepdims=True) / self.squares.sum(1, keepdims=True)
        weight = np.fmax(
            np.fmax(self.cubes / self.squares, in_segment), self.cubes.sum(0) / self.squares.sum(0)
        )
        observed = self.observed / weight
        expected = scale * self.expected / weight
        deviance = 2 * (
            np.where(observed > 0, observed * np.log(observed / expected), 0) - observed + expected
        )
        roots = np.nan_to_num(np.sign(observed - expected) * np.sqrt(np.maximum(deviance, 0)), posinf=1e6)
        is_beyond_rounding = abs(observed - expected) > ROUNDING * expected
        return np.where(is_beyond_rounding, roots, 0)


class Counted(NamedTuple):
    by_action: Tally
    #: Only if the policy is the logger's own distribution.
    by_propensity: Tally | None


def count(
    reader: Reader,
    actions: Index,
    chooser: Chooser,
    weight: Expr | None,
    propensity: Expr,
    rows_per_draw: float,
) -> Counted:
    """One pass. `weight` is `None` if the chooser is the logger's own."""
    log = reader.log
    action = log.needs("action", "Counting actions")
    segments = reader.segment_count
    within_limit("Segments × actions", segments * len(actions), MOST_CELLS, "Audit fewer segments.")
    codes = None if reader.segments is None else reader.segments.codes
    structure = log.structure
    stands_for = log.sample_weight_by_step
    inputs = [expr for expr in (weight, propensity, stands_for) if expr is not None]

    def by_row(expr: Expr | None, batch: Batch) -> Floats:
        return np.ones(batch.rows) if expr is None else values(spread(expr, STEP), batch)

    def of_batch(batch: Batch, _: Layout) -> list[Tally]:
        segment: Codes = np.zeros(batch.rows, np.uint32) if codes is None else codes(batch)[0]
        shares = by_row(stands_for, batch)

        def sums(rows: Any, kinds: Array, amounts: Floats, width: int) -> Floats:
            cells = segment[rows].astype(np.intp) * width + kinds
            return np.bincount(cells, amounts, segments * width).reshape(segments, width).astype(np.float64)

        def tally(kinds: Array, weights: Floats, expected: Floats) -> Tally:
            observed, squares, cubes = (
                sums(slice(None), kinds, weights**power, expected.shape[1]) for power in (1, 2, 3)
            )
            # Rows that share one draw count as one heavier row.
            return Tally(observed, squares * rows_per_draw, cubes * rows_per_draw**2, expected)

        by_action = np.zeros((segments, len(actions)))
        by_bin = np.zeros((segments, len(EDGES) + 1))
        for span, chunk in chooser.prepared(batch).chunks(max(CHUNK_ENTRIES // chooser.breadth, 1)):
            rows, places, chances = chooser.choices.load(chunk)
            rows = rows + span.start
            is_known = places >= 0
            by_action += sums(
                rows[is_known], places[is_known], (chances * shares[rows])[is_known], len(actions)
            )
            if weight is None:
                by_bin += sums(rows, np.searchsorted(EDGES, chances), chances * shares[rows], len(EDGES) + 1)
        logged = actions.find(batch.keys(action))
        batch.require(logged >= 0, action, "must be one of `actions`")
        tallies = [tally(logged, shares * by_row(weight, batch), by_action)]
        if weight is None:
            tallies.append(tally(np.searchsorted(EDGES, by_row(propensity, batch)), shares, by_bin))
        return tallies

    needed = [action, *chooser.choices.fields, *checker(inputs).fields, *structure.fields]
    by_action, *by_bin = reader.reduce(
        needed, of_batch, lambda ours, theirs: list(map(operator.add, ours, theirs))
    )
    return Counted(by_action, by_bin[0] if by_bin else None)


def _failing(tally: Tally, rate: ErrorRate) -> dict[int, int]:
    """By segment, the kind that is farthest off, if that is too far."""
    sizes = abs(tally.deviations())
    limit = rate.split(among=tally.observed.shape[1]).normal_errors
    return {
        segment: int(sizes[segment].argmax()) for segment in np.flatnonzero(sizes.max(1) > limit).tolist()
    }


def _has_excess(tally: Tally, segment: int, worst: int, limit: float) -> bool | None:
    """If a few actions stand apart on one side while the rest keep their proportions: whether above."""
    is_expected = tally.expected[segment] > 0
    usual_ratio = np.median(tally.observed[segment, is_expected] / tally.expected[segment, is_expected])
    deviations = tally.deviations(usual_ratio)[segment]
    apart = deviations[abs(deviations) > limit]
    are_few = 0 < 3 * len(apart) <= np.count_nonzero(is_expected)
    if not (are_few and abs(deviations[worst]) > limit and (apart * deviations[worst] > 0).all()):
        return None
    return bool(deviations[worst] > 0)


@np.errstate(all="ignore")
def action_alarms(tally: Tally, actions: Index, rate: ErrorRate) -> list[Alarm]:
    names = actions.tolist()
    deviations = tally.deviations()
    alarms = []
    for segment, worst in _failing(tally, rate).items():
        observed = tally.observed[segment]
        expected = tally.expected[segment]
        name = worded(names[worst])
        evidence = (
            f"Action {name} counts {observed[worst]:,.0f}, where the propensities imply "
            f"{expected[worst]:,.0f}."
        )
        has_excess = _has_excess(tally, segment, worst, rate.split(among=len(names)).normal_errors)
        alarms.append(
            Alarm(segment, ACTION_COUNTS, evidence, abs(deviations[segment, worst]), has_excess, name)
        )
    return alarms


def calibration_alarms(tally: Tally, rate: ErrorRate) -> list[Alarm]:
    deviations = tally.deviations()
    edges = [0, *EDGES, 1]
    alarms = []
    for segment, worst in _failing(tally, rate).items():
        evidence = (
            f"{tally.observed[segment, worst]:,.0f} rows have a propensity from {edges[worst]:g} to "
            f"{edges[worst + 1]:g}, where the logger implies {tally.expected[segment, worst]:,.0f}."
        )
        alarms.append(Alarm(segment, CALIBRATION, evidence, abs(deviations[segment, worst])))
    return alarms
