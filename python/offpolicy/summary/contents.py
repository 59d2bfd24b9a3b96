"""What a summary holds."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _core
from .._types import Floats
from ..identity.summaries import Part
from ..inference.ranges import ReturnRange
from ..inference.request import Request
from ..inference.sample import Sample
from ..inference.skipped import Skipped
from ..inference.unlogged import Absence
from ..intervals.bootstrap import Resampled
from ..intervals.calibrated.recipe import Calibration
from ..storage import stored


@stored
class Contents(NamedTuple):
    #: What must be equal for two summaries to merge.
    setup: dict[str, Any]
    request: Request
    segments: list[Any] | None
    #: Each part that went in, so that none is added twice.
    parts: list[Part]
    skipped: Skipped
    #: Whether a unit could have rows in another part, and whether the caller has said that none does.
    is_grouped: bool
    is_disjoint: bool
    ranges: list[ReturnRange]
    moments: _core.Moments
    sketch: _core.Sketch
    resampled: Resampled | None
    #: The histogram of returns, if one is kept.
    edges: Floats | None
    histogram: _core.Histogram | None
    #: `None` if any part is of format version 1.
    calibrations: list[Calibration] | None
    absences: list[Absence]

    def sample(self) -> Sample:
        kept = {"sketch": self.sketch, "bootstrap": self.resampled, "calibrations": self.calibrations}
        return Sample(
            self.request,
            self.segments,
            self.moments,
            self.skipped,
            None,
            kept,
            self.absences,
            self.ranges,
        )
