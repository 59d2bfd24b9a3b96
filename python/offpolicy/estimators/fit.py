"""What an estimator makes of one log."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from .._types import Flags, Floats
from ..engine.expr import Expr
from ..storage import stored


class WeightedReturn(NamedTuple):
    """For each episode, a weight and a return whose product has the policy's value as its mean."""

    weight: Expr
    returns: Expr
    #: Whether the weights are true likelihood ratios, on which a guarantee can rest.
    is_exact: bool
    #: How far below 0 the weight can be.
    floor: float = 0.0
    #: Whether every estimator of this policy has them, and they are not one estimator's own.
    is_policys_own: bool = False
    #: Whether they are products of ratios of probabilities, and so need no structure to be unbiased.
    is_ratio: bool = False
    #: Each step's weight, if it has one.
    step_weight: Expr | None = None


class Predicted(NamedTuple):
    """A reward model's output for each step."""

    #: At the logged action.
    logged: Expr
    #: Its mean under the target.
    expected: Expr


class ModelError(NamedTuple):
    """The error of an estimate that rests on a model of the environment, and not on weights."""

    #: (segments, refits): the estimate from resamples of the units. All policies get the same resamples.
    refits: Floats
    #: By segment, how far below and above the estimate the value may lie for what the log never shows.
    below: Floats
    above: Floats


@stored
class Doubt(NamedTuple):
    """What makes an estimate unreliable, as found while fitting."""

    sentence: str
    #: One for each segment, or one for all.
    applies: Flags | bool = True


class Fit(NamedTuple):
    """One estimator on one log. A wrapper changes the parts it must, with `_replace`, and keeps the rest."""

    formula: Expr
    #: What its diagnostics and wide intervals rest on.
    weighted_return: WeightedReturn
    #: The source of a bias that its normal and bootstrap intervals leave out.
    bias: str | None = None
    #: Picked from the data, by segment.
    choices: Mapping[str, Floats] = MappingProxyType({})
    predicted: Predicted | None = None
    #: Whether it is consistent, and divides by the weights' sum. The default interval then needs no twin.
    is_self_normalised: bool = False
    #: Whether the formula rests on an earlier pass, so that the log's parts cannot be summarised apart.
    needs_whole_log: bool = False
    #: A structure that the user asserts, as words that follow "It assumes". The weights' own estimate
    #: tests it.
    assumes: str | None = None
    doubts: tuple[Doubt, ...] = ()
    #: If given, the default interval comes from this, and poor weights do not count against the estimate.
    model_error: ModelError | None = None
