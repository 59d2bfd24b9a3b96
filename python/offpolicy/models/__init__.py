"""Models of rewards, propensities and weights. scikit-learn is imported only when one is fitted."""

from .specs import EstimatedPropensity, Model, Predictions

__all__ = ["EstimatedPropensity", "Model", "Predictions"]
