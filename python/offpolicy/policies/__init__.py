"""Target policies. Each reaches the kernels as its probability of the logged action."""

from .base import Policy
from .candidates import Candidates
from .coerce import as_policy
from .computed import ClassifierPolicy, FunctionPolicy, Softmax
from .rankers import PlackettLuce, TopK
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
    "PlackettLuce",
    "Policy",
    "PolicyTable",
    "Softmax",
    "TopK",
    "Uniform",
    "Weights",
    "as_policy",
]
