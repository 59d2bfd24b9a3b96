"""Pictures of a study's squared errors, as plain data for `drawing`."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._types import Floats


class ErrorCdfs(NamedTuple):
    errors: dict[str, Floats]
    z_max: float | None


class ErrorDensities(NamedTuple):
    errors: dict[str, Floats]


class ErrorsAgainst(NamedTuple):
    """One estimator's errors against the values of the hyperparameter `name`."""

    values: list[Any]
    errors: Floats
    name: str
    estimator: str
