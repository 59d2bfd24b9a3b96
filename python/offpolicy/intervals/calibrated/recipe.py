"""What the calibrated interval keeps for one quantity, as plain data that a summary can carry.

Its integers are places among the sums of the call's `Moments`.
"""

from __future__ import annotations

from typing import NamedTuple

from ..._types import Range
from ...engine.shape import Formula
from ...estimators.fit import ModelError
from ...inference.combination import Combination
from ...storage import stored


@stored
class Scatter(NamedTuple):
    """A value for each episode: its few extremes, and the term that is its weighted mean."""

    #: Its place among the shape's `outliers`.
    outliers: int
    mean: int


@stored
class Component(NamedTuple):
    """What is kept for one part of a `Combination`: one reward under one policy."""

    value: Formula
    weighting: int
    mean_weight: Formula
    returns: Scatter
    #: What a reward model leaves of the returns, if there is one.
    residuals: Scatter | None
    #: On episodes, the declared `return_range`. Every step at its extreme is no typical episode.
    episode_range: Range | None


@stored
class Form(NamedTuple):
    """One estimate of the quantity. The interval is the hull of those around each."""

    formula: Formula
    #: Its place among the shape's `heaviest`, if the log has clusters.
    heavy_list: int | None


@stored
class Witness(NamedTuple):
    """The terms that say whether some weights are sound enough to refute anything."""

    mean_weight: int
    weighted_return: int
    plain_return: int
    squared_return: int


@stored
class Check(NamedTuple):
    """An assumption that the log can refute: `gap` should be 0."""

    gap: Formula
    #: What rounding is a share of.
    size: Formula
    failure: str
    #: If the check needs weights that are not the estimator's.
    witness: Witness | None = None


@stored
class Calibration(NamedTuple):
    combination: Combination
    parts: list[Component]
    #: The estimator's own comes first. There are none if the log has no weights to measure a bias by.
    forms: list[Form]
    #: For forms with too many terms to keep their own skew.
    skew_from: Formula | None
    #: Its place among the shape's `levers`.
    lever: int | None
    checks: list[Check]
    assumes: str | None
    #: The term that is the share of estimated propensities at their floor.
    at_floor: int | None
    #: For each part, if the estimate rests on a model of the environment. The forms are then only its test.
    model_errors: list[ModelError | None] | None
    #: For a relative lift whose baseline could lie near 0, the same for the plain difference.
    absolute: Calibration | None = None
