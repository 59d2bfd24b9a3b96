"""A log cut into its segments, for statistics that are worked out on each in turn."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..errors import InputError, within_limit
from ..inference.metrics import Grouping
from ..log import Log
from ..reader import Reader

MOST_SEGMENTS = 1000


class SegmentLogs(NamedTuple):
    #: `None` if the log is not cut.
    labels: list[Any] | None
    logs: list[Log]
    are_periods: bool = False

    @property
    def keys(self) -> list[dict[str, Any]]:
        return [{}] if self.labels is None else [{"segment": label} for label in self.labels]


def segment_logs(log: Log, by: Any) -> SegmentLogs:
    grouping = Grouping.of(log, by)
    if grouping.step_field is not None:
        raise InputError("A risk statistic is of whole returns, so it cannot be split by step.")
    log.refresh()
    reader = Reader(log, by=grouping.segment_fields)
    if (segments := reader.segments) is None:
        return SegmentLogs(None, [log])
    remedy = "Each takes passes of its own, so group them."
    within_limit("The number of segments for a risk statistic", len(segments.labels), MOST_SEGMENTS, remedy)
    if log.structure.is_episodic:
        # This refuses an episode that lies in two segments.
        reader.reduce([], lambda _, layout: layout.rows, max)
    codes = segments.codes

    def part(place: int) -> Log:
        return log.filtered(codes.fields, lambda batch: codes(batch)[0] == place)

    return SegmentLogs(segments.labels, list(map(part, range(len(segments.labels)))), segments.are_periods)
