"""Fitted Q evaluation with a count model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _core
from ..engine.expr import Expr
from ..reader import Reader
from .count_model import DRAINED, CountModel
from .counts import BLOCK, Counts, count_moves
from .cuts import cuts_of
from .policy_table import PolicySums, policy_sums
from .support import allowance
from .valuation import MOST_LEFT, MOST_UNSUPPORTED, UNSETTLED, UNSUPPORTED, Valuation

REFITS = 64


class Followed(NamedTuple):
    """What a count model needs to know of a policy."""

    probability: Expr
    #: Over the logger's true probability, if that is known.
    ratio: Expr | None = None


def checked_policy(reader: Reader, policy: Followed) -> PolicySums:
    sums = policy_sums(reader, policy.probability, policy.ratio)
    sums.require_function_of_state()
    return sums


def segment_models(reader: Reader, counts: Counts, policy: PolicySums | None) -> list[CountModel]:
    """With no `policy`, they follow the logged mix."""
    return [
        CountModel.of(
            counts.group(segment),
            None if policy is None else policy.segment(segment).table,
            reader.log.discount,
            cuts_of(reader).horizon,
        )
        for segment in range(reader.segment_count)
    ]


def counted_values(reader: Reader, reward: Expr, policy: Followed | None, refits: int) -> list[Valuation]:
    """One for each segment. With no `policy`, the logger's."""
    sums = None if policy is None else checked_policy(reader, policy)
    key = (Counts, reward, refits)
    if key not in reader.fitted:
        reader.fitted[key] = count_moves(reader, reward, blocks=-(-refits // BLOCK))
    has_horizon = cuts_of(reader).horizon is not None
    return [
        _valuation(model, None if sums is None else sums.segment(segment), has_horizon, refits)
        for segment, model in enumerate(segment_models(reader, reader.fitted[key], sums))
    ]


def _valuation(model: CountModel, policy: PolicySums | None, has_horizon: bool, refits: int) -> Valuation:
    course = _core.count_course(model, DRAINED)
    doubts: tuple[str, ...] = (UNSETTLED,) if not has_horizon and course.left > MOST_LEFT else ()
    refitted = _core.count_refits(model, model.resampled)[:refits]
    valuation = Valuation(np.cumsum(course.rewards), refitted, doubts=doubts)
    if policy is None:
        return valuation
    below, above, unsupported = allowance(model, course, policy)
    if unsupported > MOST_UNSUPPORTED:
        doubts += (UNSUPPORTED,)
    return valuation._replace(below=below, above=above, unsupported=unsupported, doubts=doubts)
