"""Drawing results. Importing this imports Matplotlib."""

from __future__ import annotations

from typing import Any

from ..results import Audit, Decision, Diagnostics, Estimate, Evaluation, Ruling, SamplePlan
from ..risk.band import Band, Bounds
from ..risk.cdf import Curves, StepCDF
from ..study.pictures import ErrorCdfs, ErrorDensities, ErrorsAgainst
from ..study.table import Table
from .canvas import axes
from .distributions import cdfs, effective_size, largest_weights
from .estimates import estimates, intervals, panel, ribbons
from .plans import mean_weights, sample_plan
from .studies import bars, error_cdfs, error_densities, errors_against

__all__ = ["axes", "draw", "effective_size", "ribbons"]


def draw(picture: Any, ax: Any) -> Any:
    """Draws a result, or a picture that one has described."""
    match picture:
        case Evaluation():
            return estimates(picture, ax)
        case Decision():
            return estimates(picture.lifts, ax)
        case Ruling():
            return panel(list(picture.lifts.values()), False, axes(ax, rows=len(picture.lifts)))
        case SamplePlan():
            return sample_plan(picture, ax)
        case Audit():
            return mean_weights(picture, ax)
        case Bounds():
            return intervals(picture.estimates, ax)
        case Estimate():
            return intervals([picture], ax)
        case Diagnostics():
            return largest_weights(picture, ax)
        case StepCDF():
            return cdfs({"estimate": picture}, None, ax)
        case Band():
            return cdfs({"estimate": picture.estimate}, picture, ax)
        case Curves():
            return cdfs(picture.curves, picture.band, ax)
        case Table():
            return bars(picture, ax)
        case ErrorCdfs():
            return error_cdfs(picture.errors, picture.z_max, ax)
        case ErrorDensities():
            return error_densities(picture.errors, ax)
        case ErrorsAgainst():
            return errors_against(picture.values, picture.errors, picture.name, picture.estimator, ax)
    raise TypeError(f"There is no picture of a {type(picture).__name__}.")
