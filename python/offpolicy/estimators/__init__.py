"""Estimators. Each is a few lines on `Scores`, and gets intervals, streaming, segments and IEOE from it."""

from .auto import Auto
from .base import Estimator
from .doubly_robust import DM, DR, MRDR, SNDR, DRos, SubGaussianDR, SwitchDR
from .environment import FQE, Rollouts
from .likelihood import CressieRead, EmpiricalLikelihood
from .loggers import Balanced, VarianceWeighted
from .marginal import MIPS, ClassifierIPW, MarginalDR, MarginalIPW
from .scores import Scores
from .slates import IndependentIPW, PositionBased, PseudoInverse
from .tuning import Tuned
from .weighting import IPW, SNIPW, LogSmoothing, OptimalBaseline, Replay, SubGaussianIPW

__all__ = [
    "DM",
    "DR",
    "FQE",
    "IPW",
    "MIPS",
    "MRDR",
    "SNDR",
    "SNIPW",
    "Auto",
    "Balanced",
    "ClassifierIPW",
    "CressieRead",
    "DRos",
    "EmpiricalLikelihood",
    "Estimator",
    "IndependentIPW",
    "LogSmoothing",
    "MarginalDR",
    "MarginalIPW",
    "OptimalBaseline",
    "PositionBased",
    "PseudoInverse",
    "Replay",
    "Rollouts",
    "Scores",
    "SubGaussianDR",
    "SubGaussianIPW",
    "SwitchDR",
    "Tuned",
    "VarianceWeighted",
]
