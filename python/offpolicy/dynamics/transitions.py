"""The rows that a learned model of the environment is fitted on, and resamples of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._types import Array, Flags, Floats, Indices
from ..engine.expr import Expr
from ..engine.layout import Layout
from ..errors import InputError
from ..log import Log
from ..models import learners
from ..models.folds import Training
from ..models.table import Table
from ..reader import Reader
from ..sources import Batch, Field
from .cuts import Cuts, cuts_of
from .new_states import NewStates
from .outcomes import Outcomes
from .places import by_place, row_masses
from .valuation import MOST_UNSUPPORTED, SIGNIFICANT, UNSUPPORTED, Valuation

#: Products of the latest weights are taken while their mean square stays below this.
_WIDEST_WEIGHTS = 10
_STANDARD_ERRORS = 4
_MISFIT = (
    "The model errs to one side on the steps that are most like the policy's, "
    "by more than its interval allows for. Use a more flexible model."
)


@dataclass(frozen=True)
class Transitions:
    """One segment's rows, episode by episode. Every array has an entry for each."""

    log: Log
    cuts: Cuts
    batch: Batch
    layout: Layout
    rewards: Floats
    #: Each step's weight, if the logger's true probability is known.
    ratios: Floats | None
    masses: Floats
    #: How often each row counts: once, unless the log stands for a resample of itself.
    copies: Indices
    seed: int

    @property
    def firsts(self) -> Indices:
        return np.flatnonzero(self.layout.steps() == 0)

    def outcomes(self, sees_next: bool = True) -> Outcomes:
        log = self.log if sees_next else self.log.replaced(endings=self.log.endings._replace(next_context=()))
        return Outcomes.of(log, self.cuts, self.batch, self.layout)

    def after(self, rows: Indices) -> Batch:
        """The `next_context` of these rows, as a context."""
        batch = self.batch.take(rows)
        following = [batch.raw(field, per_episode=True) for field in self.log.endings.next_context]
        return NewStates(self.log.context, following, batch)

    def resample(self, number: int) -> Indices:
        """Each row's copies in a resample of the units. Every policy and model gets the same."""
        units = self.layout.unit_count
        return _core.draw_counts(units, units, self.seed, number).astype(np.intp)[self.layout.unit_of_rows()]

    def fit(
        self, model: Any, features: Table, target: Array, copies: Indices, usable: Flags
    ) -> learners.Fitted:
        rows = np.flatnonzero(usable & (copies > 0))
        weights = None if self.log.sample_weight is None else self.masses[rows] / self.masses.mean()
        counts = None if (copies[rows] == 1).all() else copies[rows]
        return learners.fit(model, features[rows], target[rows], weights, counts, self.seed)

    def returns(self, of_steps: Floats) -> Floats:
        """Each episode's discounted sum."""
        return np.add.reduceat(of_steps * self.log.discount ** self.layout.steps(), self.firsts)

    def start_mean(self, of_episodes: Floats, copies: Indices) -> float:
        return float(np.average(of_episodes, weights=(self.masses * copies)[self.firsts]))

    def logged_value(self, refits: int) -> Valuation:
        """The logged mean return, in the resamples that models get, so that lifts over it are paired."""
        returns = self.returns(self.rewards)
        refitted = [self.start_mean(returns, self.resample(number)) for number in range(refits)]
        return Valuation(np.array([self.start_mean(returns, self.copies)]), np.array(refitted))

    def avoided_visits(self) -> float:
        """An episode's visits to actions that the logger never takes, as far as the weights show them."""
        if self.ratios is None:
            return 0.0
        lacking = self.returns(1 - self.ratios)
        mean = self.start_mean(lacking, self.copies)
        return mean if mean > SIGNIFICANT * lacking.std() / np.sqrt(len(lacking)) else 0.0

    def _recent_weights(self) -> Floats:
        """For each row, the product of as many of its latest steps' weights as stay of use."""
        if self.ratios is None:
            return np.ones(self.batch.rows)
        steps = self.layout.steps()
        weights = self.ratios
        for span in (1, 2, 4, 8, 16):
            doubled = weights * np.where(steps >= span, np.roll(weights, span), 1)
            if not (doubled**2).mean() <= _WIDEST_WEIGHTS * doubled.mean() ** 2:
                break
            weights = doubled
        return weights

    def _misfits(self, surprises: Floats, noise: float) -> bool:
        """Under a right model the surprises have mean 0 with any weights. With these, it is near the bias."""
        masses = self.masses[self.firsts]
        by_episode = self.returns(self._recent_weights() * surprises)
        bias = self.start_mean(by_episode, self.copies)
        by_unit = np.bincount(self.layout.unit_of_episodes(), masses * (by_episode - bias)) / masses.sum()
        return bool(abs(bias) > max(_STANDARD_ERRORS * np.sqrt(by_unit @ by_unit), noise))

    def valuation(self, run: Callable[[Indices], Valuation], refits: int) -> Valuation:
        """`run` fits the model to rows with these copies, and values the policy in it."""
        point = run(self.copies)
        refitted = [run(self.resample(number))._replace(surprises=None) for number in range(refits)]
        refit_values = np.array([each.value for each in refitted])
        doubts = tuple(dict.fromkeys(doubt for each in (point, *refitted) for doubt in each.doubts))
        unsupported = min(max(point.unsupported, self.avoided_visits()), 1)
        if unsupported > MOST_UNSUPPORTED:
            doubts += (UNSUPPORTED,)
        if refits and point.surprises is not None:
            noise = max(refit_values.std(), 1e-9 * abs(point.value))
            doubts += (_MISFIT,) if self._misfits(point.surprises, noise) else ()
        # The model's guess for such an episode may lie at one end, and the truth at the other.
        allowance = unsupported * float(np.ptp(np.append(self.returns(self.rewards), point.value)))
        return Valuation(
            point.by_horizon,
            refit_values,
            below=allowance,
            above=allowance,
            unsupported=unsupported,
            doubts=doubts,
        )


def by_segment(
    reader: Reader,
    reward: Expr,
    ratio: Expr | None,
    inputs: Sequence[Expr],
    fields: Sequence[Field],
    most: int,
) -> list[Transitions]:
    """A log of more than `most` rows gives a sample of its units. `inputs` are checked, and `fields` read."""
    log = reader.log
    inputs = [*log.checked_inputs, *inputs, *([] if ratio is None else [ratio])]
    by = () if reader.segments is None else reader.segments.fields
    training = Training(reader, inputs, [*fields, *log.endings.next_context, *by], 1, most)
    codes = (
        np.zeros(training.batch.rows)
        if reader.segments is None
        else reader.segments.codes.load(training.batch)[0]
    )

    def segment(number: int) -> Transitions:
        rows = np.flatnonzero(codes == number)
        if not len(rows):
            raise InputError("The sample for fitting lacks a segment. Raise Model's max_rows.")
        layout = log.structure.layout(training.batch.take(rows))
        rows = rows[layout.stored()]
        batch = training.batch.take(rows)
        layout = layout._replace(order=None)
        copies = training.counts_of(rows)
        return Transitions(
            log=log,
            cuts=cuts_of(reader),
            batch=batch,
            layout=layout,
            rewards=by_place(reward, batch, layout),
            ratios=None if ratio is None else by_place(ratio, batch, layout),
            masses=row_masses(log, batch, layout),
            copies=np.ones(len(rows), np.intp) if copies is None else copies,
            seed=training.seed,
        )

    return [segment(number) for number in range(reader.segment_count)]
