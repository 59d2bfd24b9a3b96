"""Models of the environment, pooled over time. They take the context to be a Markov state."""

from .spec import Tabular

__all__ = ["Tabular"]
