"""The edge of an approximate band, from the levels of its CDF."""

from __future__ import annotations

import numpy as np

from .._types import Floats
from .cdf import StepCDF


def steps_through(values: Floats, levels: Floats) -> StepCDF:
    """`levels` rise, and are cut to [0, 1]. There is one for each value but the last, which reaches 1."""
    masses = np.diff(np.clip(levels, 0, 1), prepend=0, append=1)
    return StepCDF(values[masses > 0], masses[masses > 0], 1.0)
