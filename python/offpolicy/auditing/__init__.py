"""Are the propensities logged right?"""

from .run import audit

__all__ = ["audit"]
