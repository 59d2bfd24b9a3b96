"""Summaries to results: diagnostics, intervals and verdicts."""
