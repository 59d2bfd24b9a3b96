"""The verdict on a distribution."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..inference.sample import Sample
from ..results import Diagnostics


def diagnostics_of(sample: Sample) -> Diagnostics:
    """For a sample with one weighting. A doubt about its returns counts as much as poor weights."""
    diagnostics = sample.weights.diagnostics(0, 0)
    doubts = [doubt.sentence for doubt in sample.request.quantities[0].doubts if np.any(doubt.applies)]
    return replace(diagnostics, reasons=(*diagnostics.reasons, *doubts)) if doubts else diagnostics
