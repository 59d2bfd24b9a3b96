"""The errors and warnings that users see, and checks of their options."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class InputError(ValueError):
    """The data or an option cannot be used. The message says which, where and why."""


class ReliabilityWarning(UserWarning):
    """The log cannot support an estimate that was asked of it."""


class BadRows(InputError):
    """Some rows fail one check. A source adds up the count over its batches, or skips the rows."""

    def __init__(self, what: str, problem: str, value: str, place: str, positions: NDArray[np.intp]) -> None:
        super().__init__(what, problem, value, place, positions)
        self.what = what
        self.problem = problem
        self.value = value
        self.place = place
        self.positions = positions
        self.count = len(positions)
        self.counted_all = True

    def same_check(self, other: BadRows) -> bool:
        return (self.what, self.problem) == (other.what, other.problem)

    def __str__(self) -> str:
        count = f"{self.count:,} bad row{'s' * (self.count != 1)}"
        tally = f"{count} in all" if self.counted_all else f"at least {count}"
        return f"{self.what} {self.problem}, but is {self.value} in {self.place} ({tally})."


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest of the `known` names, or lists them."""
    import difflib

    names = {str(other).casefold(): other for other in known}
    for near in difflib.get_close_matches(str(name).casefold(), names, n=1):
        return f"Did you mean {names[near]!r}?"
    listed = [repr(other) for other in names.values()]
    return f"The choices are {', '.join(listed[:12])}{', …' * (len(listed) > 12)}." if listed else ""


def one_of(name: str, value: object, choices: Iterable[object]) -> None:
    if not isinstance(value, (str, type(None))) or value not in choices:
        raise InputError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")


def number_in(name: str, value: Any, low: float, high: float, ends: str = "[]") -> float:
    """`ends` says, as in interval notation, whether each end is allowed."""
    if isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (number == low and ends[0] == "[") or (number == high and ends[1] == "]"):
            return number
    raise InputError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}.")


def whole_number(name: str, value: Any, low: int, high: int = 2**53) -> int:
    if not isinstance(value, (int, np.integer)) or isinstance(value, bool) or not low <= value <= high:
        limits = f"at least {low:,}" if high == 2**53 else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number, {limits}, not {value!r}.")
    return int(value)


def pair(name: str, value: Any) -> tuple[float, float]:
    try:
        low, high = map(float, value)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high:
        raise InputError(f"{name} must be (low, high) with low < high, not {value!r}.")
    return low, high


def seed_from(rng: Any) -> int:
    """One draw from anything that `numpy.random.default_rng` takes, as SciPy's `rng` does."""
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be None, a seed of 0 or more, or a Generator, not {rng!r}.") from error


def within_limit(what: str, size: float, limit: float, remedy: str) -> None:
    """Refuses a job that could exhaust memory, before it starts."""
    if size > limit:
        raise InputError(f"{what} comes to {size:,.0f}, above the limit of {limit:,.0f}. {remedy}")
