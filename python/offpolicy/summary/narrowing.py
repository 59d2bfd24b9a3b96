"""Summaries of one set-up that were made by different versions keep their sums in different places."""

from __future__ import annotations

import numpy as np

from .. import _core
from ..engine.shape import Shape
from ..errors import InputError
from ..inference.unlogged import Absence
from ..intervals.betting import bets_of
from ..intervals.bootstrap import Resampled, terms_of
from .contents import Contents

_DIFFERENT = "These summaries keep different sums: their logs were declared differently."


def on_common_sums(first: Contents, second: Contents) -> tuple[Contents, Contents]:
    """Both, laid out as the one that keeps less."""
    if first.moments.shape == second.moments.shape and first.request.formulas == second.request.formulas:
        return first, second
    if first.calibrations is not None and second.calibrations is not None:
        if first.calibrations != second.calibrations or _without_nodes(first) != _without_nodes(second):
            raise InputError(_DIFFERENT)
        return first, second._replace(
            moments=_core.Moments(**second.moments.parts() | {"shape": first.moments.shape})
        )
    if first.moments.shape.sums_per_segment <= second.moments.shape.sums_per_segment:
        return first, _Narrowing(first, second).narrowed()
    return _Narrowing(second, first).narrowed(), second


def _without_nodes(contents: Contents) -> Shape:
    """Nodes are numbered by how the columns were read, which does not change the sums."""
    shape: Shape = contents.moments.shape
    return shape._replace(
        extremes=(len(shape.extremes),), tails=(len(shape.tails),), levers=(len(shape.levers),)
    )


class _Narrowing:
    """Finds each of the `model`'s sums in `other`, by the role that it plays in the request.

    Each mapping goes from a place in the model to one in the other.
    """

    def __init__(self, model: Contents, other: Contents) -> None:
        self.model = model
        self.other = other
        self.terms: dict[int, int] = {}
        self.weightings: dict[int, int] = {}
        self.extremes: dict[int, int] = {}
        self.tails: dict[int, int] = {}
        for ours, theirs in zip(model.request.quantities, other.request.quantities, strict=True):
            if [step.name for step in ours.formula.steps] != [step.name for step in theirs.formula.steps]:
                raise InputError(_DIFFERENT)
            self.terms.update(zip(ours.formula.terms, theirs.formula.terms, strict=True))
            for place, other_place in zip(ours.weightings, theirs.weightings, strict=True):
                self._match_weighting(place, other_place)

    def _match_weighting(self, place: int, other_place: int) -> None:
        if self.weightings.setdefault(place, other_place) != other_place:
            return
        ours = self.model.request.weightings[place]
        theirs = self.other.request.weightings[other_place]
        if ours.step_terms.keys() != theirs.step_terms.keys():
            raise InputError(_DIFFERENT)
        self.terms.setdefault(ours.mean_weight, theirs.mean_weight)
        self.terms.setdefault(ours.mean_return, theirs.mean_return)
        for step, term in ours.step_terms.items():
            self.terms.setdefault(term, theirs.step_terms[step])
        self.extremes[ours.return_extremes] = theirs.return_extremes
        self.tails[ours.weight_tail] = theirs.weight_tail

    def narrowed(self) -> Contents:
        return self.other._replace(
            request=self.model.request,
            calibrations=None,
            absences=self._absences(),
            ranges=[self.other.ranges[self.weightings[place]] for place in range(len(self.model.ranges))],
            moments=self._moments(),
            sketch=self._sketch(),
            resampled=self._resampled(),
        )

    def _absences(self) -> list[Absence]:
        return [
            absence._replace(weighting=place)
            for place, other_place in self.weightings.items()
            for absence in self.other.absences
            if absence.weighting == other_place
        ]

    def _moments(self) -> _core.Moments:
        shape = self.model.moments.shape
        theirs = self.other.moments.parts()
        segments = len(theirs["counts"])
        # What only checked the rows has no role any more, so any sum may stand in for it.
        terms = [self.terms.get(term, 0) for term in range(shape.terms)]
        extremes = [self.extremes.get(place, 0) for place in range(len(shape.extremes))]
        tails = [self.tails[place] for place in range(len(shape.tails))]

        pair_places = {pair: place for place, pair in enumerate(self.other.moments.shape.pairs)}
        wanted = [(terms[j], terms[k]) for j, k in shape.pairs]
        pairs = theirs["pairs"][:, [pair_places[min(pair), max(pair)] for pair in wanted]]
        is_reversed = np.array([j > k for j, k in wanted], bool)
        mixed = np.where(is_reversed, [pairs["de"], pairs["ed"]], [pairs["ed"], pairs["de"]])
        pairs["ed"], pairs["de"] = mixed
        return _core.Moments(
            shape=shape,
            counts=theirs["counts"],
            terms=theirs["terms"][:, terms],
            pairs=pairs,
            extremes=theirs["extremes"][:, extremes],
            tails=theirs["tails"].reshape(segments, -1, shape.tail_length)[:, tails],
        )

    def _sketch(self) -> _core.Sketch:
        their_bets = bets_of(self.other.request)
        entries = self.other.sketch.entries
        parts = []
        for place, bet in enumerate(bets_of(self.model.request)):
            tested = type(bet.tested)(self.weightings[bet.tested.weighting])
            part = entries[entries["term"] == their_bets.index(bet._replace(tested=tested))]
            part["term"] = place
            parts.append(part)
        return _core.Sketch(np.concatenate(parts))

    def _resampled(self) -> Resampled | None:
        if (resampled := self.other.resampled) is None:
            return None
        theirs = resampled.replicates.parts()
        terms = terms_of(self.model.request.formulas)
        places = [theirs["terms"].index(self.terms[term]) for term in terms]
        replicates = theirs["replicates"].reshape(len(theirs["originals"]), resampled.count, -1)[:, :, places]
        return resampled._replace(
            replicates=_core.Replicates(terms, theirs["originals"][:, places], replicates)
        )
