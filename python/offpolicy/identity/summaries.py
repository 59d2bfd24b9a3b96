"""Which summaries may be added: those of one set-up, and of different rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..describe import describe, digest
from ..errors import InputError
from ..log import Log
from ..models import EstimatedPropensity
from ..sources import Field
from ..sources.field import parts_of
from ..sources.marks import marks_of
from ..storage import stored
from .settings import Settings

Setup = dict[str, Any]

#: The logger may change from day to day, and with it the way that its probabilities are given.
_FREE_ROLES = ("propensity", "log_propensity", "density", "time")


def setup_of(log: Log, policy: Any, estimators: Mapping[str, Any], name: str | None) -> Setup:
    """Its `identity` is compared with another's. Format version 1 had none, and is compared by the rest."""
    settings = Settings(name, log.source.expected_rows())
    is_estimated = isinstance(log.propensity, EstimatedPropensity)
    identity = {
        "name": name,
        "policy": settings.text(policy),
        "estimators": settings.text(estimators),
        "actions": settings.text(log.actions),
        "propensity model": settings.text(log.propensity if is_estimated else None),
        "columns": list(dict.fromkeys(str(field) for field in log.fields if field.role not in _FREE_ROLES)),
    }
    return {"policy": _as_version_1(policy), "estimators": _as_version_1(estimators), "identity": identity}


def _as_version_1(value: Any) -> str:
    try:
        return describe(value)
    except Exception:  # Then version 1 saved no summary of it either.
        return type(value).__name__


def common_setup(first: Setup, second: Setup) -> Setup:
    """The set-up of their sum, which keeps all that either knows. Different ones are refused."""
    ours, theirs = first, second
    if "identity" in first and "identity" in second:
        ours = first | first["identity"]
        theirs = second | second["identity"]
    for key, value in ours.items():
        if key != "identity" and value != theirs.get(key, value):
            raise InputError(
                f"These summaries have different set-ups. Their {key}: {value} and {theirs[key]}."
            )
    return second | first


@stored
class Part(NamedTuple):
    """One part of a log that went into a summary."""

    #: A digest of its sums. Two quiet days can have the same.
    sums: str
    #: Digests of what else its source holds, each under a word for what was digested.
    marks: dict[str, str]
    #: What the caller called it, such as a date.
    name: str | None = None
    #: A digest of its estimates, which other versions and engines share. A sum of format version 1 has none.
    estimates: str | None = None

    @classmethod
    def of(cls, sums: str, log: Log, fields: Iterable[Field], name: str | None) -> Part:
        """To be called after a pass that read these `fields`."""
        arrays = [field for field in parts_of([*log.fields, *fields]) if field.column is None]
        marks = log.source.marks() | marks_of((f"{field} array", field.array) for field in arrays)
        return cls(sums, marks, None if name is None else str(name))

    @property
    def seed(self) -> int:
        """Parts must not share their resamples' draws."""
        return int(digest(repr(tuple(self)).encode()), 16)

    def is_same(self, other: Part) -> bool:
        """Parts with equal sums are the same unless something shows that they differ."""
        if self.name is not None and other.name is not None:
            return self.name == other.name
        differs = (mark != other.marks.get(key, mark) for key, mark in self.marks.items())
        is_alike = self.sums == other.sums or (
            self.estimates is not None and self.estimates == other.estimates
        )
        return is_alike and not any(differs)


def require_distinct(first: Iterable[Part], second: Iterable[Part]) -> None:
    theirs = list(second)
    if any(part.is_same(other) for part in first for other in theirs):
        raise InputError(
            "The same rows are in both summaries, and would count twice. If two parts only look alike, "
            "give each its own name with summarize(part=…) (--part on the command line)."
        )


def alike_labels(first: list[Any], second: list[Any]) -> tuple[list[Any], list[Any]]:
    """Two lists of segments, in one spelling. A CSV column is numbers on a day when it has no `3+`."""
    both = [*first, *second]
    if both and all(isinstance(label, tuple) for label in both):
        both = list(zip(*map(_alike, zip(*both, strict=True)), strict=True))
    else:
        both = _alike(both)
    return both[: len(first)], both[len(first) :]


def _alike(labels: Iterable[Any]) -> list[Any]:
    labels = list(labels)
    has_text = any(isinstance(label, str) for label in labels)
    return list(map(_spelled, labels)) if has_text else labels


def _spelled(label: Any) -> Any:
    is_number = isinstance(label, int | float)
    return str(label).lower().removesuffix(".0") if is_number else label
