"""Drawing actions."""

from __future__ import annotations

import numpy as np

from .._types import Floats, Indices


def draw_actions(distributions: Floats, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """One action from each row's distribution, and its probability."""
    cumulative = distributions.cumsum(1)
    actions = (cumulative <= rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(1)
    return actions, distributions[np.arange(len(actions)), actions]


def mixed(distributions: Floats, share: float) -> Floats:
    """Follows the distributions with probability `share`, and otherwise acts uniformly."""
    return share * distributions + (1 - share) / distributions.shape[-1]  # type: ignore[no-any-return]
