"""What one test of the propensities reports."""

from __future__ import annotations

from typing import NamedTuple

MEAN_WEIGHT = "mean weight"
ACTION_COUNTS = "action counts"
CALIBRATION = "calibration"
BALANCE = "balance"


class Alarm(NamedTuple):
    segment: int
    test: str
    evidence: str
    #: How far off, in standard errors or their like.
    strength: float
    #: For action counts, if one action stands apart from the rest: whether it is logged too often.
    has_excess: bool | None = None
    action: str = ""
