"""Counting a log's moves, in the log itself and in resamples of its units. Counts of parts add up."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Codes, Floats, Indices
from ..engine.expr import Expr, Input
from ..engine.layout import Layout
from ..engine.plan import checker
from ..errors import within_limit
from ..reader import Reader
from ..sources import Batch
from ..sources.ids import factorize
from .cuts import cuts_of
from .outcomes import Outcomes
from .places import by_place, in_order, row_masses, segment_of_episodes
from .states import FEWER_STATES, MOST_PAIRS, States, states_of

#: The core resamples in blocks of this many.
BLOCK = 16
#: Distinct moves × resamples. Each takes 16 bytes.
_MOST_COUNTS = 2**26


class Sums(NamedTuple):
    """The core reads these by name: see `rust/core/src/markov`."""

    moves: Floats
    rewards: Floats
    starts: Floats


class Resampling(NamedTuple):
    """The core reads these by name. Each unit is drawn a Poisson number of times, so parts resample apart."""

    units: int
    blocks: int
    seed: int
    part: int


class Tally(NamedTuple):
    """Sums by rising key."""

    keys: Indices
    sums: Floats
    #: (blocks, keys, `BLOCK`).
    resampled: Floats

    def merged(self, other: Tally) -> Tally:
        keys = np.union1d(self.keys, other.keys)
        blocks = len(self.resampled)
        _require_room(len(keys), blocks)
        total = Tally(keys, np.zeros(len(keys)), np.zeros((blocks, len(keys), BLOCK)))
        for part in (self, other):
            places = np.searchsorted(keys, part.keys)
            total.sums[places] += part.sums
            total.resampled[:, places] += part.resampled
        return total

    def within(self, start: int, stop: int) -> Tally:
        """Those keys, counted from `start`."""
        span = slice(*np.searchsorted(self.keys, [start, stop]))
        return Tally(self.keys[span] - start, self.sums[span], np.ascontiguousarray(self.resampled[:, span]))


def _require_room(moves: int, blocks: int) -> None:
    within_limit("Distinct transitions × refits", moves * max(blocks * BLOCK, 1), _MOST_COUNTS, FEWER_STATES)


def _tallies(keys: Indices, units: Codes, resampling: Resampling, *columns: Floats) -> list[Tally]:
    codes, firsts = factorize([keys])
    _require_room(len(firsts), resampling.blocks)
    order = np.argsort(keys[firsts])
    ranks = np.empty(len(order), np.uint32)
    ranks[order] = np.arange(len(order))
    _core.recode(ranks, codes)
    return [
        Tally(
            keys[firsts[order]],
            np.bincount(codes, column).astype(np.float64),
            _core.resampled_sums(resampling, units, codes, len(order), column),
        )
        for column in columns
    ]


class Keys(NamedTuple):
    """A move's key has the digits: group, pair, outcome and level of reward."""

    states: int
    actions: int
    levels: int

    @property
    def ended(self) -> int:
        """The outcomes are the states, then this, then `hidden`."""
        return self.states

    @property
    def hidden(self) -> int:
        return self.states + 1

    @property
    def per_pair(self) -> int:
        return (self.states + 2) * self.levels

    @property
    def per_group(self) -> int:
        return self.states * self.actions * self.per_pair


class Counts(NamedTuple):
    """Of a log whose units are in groups: its segments, or folds."""

    keys: Keys
    moves: Tally
    #: Each move's total reward.
    rewards: Tally
    #: The key is group × states + state.
    starts: Tally

    def merged(self, other: Counts) -> Counts:
        return Counts(
            self.keys,
            self.moves.merged(other.moves),
            self.rewards.merged(other.rewards),
            self.starts.merged(other.starts),
        )

    def group(self, number: int) -> Counts:
        moves = (number * self.keys.per_group, (number + 1) * self.keys.per_group)
        starts = (number * self.keys.states, (number + 1) * self.keys.states)
        return Counts(
            self.keys, self.moves.within(*moves), self.rewards.within(*moves), self.starts.within(*starts)
        )


class Levels(NamedTuple):
    """Keeps apart the moves that differ only in reward, as a distribution needs."""

    count: int = 1  # type: ignore[assignment]
    of: Callable[[Floats], Indices | int] = lambda rewards: 0


def require_pairs(states: States, groups: int) -> None:
    within_limit("Segments or folds × states × actions", groups * states.pair_count, MOST_PAIRS, FEWER_STATES)


def count_moves(
    reader: Reader, reward: Expr, blocks: int = 0, folds: Input | None = None, levels: Levels | None = None
) -> Counts:
    """One pass. The groups are the segments, or the `folds` that each row has."""
    log = reader.log.replaced(source=None)
    states = states_of(reader)
    cuts = cuts_of(reader)
    seed = reader.seed
    level = levels or Levels()
    keys = Keys(states.count, len(states.actions), level.count)
    checks = checker([reward, *log.checked_inputs])

    def count(batch: Batch, layout: Layout) -> Counts:
        checks.summarize(batch, layout)
        lengths = layout.lengths
        firsts = np.cumsum(lengths) - lengths
        groups = segment_of_episodes(layout) if folds is None else folds.load(batch)[layout.first_rows()]
        pairs = in_order(states.pairs_of(batch), layout)
        state = pairs // keys.actions

        outcomes = Outcomes.of(log, cuts, batch, layout)
        outcome = np.roll(state, -1)
        if len(outcomes.continued):
            outcome[outcomes.continued] = states.after(batch.take(layout.stored(outcomes.continued)))
        outcome[outcomes.has_ended] = keys.ended
        outcome[outcomes.is_hidden] = keys.hidden

        rewards = by_place(reward, batch, layout)
        move = pairs * keys.per_pair + outcome * keys.levels + level.of(rewards)
        if groups.any():
            move += np.repeat(groups * keys.per_group, lengths)
        masses = row_masses(log, batch, layout)
        units = layout.unit_of_episodes()
        resampling = Resampling(layout.unit_count, blocks, seed, batch.part if blocks else 0)
        moves, earned = _tallies(move, np.repeat(units, lengths), resampling, masses, masses * rewards)
        (starts,) = _tallies(groups * keys.states + state[firsts], units, resampling, masses[firsts])
        return Counts(keys, moves, earned, starts)

    fields = [*states.fields, *checks.fields, *(folds.fields if folds else ())]
    return reader.reduce(fields, count, Counts.merged)
