"""What followed each row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Flags, Indices
from ..engine.layout import Layout
from ..log import Log
from ..sources import Batch
from .cuts import Cuts, open_episodes
from .places import last_places

#: A model overstates how often episodes end by about the share of rows that are cut with no next context.
MOST_HIDDEN = 0.01


class Outcomes(NamedTuple):
    """By place in a layout. Any row that is none of these is followed by the next place."""

    has_ended: Flags
    #: Such a row teaches a model its reward, and nothing about what comes next.
    is_hidden: Flags
    #: The places whose successor is in the log's `next_context`.
    continued: Indices

    @classmethod
    def of(cls, log: Log, cuts: Cuts, batch: Batch, layout: Layout) -> Outcomes:
        lasts = last_places(layout)
        is_open = open_episodes(log, batch, layout)
        has_next = is_open & bool(log.endings.next_context)
        hides = is_open & ~has_next
        if cuts.has_time_limit and not log.endings.next_context:
            # To keep just those that ended there would make endings seem commoner than they are.
            hides |= layout.lengths == cuts.longest
        has_ended = np.zeros(layout.rows, bool)
        has_ended[lasts] = ~is_open & ~hides
        is_hidden = np.zeros(layout.rows, bool)
        is_hidden[lasts] = hides
        return cls(has_ended, is_hidden, lasts[has_next])
