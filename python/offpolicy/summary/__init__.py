"""Summaries of parts of a log, which can be saved and added up."""

from .build import summarize
from .summary import Summary

__all__ = ["Summary", "summarize"]
