"""IEOE (Saito et al. 2021): each estimator's errors over resampled logs, policies and hyperparameters."""

from .results import Study
from .run import ieoe
from .spaces import Choice
from .tasks import Task, ab_tasks

__all__ = ["Choice", "Study", "Task", "ab_tasks", "ieoe"]
