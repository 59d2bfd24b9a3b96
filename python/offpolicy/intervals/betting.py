"""The betting interval, which holds at every sample size. docs/methods.md has the test and its proof."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Flags, Floats, Range
from ..engine.expr import Expr
from ..engine.program import Program
from ..engine.side_work import SideWork
from ..inference.arithmetic import Ends, Tested
from ..inference.draft import Draft, Reweighted
from ..inference.error_rate import ErrorRate
from ..inference.guarantee import caveats
from ..inference.limits import Limits
from ..inference.ranges import declared_range
from ..inference.request import Request
from ..inference.sample import OpenLog, Sample
from ..reader import Reader
from ..storage import stored
from .base import IntervalMethod

stored(_core.Sketch)

_ZERO_ONE_TYPES = ("bool", "boolean", "int8", "uint8", "int32", "int64")


class Bet(NamedTuple):
    """One test: of how far the mean lies from one end of its range. A sketch has a term for each."""

    tested: Tested
    #: The capped test uses a declared cap on the weights, and takes their mean to be 1.
    is_capped: bool
    is_from_above: bool


def error_rates(request: Request, rate: ErrorRate) -> dict[Tested, ErrorRate]:
    """What quantities have in common is tested once, at the least rate that any of them leaves it."""
    rates: dict[Tested, ErrorRate] = {}
    for quantity in request.quantities:
        for tested, share in quantity.bound.parts(rate):
            rates[tested] = min(rates.get(tested, share), share)
    return rates


def bets_of(request: Request) -> list[Bet]:
    return [
        Bet(tested, is_capped, is_from_above)
        for tested in error_rates(request, ErrorRate(1.0))
        for is_capped in (False, True)
        for is_from_above in (False, True)
    ]


class Betting(IntervalMethod):
    """Where the grounds for a guarantee are lacking, it gives the same bound and calls it approximate."""

    anytime = False

    def prepare(self, draft: Draft) -> dict[str, Any]:
        draft.watch_assumptions()
        return {}

    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        quantities = sample.request.quantities
        tested = self._tested_ends(sample, wanted, rate)
        with np.errstate(all="ignore"):
            ends = [quantity.bound.ends(tested) for quantity in quantities]
        guarantees = [reduce(operator.and_, map(sample.guarantee, each.weightings)) for each in quantities]
        return Limits(
            low=np.column_stack([each.low for each in ends]),
            high=np.column_stack([each.high for each in ends]),
            method=np.column_stack([guarantee.labels(self.anytime) for guarantee in guarantees]),
            caveats=caveats(guarantees),
        )

    def _tested_ends(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> dict[Tested, Ends]:
        request = sample.request
        rates = error_rates(request, rate)
        is_needed = {tested: np.zeros(len(wanted), bool) for tested in rates}
        for quantity, is_wanted in zip(request.quantities, wanted.T, strict=True):
            for tested, _ in quantity.bound.parts(rate):
                is_needed[tested] |= is_wanted

        bets = bets_of(request)
        wanted_bets = np.column_stack([is_needed[bet.tested] for bet in bets])
        deltas = [rates[bet.tested].per_test(has_cap=_cap(request, bet.tested) is not None) for bet in bets]
        largest_unit = sample.largest_unit()
        sketch = sample.kept["sketch"] if sample.log is None else read_sketch(sample, sample.log, wanted_bets)
        gaps = sketch.lower_bounds(wanted_bets, deltas, largest_unit, self.anytime)
        gap_of = dict(zip(bets, gaps.T, strict=True))
        return {tested: _ends(sample, tested, gap_of) for tested in rates}


class Guaranteed(Betting):
    """The betting interval by name, which is refused where it has no grounds at all."""

    name = "guaranteed"

    def prepare(self, draft: Draft) -> dict[str, Any]:
        return super().prepare(draft) | sketch_in_first_pass(draft)

    def limits(self, sample: Sample, wanted: Flags, rate: ErrorRate) -> Limits:
        for weighting in range(len(sample.request.weightings)):
            sample.guarantee(weighting).require(f"interval={self.name!r}")
        return super().limits(sample, wanted, rate)


class Anytime(Guaranteed):
    name = "anytime"
    anytime = True


def _cap(request: Request, tested: Tested) -> float | None:
    return request.weightings[tested.weighting].cap if tested.baseline is None else None


def _floor(request: Request, tested: Tested) -> float:
    """How far below 0 its weights can be, together."""
    sides = [side for side in (tested.weighting, tested.baseline) if side is not None]
    return sum(request.weightings[side].floor for side in sides)


def _ends(sample: Sample, tested: Tested, gap_of: dict[Bet, Floats]) -> Ends:
    """A value lies from a + LB(G − a) to b − LB(b − G). A lift's range is ±(b − a)."""
    least, greatest, _ = sample.ranges[tested.weighting]
    width = greatest - least
    floor = _floor(sample.request, tested)
    raised_by = floor * width if floor else 0.0
    has_full_support = sample.weights.has_full_support[:, tested.weighting]

    def gap(is_from_above: bool) -> Floats:
        plain = gap_of[Bet(tested, False, is_from_above)] - raised_by
        capped = np.where(has_full_support, gap_of[Bet(tested, True, is_from_above)], 0.0)
        return np.fmax(plain, capped)

    if tested.baseline is not None:
        least, greatest = -width, width
    low = np.clip(least + gap(is_from_above=False), least, greatest)
    high = np.clip(greatest - gap(is_from_above=True), least, greatest)
    return Ends.ordered(low, high)


class _Stakes(NamedTuple):
    """What the bets are made of."""

    request: Request
    reweighted: list[Reweighted]
    #: Of each weighting's returns.
    ranges: list[Range]

    def is_possible(self, bet: Bet) -> bool:
        """A bet needs the end of the range that it measures from; with a baseline or a floor, both."""
        least, greatest = self.ranges[bet.tested.weighting]
        if bet.is_capped and _cap(self.request, bet.tested) is None:
            return False
        if bet.tested.baseline is not None or _floor(self.request, bet.tested):
            return math.isfinite(greatest - least)
        return math.isfinite(greatest if bet.is_from_above else least)

    def stake(self, bet: Bet) -> Expr:
        """The mean, of values that are never negative, whose lower bound the bet finds."""
        least, greatest = self.ranges[bet.tested.weighting]
        s, target = self.reweighted[bet.tested.weighting]

        def gap(returns: Expr, is_from_above: bool) -> Expr:
            return greatest - returns if is_from_above else returns - least

        if bet.is_capped:
            # The sketch's grid of weights has a node at 1, so the cap goes there.
            scaled = target.weight / (_cap(self.request, bet.tested) or 1)
            return s.mean(gap(target.returns, bet.is_from_above), scaled)

        def weighted_gap(side: int, is_from_above: bool) -> Expr:
            _, weighted = self.reweighted[side]
            raised_by = weighted.floor * (greatest - least) if weighted.floor else 0.0
            return weighted.weight * gap(weighted.returns, is_from_above) + raised_by

        stake = weighted_gap(bet.tested.weighting, bet.is_from_above)
        if bet.tested.baseline is not None:
            stake = stake + weighted_gap(bet.tested.baseline, not bet.is_from_above)
        return s.mean(stake)

    def possible(self, segments: int) -> Flags:
        """By (segment, bet)."""
        return np.tile([self.is_possible(bet) for bet in bets_of(self.request)], (segments, 1))

    def program(self, reader: Reader) -> Program:
        """With a term for each bet."""
        plan = reader.plan()
        for bet in bets_of(self.request):
            plan.term(self.stake(bet), is_shared=False)
        return plan.program()


def sketch_in_first_pass(draft: Draft) -> dict[str, Any]:
    """Where the ranges are declared, or the rewards look like zeros and ones by their type."""
    reader = draft.reader
    log = reader.log
    if reader.has_engine:
        return {}
    ranges = []
    for (s, _), weighting in zip(draft.reweighted, draft.weightings, strict=True):
        expected = weighting.declared_range
        if expected is None and str(log.source.glimpse(s.metric.field).dtype).lower() in _ZERO_ONE_TYPES:
            expected = declared_range(log, s.metric, (0.0, 1.0))
        if expected is None:
            return {}
        ranges.append(expected)
    stakes = _Stakes(draft.request(), draft.reweighted, ranges)
    chosen = stakes.possible(reader.segment_count)
    if not chosen.any():
        return {}
    program = stakes.program(reader)
    sketching = SideWork(program.fields, partial(program.sketch, chosen), operator.add)
    return {"sketched": (ranges, reader.add_to_next_pass(sketching))}


def read_sketch(sample: Sample, log: OpenLog, wanted: Flags | bool = True) -> _core.Sketch:
    """For the bets that are `wanted`, by (segment, bet). Takes a pass, unless the first made it."""
    ranges = [(each.low, each.high) for each in sample.ranges]
    expected, sketching = sample.kept.get("sketched", (None, None))
    if expected == ranges:
        return log.reader.result_of(sketching)  # type: ignore[no-any-return]
    stakes = _Stakes(sample.request, log.reweighted, ranges)
    chosen = stakes.possible(log.reader.segment_count) & wanted
    return log.reader.sketch(stakes.program(log.reader), chosen) if chosen.any() else _core.Sketch()
