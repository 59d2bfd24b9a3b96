"""Statistics of a return distribution."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .. import _core
from .._types import Floats
from ..errors import InputError, number_in, one_of
from ..storage import stored


class Steps(Protocol):
    """The part of a `StepCDF` that the statistics here use."""

    core: _core.Cdf

    def cdf(self, x: Any) -> Any: ...

    def pmf(self) -> tuple[Floats, Floats]: ...


class Edges(Protocol):
    """The same for a `Band`."""

    @property
    def worst(self) -> Steps: ...

    @property
    def best(self) -> Steps: ...

    @property
    def support(self) -> Floats | None: ...


class Statistic(ABC):
    """A function of the CDF. Subclass it as a frozen dataclass, and write `value`."""

    #: 1 if it never falls when returns rise, −1 if it never rises. Then it has guaranteed bounds.
    monotone = 0
    #: In `compare`: 1 if more is better, −1 if less is.
    direction = 1

    @abstractmethod
    def value(self, cdf: Any) -> float:
        """Its value on a `StepCDF`."""

    def direction_on(self, metric_direction: int) -> int:
        """`direction`, for a metric of which less may be better. Less spread is better on any metric."""
        return self.direction * metric_direction if self._follows_returns else self.direction

    @property
    def _follows_returns(self) -> bool:
        return bool(self.monotone) or (isinstance(self, Builtin) and self.direction > 0)

    def from_band(self, band: Edges) -> tuple[float, float]:
        """Its least and greatest value over the CDFs in the band."""
        if not self.monotone:
            raise InputError(
                f"{self} is not declared monotone, so a band does not bound it. Use method='bootstrap'."
            )
        low, high = sorted((self.value(band.worst), self.value(band.best)))
        return low, high


class Builtin(Statistic):
    """One that the core knows, and bounds directly."""

    needs_range = True

    @property
    @abstractmethod
    def core(self) -> _core.Statistic: ...

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantiles that it depends on."""
        return ()

    def value(self, cdf: Steps) -> float:
        return cdf.core.statistic(self.core)

    def from_band(self, band: Edges) -> tuple[float, float]:
        return _core.band_bounds(band.worst.core, band.best.core, self.core, band.support)


@stored
@dataclass(frozen=True)
class Mean(Builtin):
    """The expected return."""

    core = _core.Statistic.mean()


@stored
@dataclass(frozen=True)
class Variance(Builtin):
    """The variance of the return."""

    core = _core.Statistic.variance()
    direction = -1


@stored
@dataclass(frozen=True)
class Entropy(Builtin):
    """Shannon's entropy of the distinct returns, in nats. Its bounds need a declared `support`."""

    core = _core.Statistic.entropy()
    direction = -1


@stored
@dataclass(frozen=True)
class Quantile(Builtin):
    """The least return at which the CDF reaches `p`."""

    p: float
    needs_range = False

    def __post_init__(self) -> None:
        number_in("p", self.p, 0, 1)

    @property
    def core(self) -> _core.Statistic:
        return _core.Statistic.quantile(self.p)

    @property
    def levels(self) -> tuple[float, ...]:
        return (self.p,)


@stored
@dataclass(frozen=True)
class IQR(Builtin):
    """The `high` quantile less the `low` one."""

    low: float = 0.25
    high: float = 0.75
    needs_range = False
    direction = -1

    def __post_init__(self) -> None:
        number_in("high", self.high, number_in("low", self.low, 0, 1, "[)"), 1, "(]")

    @property
    def core(self) -> _core.Statistic:
        return _core.Statistic.quantile_range(self.low, self.high)

    @property
    def levels(self) -> tuple[float, ...]:
        return self.low, self.high


@stored
@dataclass(frozen=True)
class CVaR(Builtin):
    """The mean of the lowest (or, with `tail="upper"`, the highest) share `alpha` of returns."""

    alpha: float
    tail: str = "lower"

    def __post_init__(self) -> None:
        number_in("alpha", self.alpha, 0, 1, "(]")
        one_of("tail", self.tail, ("lower", "upper"))

    @property
    def core(self) -> _core.Statistic:
        return _core.Statistic.cvar(self.alpha, upper=self.tail == "upper")

    @property
    def levels(self) -> tuple[float, ...]:
        return (self.alpha if self.tail == "lower" else 1 - self.alpha,)


@stored
@dataclass(frozen=True)
class ProbabilityBelow(Statistic):
    """The chance of a return strictly below `threshold`."""

    threshold: float
    monotone = direction = -1

    def __post_init__(self) -> None:
        number_in("threshold", self.threshold, -np.inf, np.inf, "()")

    def value(self, cdf: Steps) -> float:
        return float(cdf.cdf(np.nextafter(self.threshold, -np.inf)))


@dataclass(frozen=True)
class Spectral(Statistic):
    """∫Q dg, for a `distortion` g that rises from g(0) = 0 to g(1) = 1.

    A concave one stresses low returns.
    """

    distortion: Callable[[Floats], Floats]
    monotone = 1

    def __post_init__(self) -> None:
        grid = np.asarray(self.distortion(np.linspace(0, 1, 101)), np.float64)
        if not (np.allclose(grid[[0, -1]], [0, 1]) and np.diff(grid).min() >= -1e-12):
            raise InputError("A distortion must rise from 0 at 0 to 1 at 1.")

    def __repr__(self) -> str:
        return f"Spectral({getattr(self.distortion, '__name__', 'distortion')})"

    def value(self, cdf: Steps) -> float:
        values, masses = cdf.pmf()
        shares = np.diff(self.distortion(np.minimum(np.cumsum(np.append(0, masses)), 1)))
        return float(values[shares > 0] @ shares[shares > 0])


@dataclass(frozen=True)
class Functional(Statistic):
    """Any `function` of a `StepCDF`. Declare it `monotone` (1 or −1) for guaranteed bounds."""

    function: Callable[[Any], float]
    monotone: int = 0

    def __repr__(self) -> str:
        return f"Functional({getattr(self.function, '__name__', 'function')})"

    def value(self, cdf: Steps) -> float:
        return float(self.function(cdf))


def listed(statistics: Statistic | Sequence[Any]) -> list[Statistic]:
    given: list[Any] = list(statistics) if isinstance(statistics, list | tuple) else [statistics]
    if not given or not all(isinstance(statistic, Statistic) for statistic in given):
        raise InputError("Give one or more statistics, such as Mean(), CVaR(0.1) or Functional(function).")
    return list(dict.fromkeys(given))
