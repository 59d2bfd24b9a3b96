"""Continuous actions, which may have several components."""

from __future__ import annotations

from ..engine.expr import Expr, Input, column, finite
from ..errors import InputError
from ..log import Log
from ..sources import Batch, Field


def _width(log: Log, field: Field) -> int:
    """Only its values show how long an action's lists are."""
    if len(field.parts) > 1:
        return len(field.parts)
    values = log.source.glimpse(field)
    is_nested = hasattr(values.dtype, "is_nested") and values.dtype.is_nested()
    if not is_nested and len(values.shape) <= len(log.source.shape or (0,)):
        return 1
    return (
        log.source.reduce([field], (), lambda batch: batch.take(slice(0, 1)).coordinates(field).shape[1], max)
        or 1
    )


def _components(field: Field, width: int) -> list[Expr]:
    def load(batch: Batch) -> object:
        lines = batch.coordinates(field)
        if lines.shape[1] != width:
            raise InputError(
                f"The {field} has {lines.shape[1]} components, but the logged action has {width}."
            )
        return lines.T.copy()

    lines = Input(load, [field])

    def component(place: int) -> Expr:
        return finite(column(lambda batch: lines(batch)[place], [field]), field)

    return list(map(component, range(width)))


def gaps(log: Log, chosen: Field, purpose: str) -> list[Expr]:
    """For each component, the `chosen` action minus the logged one."""
    logged = log.needs("action", purpose)
    width = _width(log, logged)
    pairs = zip(_components(chosen, width), _components(logged, width), strict=True)
    return [wanted - taken for wanted, taken in pairs]
