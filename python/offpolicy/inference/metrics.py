"""The metrics that a call reports. By step or slot, each is split into what every one of those earns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._types import Indices
from ..engine.expr import Expr, Input, column
from ..engine.labels import label_fields
from ..engine.segments import Segments
from ..errors import one_of, within_limit
from ..log import Log, Reward
from ..reader import Reader
from ..sources import Batch, Field, MemorySource

MOST_STEPS = 1000
#: In `by`, this names the second axis of rewards that have the shape (episodes, steps).
STEP_AXIS = "step"


class Metric(NamedTuple):
    name: str
    #: Its reward, or its numerator and denominator.
    rewards: tuple[Reward, ...]
    #: What tells it from the call's other metrics.
    labels: dict[str, Any]


class Grouping(NamedTuple):
    """What `by` asks for."""

    #: Each episode lies in one of their segments.
    segment_fields: tuple[Field, ...]
    #: This one differs within an episode.
    step_field: Field | None

    @classmethod
    def of(cls, log: Log, by: Any) -> Grouping:
        fields = label_fields(by, is_one_batch=isinstance(log.source, MemorySource))
        step_field = next((field for field in fields if _names_steps(log, field)), None)
        return cls(tuple(field for field in fields if field is not step_field), step_field)


def _is_step_axis(log: Log, field: Field) -> bool:
    return field.column == STEP_AXIS and log.structure.steps is not None and not log.source.has(STEP_AXIS)


def _names_steps(log: Log, field: Field) -> bool:
    if not log.structure.is_episodic or field.column is None:
        return False
    columns = [each.column for each in (log.structure.step, log.position) if each is not None]
    return field.column in columns or _is_step_axis(log, field)


def metrics_of(reader: Reader, step_field: Field | None, names: Sequence[str] | None = None) -> list[Metric]:
    """Those with these `names`; by default, all."""
    log = reader.log
    metrics = []
    for name in log.metrics if names is None else names:
        one_of("The metric", name, log.metrics)
        metrics.append(Metric(name, log.metrics[name], {"metric": name} if len(log.metrics) > 1 else {}))
    if step_field is None:
        return metrics
    masks = _step_masks(reader, step_field)
    shares = {(reward, step): _share(reward, mask) for reward in log.rewards for step, mask in masks.items()}
    return [
        Metric(name, tuple(shares[reward, step] for reward in rewards), {**labels, "step": step})
        for name, rewards, labels in metrics
        for step in masks
    ]


def _share(reward: Reward, mask: Expr) -> Reward:
    """The reward in one step, and 0 in the others."""
    step_range = reward.step_range and (min(reward.step_range[0], 0), max(reward.step_range[1], 0))
    return replace(
        reward, values=reward.values * mask, step_range=step_range, return_range=None, is_one_step=True
    )


def _step_masks(reader: Reader, field: Field) -> dict[Any, Expr]:
    """By label: 1 for the rows of that step, and 0 for the rest."""
    log = reader.log
    places: Callable[[Batch], Indices]
    if _is_step_axis(log, field):
        count = log.structure.steps or 1
        labels: list[Any] = list(range(count))
        fields = []
        places = lambda batch: batch.positions % count  # noqa: E731
    else:
        steps = Segments((field,), partial(reader.reduce, grouped=False), log.source.untyped)
        labels = steps.labels
        fields = [field]
        places = lambda batch: steps.codes.load(batch)[0]  # noqa: E731
    within_limit(
        "The number of steps in by", len(labels), MOST_STEPS, "Number the steps of each episode from 0."
    )
    place_of_row = column(Input(lambda batch: places(batch).astype(np.float64)), fields)
    return {label: abs(place_of_row - place) <= 0 for place, label in enumerate(labels)}
