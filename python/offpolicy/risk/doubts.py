"""The verdict on a distribution."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..inference.sample import Sample
from ..intervals.calibrated.checks import fails
from ..intervals.calibrated.recipe import Check
from ..results import Diagnostics


def diagnostics_of(sample: Sample, checks: Sequence[Check] = ()) -> Diagnostics:
    """For a sample with one weighting. A doubt or a failed check counts as much as poor weights."""
    diagnostics = sample.weights.diagnostics(0, 0)
    doubts = [doubt.sentence for doubt in sample.request.quantities[0].doubts if np.any(doubt.applies)]
    failures = [check.failure for check in checks if fails(sample, check).any()]
    doubts += failures[:1]
    return replace(diagnostics, reasons=(*diagnostics.reasons, *doubts)) if doubts else diagnostics
