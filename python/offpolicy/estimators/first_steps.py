"""Testing a model of the environment on the first steps, where the weights are still sharp."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..dynamics.cuts import cuts_of
from ..dynamics.valuation import Valuation
from .fit import Doubt
from .scores import Scores

_FEWEST_EFFECTIVE = 30
_STANDARD_ERRORS = 4
#: The weights may have missed this many of their effective units, each with an extreme reward.
_MISSED_UNITS = 5
_CONTRADICTED = (
    "Over the first steps, where the weights are still sharp, they contradict the model. "
    "It fits badly, or the context is no Markov state."
)


def contradiction(s: Scores, valuations: Sequence[Valuation]) -> tuple[Doubt, ...]:
    """Compares the model's value of the first 1, 2, 4, … steps with the self-normalised weights' value."""
    horizons = [2**power for power in range(9) if 2**power <= cuts_of(s.reader).complete_steps]
    # This is 2⁻ᵗ at step t, counted from 1.
    halving = s.running_product(0.5)
    plan = s.reader.plan()
    value_terms = []
    weight_terms = []
    for horizon in horizons:
        weight = s.at(s.step_weight, horizon - 1, hold=True)
        is_within_horizon = halving >= 0.5**horizon
        value_terms.append(plan.term(s.mean(s.discounted(s.reward * is_within_horizon), weight)))
        weight_terms.append(plan.term(s.mean(weight)))
    reward_sizes = plan.extremes(abs(s.reward))
    moments = s.reader.summarize(plan.program())
    weighted = moments.mean(value_terms)
    errors = moments.standard_error(value_terms)
    # Weights whose mean is far below 1 can look even, but have missed most of the policy's episodes.
    effective_units = moments.effective_units(value_terms) * np.minimum(moments.mean(weight_terms), 1)
    extreme = moments.greatest([reward_sizes]) + abs(weighted)

    modelled = np.array([each.by_horizon.take(np.array(horizons) - 1, mode="clip") for each in valuations])
    margins = np.array([2 * each.refits.std() + max(each.below, each.above) for each in valuations])
    sizes = np.array([abs(each.by_horizon).max() for each in valuations])
    with np.errstate(all="ignore"):
        # The model's error over some steps is taken to be in proportion to their share of the value.
        model_error = margins[:, None] * np.nan_to_num(abs(modelled) / sizes[:, None])
        allowed = _STANDARD_ERRORS * errors + _MISSED_UNITS * extreme / effective_units + model_error
    is_sharp = np.logical_and.accumulate(effective_units >= _FEWEST_EFFECTIVE, axis=1)
    applies = ((abs(modelled - weighted) > allowed) & is_sharp).any(1)
    return (Doubt(_CONTRADICTED, applies),) if applies.any() else ()
