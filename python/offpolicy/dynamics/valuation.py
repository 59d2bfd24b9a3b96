"""What a model of the environment makes of one policy in one segment."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._types import Floats

UNSETTLED = (
    "The iteration does not settle: in the model, the policy's episodes go on and on. "
    "Pass horizon= to Log, or a discount below 1."
)
UNSUPPORTED = (
    "The policy often goes where the log shows too little of what follows, so the model only guesses there."
)
#: An estimate is unreliable if more of the policy's episodes than this meet what the log cannot show.
MOST_UNSUPPORTED = 0.1
#: The same for the discounted mass of episodes that have not ended when a run with no horizon stops.
MOST_LEFT = 1e-3
#: The mass that the steps' weights lack counts as unsupported if it is this many standard errors.
SIGNIFICANT = 3


def steps_to_run(horizon: int | None, discount: float, most: int, negligible: float) -> int:
    """The horizon, or with none, `most`. Fewer if the discount falls below `negligible` before that."""
    needed = math.inf if discount == 1 else 1 + math.log(negligible) / math.log(max(discount, negligible))
    return int(min(horizon or most, needed))


class Valuation(NamedTuple):
    #: The value of the first step, of the first two, and so on. The last is the policy's value.
    by_horizon: Floats
    #: The policy's value in each resample.
    refits: Floats = np.empty(0)
    #: How far below and above it the truth may lie, for what the log does not show.
    below: float = 0.0
    above: float = 0.0
    #: An episode's discounted visits to what nothing in the log speaks for.
    unsupported: float = 0.0
    #: By row, how much more the step was worth than a learned model expects.
    surprises: Floats | None = None
    doubts: tuple[str, ...] = ()

    @property
    def value(self) -> float:
        return float(self.by_horizon[-1])
