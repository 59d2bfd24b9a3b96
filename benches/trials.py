"""Running seeded trials on every core."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import offpolicy as op
from joblib import Parallel, delayed


def _run(trial: Callable[[np.random.Generator], Any], seeds: Any) -> list[Any]:
    op.set_threads(1)
    warnings.simplefilter("ignore", op.ReliabilityWarning)
    return [trial(np.random.default_rng(seed)) for seed in seeds]


def repeat(trial: Callable[[np.random.Generator], Any], count: int) -> Any:
    """The results for seeds 0 to `count` − 1, as one array."""
    parts = Parallel(n_jobs=-1)(delayed(_run)(trial, seeds) for seeds in np.array_split(range(count), 16))
    return np.array([result for part in parts for result in part], float)
