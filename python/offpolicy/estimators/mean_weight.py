"""True weights have a mean of 1."""

from __future__ import annotations

import numpy as np

from .._types import Flags, Floats

#: A mean may miss its expectation by this many standard errors, plus what rounded probabilities explain.
MOST_ERRORS = 4.0
ROUNDING = 1e-4


def is_near_one(mean: Floats, error: Floats) -> Flags:
    return np.asarray(abs(mean - 1) <= MOST_ERRORS * np.where(np.isfinite(error), error, 0) + ROUNDING)
