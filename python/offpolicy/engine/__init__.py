"""Rows to units to summaries: expressions, their compiled plans, and passes of them over a log."""
