"""One quantity's calibrated interval, in every segment."""

from __future__ import annotations

from functools import reduce

import numpy as np

from ..._cached import cached_property
from ..._types import Flags, Floats
from ...estimators.blending import Blend
from ...estimators.mean_weight import ROUNDING
from ...inference.arithmetic import Ends
from ...inference.diagnostics import FEWEST_EFFECTIVE
from ...inference.error_rate import ErrorRate
from ...inference.ranges import UNBOUNDED
from ...inference.sample import Sample
from .reach import Influence
from .recipe import Calibration, Component, Form
from .room import Room, known_range, missing_mass, room_for


class Calibrated:
    """Needs at least one form. Its arrays are by segment; use it where NumPy's warnings are off."""

    def __init__(
        self, sample: Sample, calibration: Calibration, rate: ErrorRate, blend: Blend | None = None
    ) -> None:
        assert calibration.lever is not None
        self.sample = sample
        self.calibration = calibration
        self._rate = rate
        self._blend = blend
        moments = sample.moments
        self._estimates = moments.estimates([form.formula for form in calibration.forms])
        values = moments.estimates([part.value for part in calibration.parts]).value.T
        self._slopes = calibration.combination.slopes(list(values))
        self._levers = moments.typical_levers(calibration.lever)
        target = sample.request.weightings[calibration.parts[0].weighting]
        self._total_weight = abs(
            moments.total_weight([target.mean_weight]) * moments.mean([target.mean_weight])
        ).ravel()

    @cached_property
    def ends(self) -> Ends:
        hull = reduce(Ends.hull, self.around_forms)
        widened = Ends(hull.low - self.for_missing_mass.below, hull.high + self.for_missing_mass.above)
        return widened.within(*self._possible())

    @cached_property
    def around_forms(self) -> list[Ends]:
        return [self._around(place, form) for place, form in enumerate(self.calibration.forms)]

    @property
    def standard_error(self) -> Floats:
        """Of the noisiest form."""
        if self._blend is not None:
            return self._blend.anchor_error
        return np.asarray(self._estimates.standard_error.max(1))

    @cached_property
    def applies(self) -> Flags:
        """Elsewhere the log shows too little for an approximation to start from."""
        parts = self.calibration.parts
        effective = self.sample.weights.numbers.effective[:, [part.weighting for part in parts]].min(1)
        low, high = self.ends
        # Policies that agree on every row may still differ on rare ones.
        has_lever = np.maximum(self._levers.up, self._levers.down) > ROUNDING
        ranks = self.sample.moments.outliers(parts[0].returns.outliers)
        has_spread = ranks.greatest[:, 0] > ranks.least[:, 0]
        has_spread |= np.isfinite(known_range(self.sample, parts[0])).all()
        return np.asarray(
            (effective >= FEWEST_EFFECTIVE) & has_lever & has_spread & (low < high) & np.isfinite(high - low)
        )

    def share(self, lever: Floats) -> Floats:
        """t/(1 + t): a lever's share of all weight, once one more like it is added."""
        return lever / (self._total_weight + lever)

    @cached_property
    def typical_share(self) -> Floats:
        return self.share(np.maximum(self._levers.up, self._levers.down))

    @cached_property
    def rooms(self) -> list[Room]:
        """For each of the target's rewards. A lift's two sides move together, so it needs no stretch."""
        combination = self.calibration.combination
        targets = combination.of_target(self.calibration.parts)
        is_stretched = not combination.is_lift
        return [room_for(self.sample, part, part.residuals or part.returns, is_stretched) for part in targets]

    @cached_property
    def _extra_episode(self) -> Room:
        """How far one more episode, of typical lever and extreme return, would move the estimate."""
        up = self.share(self._levers.up)
        down = self.share(self._levers.down)
        extra = Room(np.zeros_like(up), np.zeros_like(up))
        for room, slope in zip(self.rooms, self._slopes, strict=False):
            below, above = _scaled(room, slope)
            extra = Room(
                np.maximum(extra.below, np.maximum(up * below, down * above)),
                np.maximum(extra.above, np.maximum(up * above, down * below)),
            )
        return extra

    def extra_unit(self, form: Form) -> Room:
        extra = self._extra_episode
        if form.heavy_list is None:
            return extra
        residuals = self.sample.moments.heavy_residuals(form.heavy_list, form.formula)
        lever = self.share(self._levers.cluster) * self._total_weight
        return Room(
            np.maximum(extra.below, -lever * residuals.least),
            np.maximum(extra.above, lever * residuals.greatest),
        )

    def _around(self, place: int, form: Form) -> Ends:
        moments = self.sample.moments
        skew = self._estimates.skew[:, place]
        if self.calibration.skew_from is not None:
            borrowed = moments.estimates([self.calibration.skew_from]).skew.ravel()
            skew = np.where(np.isnan(skew), np.nan_to_num(borrowed), skew)
        value = self._estimates.value[:, place]
        standard_error = self._estimates.standard_error[:, place]
        centres = Ends(value, value)
        if place == 0 and (blend := self._blend) is not None:
            # Its anchor's interval, stretched by the step from there to the estimate.
            standard_error = blend.anchor_error
            centres = Ends.ordered(blend.anchor, blend.value)
        influence = Influence.of(moments.units, standard_error, skew)
        extra = self.extra_unit(form)
        tail = self._rate.per_side
        return Ends(
            centres.low - influence.mirrored().reach(extra.below, tail),
            centres.high + influence.reach(extra.above, tail),
        )

    @cached_property
    def missing(self) -> list[Floats]:
        """For each part, the target's mass that the log lacks."""
        return [
            missing_mass(self.sample, part.weighting, part.mean_weight) for part in self.calibration.parts
        ]

    @cached_property
    def for_missing_mass(self) -> Room:
        """It may earn anything in the range."""
        below = above = np.zeros_like(self._total_weight)
        for part, missing, slope in zip(self.calibration.parts, self.missing, self._slopes, strict=True):
            if np.count_nonzero(missing):
                room = _scaled(self._unseen_room(part), slope * missing)
                below = below + room.below
                above = above + room.above
        return Room(below, above)

    def _unseen_room(self, part: Component) -> Room:
        room = room_for(self.sample, part, part.returns, is_stretched=True)
        if part.residuals is None:
            return room
        # A model's guess for the missing mass may lie at either end.
        return Room(room.below + room.above, room.below + room.above)

    @cached_property
    def allows_for_missing_mass(self) -> Flags:
        """Whether it was widened for each side whose weights fall short, and they are true ones."""
        sample = self.sample
        allows = np.ones(len(self._total_weight), bool)
        for part, missing in zip(self.calibration.parts, self.missing, strict=True):
            is_widened = (missing > 0) & sample.request.weightings[part.weighting].is_exact
            allows &= sample.weights.has_full_support[:, part.weighting] | is_widened
        return allows

    def _possible(self) -> tuple[float, float]:
        combination = self.calibration.combination
        ranges = [known_range(self.sample, part) for part in self.calibration.parts]
        least, greatest = ranges[0]
        is_never_negative = all(low >= 0 for low, _ in ranges)
        if combination.is_relative:
            return (-1.0, np.inf) if is_never_negative else UNBOUNDED
        if combination.is_ratio:
            return (0.0, np.inf) if is_never_negative and not combination.is_lift else UNBOUNDED
        return (least - greatest, greatest - least) if combination.is_lift else (least, greatest)


def _scaled(room: Room, factor: Floats) -> Room:
    """A negative factor swaps the sides."""
    is_reversed = factor < 0
    size = abs(factor)
    return Room(
        size * np.where(is_reversed, room.above, room.below),
        size * np.where(is_reversed, room.below, room.above),
    )
