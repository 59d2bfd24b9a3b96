"""Problems with a known truth, and a loader for the Open Bandit Dataset."""

from .bandits import ClassificationBandit, synthetic_bandit
from .diabetes import diabetes
from .market import Marketplace, marketplace
from .open_bandit import open_bandit
from .risk import Problem, drifting_recommender, gridworld, recommender

__all__ = [
    "ClassificationBandit",
    "Marketplace",
    "Problem",
    "diabetes",
    "drifting_recommender",
    "gridworld",
    "marketplace",
    "open_bandit",
    "recommender",
    "synthetic_bandit",
]
