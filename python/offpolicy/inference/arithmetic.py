"""Interval arithmetic: how a wide interval follows from those of its parts, which share the error rate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._types import Floats
from ..storage import stored
from .error_rate import ErrorRate


class Ends(NamedTuple):
    low: Floats
    high: Floats

    @classmethod
    def ordered(cls, first: Floats, second: Floats) -> Ends:
        """Ends cross only when a bound has failed, as it does when the weights are wrong."""
        return cls(np.minimum(first, second), np.maximum(first, second))

    def hull(self, other: Ends) -> Ends:
        return Ends(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def within(self, least: float, greatest: float) -> Ends:
        return Ends(*(np.minimum(np.maximum(end, least), greatest) for end in self))

    def minus(self, other: Ends) -> Ends:
        return Ends(self.low - other.high, self.high - other.low)

    def over(self, other: Ends) -> Ends:
        # Adding 0 turns −0 into 0, which divides with the right sign.
        corners = np.array([top / (bottom + 0.0) for top in self for bottom in other])
        is_unbounded = ((other.low < 0) & (other.high >= 0)) | np.isnan(corners).all(0)
        low = np.where(is_unbounded, -np.inf, np.fmin.reduce(corners))
        high = np.where(is_unbounded, np.inf, np.fmax.reduce(corners))
        return Ends(low, high)

    def size(self) -> Ends:
        least = np.maximum(np.maximum(self.low, -self.high), 0)
        return Ends(least, np.maximum(abs(self.low), abs(self.high)))


class Bound(ABC):
    """A recipe for a wide interval."""

    @abstractmethod
    def parts(self, rate: ErrorRate) -> Iterator[tuple[Tested, ErrorRate]]:
        """What is tested, with the error rate that each may spend."""

    @abstractmethod
    def ends(self, tested: Mapping[Tested, Ends]) -> Ends: ...


@stored
@dataclass(frozen=True)
class Tested(Bound):
    """What is bounded directly: the value under one set of weights, or its lift over a `baseline` set."""

    weighting: int
    baseline: int | None = None

    def parts(self, rate: ErrorRate) -> Iterator[tuple[Tested, ErrorRate]]:
        yield self, rate

    def ends(self, tested: Mapping[Tested, Ends]) -> Ends:
        return tested[self]


@dataclass(frozen=True)
class _OfTwo(Bound):
    first: Bound
    second: Bound

    def parts(self, rate: ErrorRate) -> Iterator[tuple[Tested, ErrorRate]]:
        half = rate.split(among=2)
        yield from self.first.parts(half)
        yield from self.second.parts(half)


class Difference(_OfTwo):
    def ends(self, tested: Mapping[Tested, Ends]) -> Ends:
        return self.first.ends(tested).minus(self.second.ends(tested))


@stored
class Quotient(_OfTwo):
    def ends(self, tested: Mapping[Tested, Ends]) -> Ends:
        return self.first.ends(tested).over(self.second.ends(tested))


class Relative(_OfTwo):
    """first / |second|."""

    def ends(self, tested: Mapping[Tested, Ends]) -> Ends:
        return self.first.ends(tested).over(self.second.ends(tested).size())


class RelativeDifference(_OfTwo):
    """(first − second) / |second|. The second is used twice, and paid for once."""

    def ends(self, tested: Mapping[Tested, Ends]) -> Ends:
        return Relative(Difference(self.first, self.second), self.second).ends(tested)


class Overlap(_OfTwo):
    """Two bounds on one number."""

    def ends(self, tested: Mapping[Tested, Ends]) -> Ends:
        first = self.first.ends(tested)
        second = self.second.ends(tested)
        return Ends.ordered(np.maximum(first.low, second.low), np.minimum(first.high, second.high))
