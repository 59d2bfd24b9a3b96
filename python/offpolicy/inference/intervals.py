"""Choosing and computing each estimate's interval."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _core
from .._types import Flags, Floats
from ..engine.plan import EXPONENT, MANTISSA, PEAK_SHARE, Moments
from ..errors import InputError
from .design import Design, Tree
from .diagnostics import Assessment
from .passes import TESTS, Passes
from .ranges import NO_RANGE

KINDS = ("auto", "normal", "bootstrap", "guaranteed", "anytime", "cressie-read", None)
METHODS = (None, "normal", "bootstrap", "percentile", "guaranteed", "anytime", "approximate", "cressie-read")
NONE, NORMAL, BOOTSTRAP, PERCENTILE, GUARANTEED, ANYTIME, APPROXIMATE, CRESSIE_READ = range(len(METHODS))
#: The answers of `_core.normality`.
_HOLDS, _FAILS, _NEEDS_WEIGHT_SPREAD, _NEEDS_POWER_SUMS = range(4)

NOT_FIRM = (
    "The bounds are approximate here. A guarantee needs true weights, a declared range, no skipped rows "
    "and, with clusters or sample weights, max_cluster_size."
)
IMPLIED_RANGE = "Every reward is 0 or 1, so none is taken to lie outside that range."
NOT_EXACT = (
    "needs true importance weights. These are estimated, smoothed or marginal, so nothing can be guaranteed."
)


class Intervals:
    """`numbers` holds value, low, high, error and a bound on the concentration, each (segments, cells)."""

    def __init__(
        self, design: Design, moments: Moments, weights: Assessment, passes: Passes, delta: float
    ) -> None:
        self.design, self.moments, self.weights = design, moments, weights
        self.passes, self.delta = passes, delta

    def compute(self, kind: str | None, resamples: int) -> None:
        self._kind, is_normal = kind, kind in ("auto", "normal")
        errors = _core.normal_quantile(1 - self.delta / 2) if is_normal else None
        core, lines = self.moments.core, self.moments.lines
        numbers = self.numbers = core.estimates(lines, errors)
        self.estimated = core, lines, self.design.weightings, self.design.cells, numbers
        self.value, self.low, self.high = numbers[0], numbers[1], numbers[2]
        self.method = np.empty(self.value.shape, np.int8)
        self.method.fill(NORMAL if is_normal else NONE)
        if kind == "auto" and np.count_nonzero(failing := self._normal_fails()):
            self._betting(failing)
        elif kind == "bootstrap":
            self._bootstrap(resamples)
        elif kind in ("guaranteed", "anytime"):
            for index, weighting in enumerate(self.design.weightings):
                if not weighting.is_exact or not self.passes.range(index).is_firm:
                    raise InputError(f"interval={kind!r} {NO_RANGE if weighting.is_exact else NOT_EXACT}")
            self._betting(np.ones(self.value.shape, bool), anytime=kind == "anytime")
        elif kind == "cressie-read":
            if not all(cell.is_value for cell in self.design.cells):
                raise InputError(
                    "The Cressie–Read interval is for a policy's value, not for lifts or ratios."
                )
            self.low[:], self.high[:] = self.passes.cressie_read(self.delta)[
                :, :, [cell.weightings[0] for cell in self.design.cells]
            ]
            self.method[:] = CRESSIE_READ

    @np.errstate(all="ignore")
    def growth(self) -> Floats:
        """How many times the data would take each interval off 0, if the value stayed as it is."""
        needed = growth(self.value, self.low, self.high)
        if self._kind != "auto":
            return needed
        # With more data, the normal interval takes over.
        margin = self.numbers[3] * _core.normal_quantile(1 - self.delta / 2)
        until_normal = np.maximum(self.numbers[4] / _core.MOST_CONCENTRATION, 2)
        return np.asarray(np.fmin(needed, np.maximum((margin / self.value) ** 2, until_normal)))

    def _normal_fails(self) -> Flags:
        """The first pass only bounds each concentration.

        Further ones settle the cells that it leaves open.
        """
        found = _core.normality(self.estimated)
        if np.count_nonzero(found == _NEEDS_WEIGHT_SPREAD):
            found = _core.normality(self.estimated, self.passes.weight_spread(self.weights.value))
        if np.count_nonzero(is_open := found == _NEEDS_POWER_SUMS):
            cells = np.flatnonzero(is_open.any(0))
            if (sums := self.passes.power_sums(cells.tolist(), is_open.any(1))) is not None:
                with np.errstate(all="ignore"):
                    is_spread = sums[..., 2] < _core.MOST_CONCENTRATION * sums[..., 0] ** 2
                found[:, cells] = np.where(is_open[:, cells] & is_spread, _HOLDS, found[:, cells])
        return np.asarray(found != _HOLDS)

    def _bootstrap(self, resamples: int) -> None:
        require_resamples(resamples, self.delta)
        terms, replicates, sums = self.passes.bootstrap(resamples)
        for segment, cell in np.ndindex(self.value.shape):
            at, units = (segment, cell), float(self.moments.units[segment])
            values = self.moments.core.replicate_values(cell, replicates[segment], terms, units)
            self.low[at], self.high[at], corrected = _core.bca(
                self.value[at], values, sums[at].tolist(), self.delta
            )
            self.method[at] = BOOTSTRAP if corrected else PERCENTILE

    def _betting(self, chosen: Flags, anytime: bool = False) -> None:
        design = self.design
        wanted = np.zeros((len(chosen), len(design.leaves)), bool)
        for cell, own in zip(design.cells, chosen.T, strict=True):
            wanted[:, _leaves(cell.tree)] |= own[:, None]
        ends = self._leaf_ends(wanted, anytime)
        for index in np.flatnonzero(chosen.any(0)):
            cell, own = design.cells[index], chosen[:, index]
            with np.errstate(all="ignore"):
                self.low[own, index], self.high[own, index] = combine(cell.tree, ends)[:, own]
            is_firm = all(
                design.weightings[each].is_exact and self.passes.range(each).is_firm
                for each in cell.weightings
            )
            is_firm &= not design.is_pooled or design.largest_unit is not None
            holds = is_firm & ~self.weights.voids_guarantee[own][:, cell.weightings].any(1)
            self.method[own, index] = np.where(holds, ANYTIME if anytime else GUARANTEED, APPROXIMATE)

    def _leaf_ends(self, wanted: Flags, anytime: bool) -> Floats:
        """Each leaf's interval: (leaves, 2, segments)."""
        design, size = self.design, largest_unit(self.design, self.moments)
        caps = [
            None if leaf.baseline is not None else design.weightings[leaf.weighting].cap
            for leaf in design.leaves
        ]
        deltas = np.repeat(
            [
                self.delta * leaf.share / (4 if cap else 2)
                for leaf, cap in zip(design.leaves, caps, strict=True)
            ],
            TESTS,
        )
        found = _core.sketch_bounds(self.passes.sketches(wanted), deltas, size, anytime)
        bounds = (
            np.pad(found, (0, wanted.size * TESTS - len(found)))
            .reshape(*wanted.shape, 2, 2)
            .transpose(1, 2, 3, 0)
        )
        ends = np.zeros((len(design.leaves), 2, len(wanted)))
        for index in np.flatnonzero(wanted.any(0)):
            leaf, (plain, capped) = design.leaves[index], bounds[index]
            low, high, _ = self.passes.range(leaf.weighting)
            floor = sum(
                design.weightings[each].floor for each in (leaf.weighting, leaf.baseline) if each is not None
            )
            # The capped test takes the mean weight to be 1.
            gaps = np.fmax(
                plain - (floor and floor * (high - low)), capped * self.weights.centred[:, leaf.weighting]
            )
            low, high = (low, high) if leaf.baseline is None else (low - high, high - low)
            ends[index] = np.sort([np.fmax(low + gaps[0], low), np.fmin(high - gaps[1], high)], axis=0).clip(
                low, high
            )
        return ends


@np.errstate(all="ignore")
def growth(value: Any, low: Any, high: Any) -> Floats:
    """The factor on the data at which an interval that narrows as its root would just reach 0."""
    return np.asarray((np.where(value > 0, value - low, high - value) / value) ** 2)


def require_resamples(count: int, delta: float) -> None:
    if (count + 1) * delta < 2 - 1e-9:
        raise InputError(
            f"{count:,} resamples cannot reach this confidence. Give at least {math.ceil(2 / delta):,}."
        )


def largest_unit(design: Design, moments: Moments) -> float:
    """The most episodes, or sample weight, in a unit: as declared, or else as seen."""
    if not design.is_pooled:
        return 1.0
    plain = moments.terms[:, design.weightings[0].weight_term]
    seen = float(f"{(plain[:, PEAK_SHARE] * plain[:, MANTISSA] * 2 ** plain[:, EXPONENT]).max():.12g}")
    if design.largest_unit is not None and seen > design.largest_unit * (1 + 1e-9):
        raise InputError(f"A unit has size {seen:g}, above max_cluster_size={design.largest_unit:g}.")
    return design.largest_unit or seen


def _leaves(tree: Tree) -> list[int]:
    return [tree] if isinstance(tree, int) else [leaf for branch in tree[1:] for leaf in _leaves(branch)]


def combine(tree: Tree, ends: Floats) -> Floats:
    """Interval arithmetic."""
    if isinstance(tree, int):
        return ends[tree]  # type: ignore[no-any-return]
    first, second = combine(tree[1], ends), combine(tree[-1], ends)
    if tree[0] == "abs":
        return np.array([np.maximum(np.maximum(first[0], -first[1]), 0), abs(first).max(0)])
    if tree[0] == "meet":
        return np.sort([np.maximum(first[0], second[0]), np.minimum(first[1], second[1])], axis=0)
    if tree[0] == "subtract":
        return first - second[::-1]
    quotients = (first[:, None] / (second + 0.0)).reshape(4, -1)
    unbounded = ((second[0] < 0) & (second[1] >= 0)) | np.isnan(quotients).all(0)
    return np.array(
        [
            np.where(unbounded, -np.inf, np.fmin.reduce(quotients)),
            np.where(unbounded, np.inf, np.fmax.reduce(quotients)),
        ]
    )
