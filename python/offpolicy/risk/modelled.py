"""The distribution of a policy's returns in a count model of the environment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Floats
from ..dynamics import Tabular
from ..dynamics.counted_returns import simulate
from ..dynamics.counted_value import REFITS, counted_values
from ..errors import InputError, one_of
from ..estimators.environment import FQE, MARKOV, followed
from ..evaluation import draft_values
from ..inference.error_rate import ErrorRate
from ..inference.sample import read_sample
from ..inference.verdicts import ZERO_WIDTH, estimate_table
from ..intervals.default import Default
from ..log import Log
from ..storage import PathLike
from ..tables import draw
from .band import Band, Bounds, bound
from .cdf import Curves, HasStatistics, StepCDF
from .grounds import Grounds
from .levels import steps_through
from .statistics import IQR, Entropy, Statistic, Variance, listed

_METHOD = "approximate"
_CAVEATS = (f"It assumes {MARKOV}.",)
#: A resample lacks about half as much of what the policy needs, next to the log, as the log lacks of all.
_BIAS_PER_SHIFT = 2
#: The refits' CDFs are compared with the estimate at this many of its quantiles.
_BAND_POINTS = 4096


def _steps_of(returns: Floats) -> StepCDF:
    values, counts = np.unique(returns, return_counts=True)
    return StepCDF(values, counts / len(returns))


class ModelDistribution(HasStatistics):
    """The returns of episodes that were simulated in a count model. `distribution` makes it.

    Its bounds are approximate: they come from refits of the model on resampled units.
    """

    def __init__(self, log: Log, policy: Any, model: Any, rng: Any = None) -> None:
        if not isinstance(model, Tabular):
            raise InputError(f"A distribution's model must be Tabular(), not {model!r}.")
        draft = draft_values(log, policy, FQE(model), rng=rng)
        s = draft.scores(None, log.single_reward("A distribution"))
        # The model is as reliable for a distribution as its checks find it for the mean.
        sample = read_sample(draft, Default().prepare(draft))
        limits = Default().limits(sample, np.ones((1, 1), bool), ErrorRate.of(0.95))
        mean = estimate_table(sample, limits, None).estimate(0, 0)
        self.diagnostics = replace(mean.diagnostics, reasons=mean.reasons, caveats=_CAVEATS)

        table = followed(s)
        (valuation,) = counted_values(s.reader, s.reward, table, REFITS)
        self._unsupported = min(valuation.unsupported, 1)
        simulated = simulate(s.reader, s.reward, table, self.diagnostics.units)
        self._steps = _steps_of(simulated.returns)
        self._refits = list(map(_steps_of, simulated.refits))
        ends = [each.core.values[[0, -1]] for each in (self._steps, *self._refits)]
        self._range = (float(np.min(ends)), float(np.max(ends)))
        self._possible = Grounds.of(sample).setting.range

    def save(self, path: PathLike) -> None:
        raise InputError("A model's distribution is not saved. Save its bounds or band.")

    def statistic(self, statistic: Statistic) -> float:
        return listed(statistic)[0].value(self._steps)

    def cdf(self, x: Any) -> Any:
        """The probability of a return of at most `x`."""
        return self._steps.cdf(x)

    def quantile(self, p: Any) -> Any:
        return self._steps.quantile(p)

    def pmf(self) -> tuple[Floats, Floats]:
        """The distinct simulated returns, and their probabilities."""
        return self._steps.pmf()

    def columns(self) -> dict[str, Any]:
        return self._steps.columns()

    def notes(self) -> list[str]:
        return [*self.diagnostics.reasons, *_CAVEATS]

    def _lowered(self, mass: float, least: float) -> StepCDF:
        """With this `mass` taken from the highest returns and put on `least`."""
        values = self.pmf()[0]
        return steps_through(np.append(least, values), np.append(0, self.cdf(values)[:-1]) + mass)

    def _raised(self, mass: float, greatest: float) -> StepCDF:
        """With this `mass` taken from the lowest returns and put on `greatest`."""
        values = self.pmf()[0]
        return steps_through(np.append(values, greatest), self.cdf(values) - mass)

    def bounds(
        self, statistics: Statistic | Sequence[Statistic], *, method: str = _METHOD, confidence: float = 0.95
    ) -> Bounds:
        """Approximate bounds on the statistics, which hold together.

        Each is ± t deviations of its refits, widened for what the log rarely or never shows.
        """
        from scipy.special import stdtrit

        one_of("For a model's distribution, method", method, (_METHOD, "bootstrap"))
        chosen = listed(statistics)
        rate = ErrorRate.of(confidence).split(among=len(chosen))
        deviations = stdtrit(len(self._refits) - 1, 1 - rate.per_side)
        least, greatest = self._range
        # The episodes that the log cannot speak for may be guessed at one end, and lie at the other.
        extremes = [self._lowered(self._unsupported, least), self._raised(self._unsupported, greatest)]
        estimates = {}
        for statistic in chosen:
            value = self.statistic(statistic)
            refits = np.array([statistic.value(each) for each in self._refits])
            unbiased = value - _BIAS_PER_SHIFT * (refits.mean() - value)
            centres = [value, unbiased, *map(statistic.value, extremes)]
            margin = deviations * refits.std(ddof=1)
            low = min(centres) - margin
            high = max(centres) + margin
            if isinstance(statistic, Variance | IQR | Entropy):
                low = max(low, 0)
            estimate = bound(statistic, value, float(low), float(high), _METHOD, self.diagnostics)
            if low == high:
                estimate.reasons += (ZERO_WIDTH,)
            estimates[statistic] = estimate
        return Bounds(estimates)

    def band(self, *, method: str = _METHOD, confidence: float = 0.95) -> Band:
        """An approximate band that holds the whole CDF. Its tails reach any declared range."""
        one_of("For a model's distribution, method", method, (_METHOD, "bootstrap"))
        values = self.pmf()[0]
        points = np.unique(self.quantile(np.linspace(0, 1, _BAND_POINTS)))
        gaps = [abs(each.cdf(points) - self.cdf(points)).max() for each in self._refits]
        margin = np.quantile(gaps, ErrorRate.of(confidence).confidence, method="higher") + self._unsupported
        worst = self._lowered(margin, min(self._possible[0], values[0]))
        best = self._raised(margin, max(self._possible[1], values[-1]))
        return Band(worst, best, self._steps, _METHOD, confidence, self.diagnostics, caveats=_CAVEATS)

    def plot(self, ax: Any = None, *, band: Band | bool = True) -> Any:
        """The CDF, with its band."""
        shown = self.band() if band is True else band or None
        return draw(Curves({"target": self._steps}, shown), ax)
