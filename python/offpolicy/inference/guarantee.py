"""The one place that decides whether a bound is guaranteed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Array, Flags
from ..errors import InputError
from ..results.notes import Note, note
from ..storage import stored
from .ranges import NO_RANGE, Origin

NOT_FIRM = (
    "The bounds are approximate here. A guarantee needs true weights, a declared range, no skipped rows "
    "and, with clusters or sample weights, max_cluster_size."
)
IMPLIED_RANGE = (
    "The bounds take every reward to be 0 or 1, as the logged ones are. "
    "To make that a guarantee, pass reward_range=(0, 1) or a Boolean column."
)
NOT_EXACT = (
    "needs true importance weights. These are estimated, smoothed or marginal, so nothing can be guaranteed."
)


@stored
class Guarantee(NamedTuple):
    """The grounds on which a betting bound stands."""

    has_true_weights: bool
    #: An `Origin`: where the bound's range of returns comes from.
    range_origin: int
    #: Whether the most that one unit can weigh is known in advance.
    has_bounded_units: bool
    #: By segment. Too much weight proves the probabilities wrong, and skipped rows may differ from the rest.
    is_contradicted: Flags

    def __and__(self, other: Guarantee) -> Guarantee:
        """For a bound that is put together from both."""
        return Guarantee(
            self.has_true_weights and other.has_true_weights,
            min(self.range_origin, other.range_origin),
            self.has_bounded_units and other.has_bounded_units,
            self.is_contradicted | other.is_contradicted,
        )

    @property
    def may_be_asked(self) -> bool:
        return self.has_true_weights and self.range_origin != Origin.SEEN

    def require(self, subject: str, remedy: str = "") -> None:
        """Refuses to give what the user asked for by name, if it has no grounds at all."""
        if not self.may_be_asked:
            lack = NO_RANGE if self.has_true_weights else NOT_EXACT
            raise InputError(f"{subject} {lack} {remedy}".strip())

    @property
    def holds_given_range(self) -> Flags:
        """By segment."""
        return ~self.is_contradicted & (self.may_be_asked and self.has_bounded_units)

    @property
    def holds(self) -> Flags:
        return self.holds_given_range & (self.range_origin == Origin.DECLARED)

    def labels(self, anytime: bool) -> Array:
        """Each segment's `method`."""
        return np.where(self.holds, "anytime" if anytime else "guaranteed", "approximate").astype(object)


def caveats(guarantees: list[Guarantee]) -> list[Note]:
    """With a column for each guarantee."""
    holds = np.column_stack([guarantee.holds_given_range for guarantee in guarantees])
    is_implied = np.array([guarantee.range_origin == Origin.ZEROS_AND_ONES for guarantee in guarantees])
    return note(NOT_FIRM, ~holds) + note(IMPLIED_RANGE, holds & is_implied)
