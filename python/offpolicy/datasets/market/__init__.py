"""A simulated marketplace: `world` holds the population and its truth, and `traffic` draws logs from it."""

from .traffic import Marketplace, marketplace

__all__ = ["Marketplace", "marketplace"]
