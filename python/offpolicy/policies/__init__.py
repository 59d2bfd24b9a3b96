"""Target policies. Each reaches the kernels as its probability of the logged action."""

from .base import Policy
from .candidates import Candidates
from .coerce import as_policy
from .computed import ClassifierPolicy, FunctionPolicy, Softmax
from .simple import Deterministic, EpsilonGreedy, Uniform
from .table import PolicyTable
from .weights import Kernel, Weights

__all__ = [
    "Candidates",
    "ClassifierPolicy",
    "Deterministic",
    "EpsilonGreedy",
    "FunctionPolicy",
    "Kernel",
    "Policy",
    "PolicyTable",
    "Softmax",
    "Uniform",
    "Weights",
    "as_policy",
]
