"""UnO (Chandak et al. 2021): the whole distribution of a policy's returns, with bounds on its statistics."""

from .band import Band, Bounds
from .cdf import StepCDF
from .distribution import Distribution
from .doubly_robust import doubly_robust_cdf
from .modelled import ModelDistribution
from .statistics import Functional, ProbabilityBelow, Spectral, Statistic

__all__ = [
    "Band",
    "Bounds",
    "Distribution",
    "Functional",
    "ModelDistribution",
    "ProbabilityBelow",
    "Spectral",
    "Statistic",
    "StepCDF",
    "doubly_robust_cdf",
]
