"""One policy in the count model of one group of units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Codes, Floats, Indices
from ..errors import within_limit
from .counts import Counts, Sums
from .states import FEWER_STATES
from .valuation import steps_to_run

#: As `rust/core/src/markov/mod.rs` has them.
ENDED = 2**32 - 1
UNKNOWN = 2**32 - 2
#: A run stops once this little discounted mass is left.
DRAINED = 1e-9
_MOST_VALUES = 2**28
_UNDISCOUNTED_STEPS = 20_000


class CountModel(NamedTuple):
    """The core reads these by name: see `rust/core/src/markov`."""

    states: int
    #: The pairs that were seen, each as state × the number of actions + action.
    pairs: Indices
    state_of_pairs: Codes
    pair_of_moves: Codes
    next_of_moves: Codes
    #: The probability of each of `pairs`. `None` follows the logged mix.
    policy: Floats | None
    discount: float
    horizon: int
    sums: Sums
    resampled: Sums

    @classmethod
    def of(cls, counts: Counts, policy: Floats | None, discount: float, horizon: int | None) -> CountModel:
        """`policy` has a probability for every pair, seen or not."""
        keys = counts.keys
        pair, rest = np.divmod(counts.moves.keys, keys.per_pair)
        is_new = np.diff(pair, prepend=-1) > 0
        pairs = pair[is_new]
        outcome = rest // keys.levels
        following = np.select([outcome == keys.ended, outcome == keys.hidden], [ENDED, UNKNOWN], outcome)

        width = max(len(pairs), keys.states)
        most = _MOST_VALUES // width
        steps = steps_to_run(
            horizon, discount, most if discount < 1 else min(most, _UNDISCOUNTED_STEPS), DRAINED
        )
        within_limit("Logged pairs × steps", width * steps, _MOST_VALUES, FEWER_STATES)

        starts = np.bincount(counts.starts.keys, counts.starts.sums, keys.states).astype(np.float64)
        blocks, _, lanes = counts.starts.resampled.shape
        resampled_starts = np.zeros((blocks, keys.states, lanes))
        resampled_starts[:, counts.starts.keys] = counts.starts.resampled
        return cls(
            states=keys.states,
            pairs=pairs,
            state_of_pairs=(pairs // keys.actions).astype(np.uint32),
            pair_of_moves=(np.cumsum(is_new) - 1).astype(np.uint32),
            next_of_moves=following.astype(np.uint32),
            policy=None if policy is None else policy[pairs],
            discount=discount,
            horizon=steps,
            sums=Sums(counts.moves.sums, counts.rewards.sums, starts),
            resampled=Sums(counts.moves.resampled, counts.rewards.resampled, resampled_starts),
        )

    @property
    def pair_masses(self) -> Floats:
        """Each pair's rows, counted by their sample weights."""
        return np.bincount(self.pair_of_moves, self.sums.moves).astype(np.float64)

    def by_state(self, of_pairs: Floats) -> Floats:
        """Sums over each state's pairs."""
        return np.bincount(self.state_of_pairs, of_pairs, self.states).astype(np.float64)

    def refits(self) -> list[CountModel]:
        """The model of each resample."""
        blocks, _, lanes = self.resampled.moves.shape
        return [
            self._replace(sums=Sums(*(np.ascontiguousarray(sums[block, :, lane]) for sums in self.resampled)))
            for block in range(blocks)
            for lane in range(lanes)
        ]
