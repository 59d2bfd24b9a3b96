"""How users ask for a count model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tabular:
    """A model that counts, for a context with few values. Each distinct context is a state.

    It serves in `FQE` and `distribution`, as a reward model, in `EstimatedPropensity`, and as the weight of
    `MarginalIPW` and `MarginalDR`. An action that a state never shows stands for the state's logged mix.
    """
