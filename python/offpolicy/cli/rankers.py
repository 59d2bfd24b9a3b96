"""Rankers and their estimator, as the command line spells them."""

from typing import Any

from ..errors import InputError
from ..estimators import PositionBased
from ..policies import PlackettLuce, TopK

_RANKERS: dict[str, type[PlackettLuce | TopK]] = {"plackettluce": PlackettLuce, "topk": TopK}


def ranker_named(text: str) -> type[PlackettLuce | TopK] | None:
    """The ranker that `plackett-luce:CANDIDATES,SCORES[,temperature=T][,epsilon=E]` or `top-k:…` names."""
    kind, colon, _ = text.partition(":")
    return _RANKERS.get(kind.lower().replace("-", "")) if colon else None


def ranker_arguments(text: str) -> tuple[list[str], list[str]]:
    """Its two columns, and its options."""
    arguments = [argument.strip() for argument in text.partition(":")[2].split(",")]
    if len(arguments) < 2 or any("=" in column or not column for column in arguments[:2]):
        raise InputError(f"{text!r} must name two columns of lists, as in top-k:candidates,scores.")
    return arguments[:2], arguments[2:]


def position_based(*exposure: float, **options: Any) -> PositionBased:
    """From `PositionBased(1, 0.6, 0.4)`."""
    return PositionBased(exposure, **options)
