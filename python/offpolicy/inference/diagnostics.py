"""What the weights say about how far an estimate can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .._types import Flags, Floats
from ..engine.plan import DD, EE, MEAN, PEAK_SHARE, Moments
from ..tables import Tabular
from .design import Weighting

#: Fewer effective units than this cannot carry an estimate.
FEWEST_EFFECTIVE = 30
#: From this Hill index on, averages of the weights settle too slowly to use (Vehtari et al. 2024).
HEAVY_TAIL = 0.7
#: Skipping a larger share of the rows could well bias the rest.
MOST_SKIPPED = 0.1
#: The mean weight may miss 1 by this many standard errors, plus what rounded probabilities explain.
_ERRORS, _ROUNDING = 4, 1e-4
#: Under a known cap W, the normal interval needs this many times W units.
_UNITS_PER_CAP = 10
NO_OVERLAP = "There is no overlap: the target never takes the logged actions, so every weight is 0."


@dataclass(repr=False)
class Diagnostics(Tabular):
    """One policy's weights, and a verdict on them.

    Attributes:
        units: The number of independent units: rows, episodes or clusters.
        effective_sample_size: (Σw)²/Σw² over the units.
        mean_weight: Should be 1. Less means that the logger never takes some of the target's actions.
        largest_share: The share of all weight that the heaviest unit holds.
        tail_index: Hill's estimate from the 100 largest weights. NaN for segments and short logs.
        uncovered_mass: 1 less the mean weight, or 0.
        unseen_mass: How much of the target's mass may lie on weights that were never drawn.
        weight_cap: The cap that was declared, or that follows from what was.
        effective_by_step: For episodes, the effective sample size of the weights up to each step.
        reasons: Why the verdict is "unreliable"; none if it is "reliable".
        caveats: What the verdict assumes.
    """

    units: int
    rows: int
    skipped_rows: int
    effective_sample_size: float
    mean_weight: float
    mean_weight_error: float
    max_weight: float
    largest_share: float
    tail_index: float
    uncovered_mass: float
    unseen_mass: float
    weight_cap: float | None
    effective_by_step: dict[int, float]
    reasons: tuple[str, ...]
    caveats: tuple[str, ...]
    largest_weights: tuple[float, ...] = field(default=(), compare=False)

    @property
    def reliable(self) -> bool:
        return not self.reasons

    @property
    def verdict(self) -> str:
        return "reliable" if self.reliable else "unreliable"

    def to_dict(self) -> dict[str, Any]:
        own = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.compare}
        return {"verdict": self.verdict, "reliable": self.reliable, **own}

    def records(self) -> list[dict[str, Any]]:
        numbers = {
            name: value
            for name, value in self.to_dict().items()
            if isinstance(value, int | float) and name != "reliable"
        }
        numbers |= {f"effective_at_step_{step}": size for step, size in self.effective_by_step.items()}
        return [{"diagnostic": name, "value": value} for name, value in numbers.items()]

    def notes(self) -> list[str]:
        return [f"Verdict: {self.verdict}.", *self.reasons, *self.caveats]

    def plot(self, ax: Any = None) -> Any:
        from ..drawing import largest_weights

        return largest_weights(self, ax)


class Assessment:
    """The diagnostics of every weighting in every segment, as (segments, weightings) arrays."""

    def __init__(self, weightings: list[Weighting], moments: Moments, kept: int, skipped_rows: int) -> None:
        self.weightings, self.skipped_rows = weightings, skipped_rows
        self._last: tuple[tuple[int, int], Diagnostics] | None = None
        self.units, self.rows, self._terms = moments.units[:, None], moments.rows, moments.terms
        self._tails = moments.tails.reshape(len(self.units), -1, kept).take(
            [own.tail for own in weightings], 1
        )
        weights = moments.terms.take([own.weight_term for own in weightings], 1)
        self._returns = moments.terms.take([own.return_term for own in weightings], 1)
        self.seen = moments.extremes.take([own.return_watch for own in weightings], 1)
        self._caps = np.array([own.cap or 0 for own in weightings])
        with np.errstate(all="ignore"):
            self.mean = weights[..., MEAN]
            self.error = np.sqrt(weights[..., EE] * self.units / (self.units - 1))
            self.effective = np.where(self._returns[..., DD] > 0, 1 / self._returns[..., DD], 0)
            self.tail = self._hill(kept)
            #: The mean weight agrees with 1.
            self.centred = (
                abs(self.mean - 1) <= _ERRORS * np.where(self.error < np.inf, self.error, 0) + _ROUNDING
            )
        self._skipped_share = skipped_rows and skipped_rows / (skipped_rows + float(self.rows.sum()))
        self.heavy = (self.tail > HEAVY_TAIL) & (self._caps == 0) & (self.effective < 0.1 * self.units)
        self.reliable = self.centred & (self.effective >= FEWEST_EFFECTIVE * (1 - 1e-9)) & ~self.heavy
        if self._skipped_share > MOST_SKIPPED:
            self.reliable[:] = False

    @property
    def regular(self) -> Flags:
        """The mean weight is right, and there are enough units for the cap."""
        return np.asarray(self.centred & (self.units >= _UNITS_PER_CAP * self._caps))

    @property
    def voids_guarantee(self) -> Flags:
        """Too much weight proves the probabilities wrong, and skipped rows may differ from the rest."""
        return np.asarray((~self.centred & (self.mean > 1)) | (self.skipped_rows > 0))

    @property
    def value(self) -> Floats:
        """The weighted mean return."""
        return self._returns[..., MEAN]

    @property
    def reach(self) -> Floats:
        """How far from that a logged return lies at most."""
        return np.asarray(abs(self.seen - self.value[..., None]).max(2))

    @np.errstate(all="ignore")
    def heavy_rows(self, measured: Floats | None = None) -> tuple[Floats, Floats]:
        """Σw⁴/(Σw²)² and the returns' variance: as measured, or else a bound and that of the heavy rows."""
        squares = self._returns[..., DD]
        bound, variance = self._returns[..., PEAK_SHARE] ** 2 / squares, self._returns[..., EE] / squares
        return (bound, variance) if measured is None else (measured[0], np.maximum(measured[1], variance))

    def _hill(self, kept: int) -> Floats:
        count = min(kept, int(self.units[0, 0]) // 10)
        if count < 20:
            return np.full(self.mean.shape, np.nan)
        logs = np.log(self._tails[..., :count])
        index: Floats = logs[..., :-1].sum(-1) / (count - 1) - logs[..., -1]
        return np.where(np.isfinite(index), index, np.nan)

    def diagnostics(self, segment: int, index: int) -> Diagnostics:
        if self._last is None or self._last[0] != (segment, index):
            self._last = (segment, index), self._diagnose(segment, index)
        return self._last[1]

    def _diagnose(self, segment: int, index: int) -> Diagnostics:
        own, at, units = self.weightings[index], (segment, index), int(self.units[segment, 0])
        mean, error, effective = float(self.mean[at]), float(self.error[at]), float(self.effective[at])
        unseen = min(max(1 - mean + 2 * error, 3 / units), 1.0) if math.isfinite(mean + error) else 1.0
        reasons = []
        if effective == 0:
            reasons.append(NO_OVERLAP)
        elif effective < FEWEST_EFFECTIVE * (1 - 1e-9):
            reasons.append(f"The effective sample size is {effective:.3g}, of {units:,} units.")
        if effective and not self.centred[at]:
            cause = "the logger never or rarely takes some of the target's actions, or " * (mean < 1)
            reasons.append(f"The mean weight is {mean:.4g}, not 1: {cause}the probabilities are wrong.")
        if self.heavy[at]:
            reasons.append(f"The weights have a heavy tail (index {self.tail[at]:.2f}).")
        if self._skipped_share > MOST_SKIPPED:
            reasons.append(
                f"{self._skipped_share:.0%} of the rows were skipped, and the rest may not be typical."
            )
        caveats = []
        if own.cap is None:
            caveats.append(
                f"No cap on the weights is declared, so up to {unseen:.2%} of the target's mass may "
                "be unseen; a normal interval assumes that it is typical."
            )
        if own.is_estimated:
            caveats.append("The propensities are estimated, and their error is left out.")
        if self.skipped_rows:
            caveats.append(f"{self.skipped_rows:,} bad rows were skipped.")
        shares = {step: float(self._terms[segment, term, DD]) for step, term in own.steps}
        return Diagnostics(
            units=units,
            rows=int(self.rows[segment]),
            skipped_rows=self.skipped_rows,
            effective_sample_size=effective,
            mean_weight=mean,
            mean_weight_error=error,
            max_weight=float(self._tails[segment, index, 0]),
            largest_share=float(self._returns[segment, index, PEAK_SHARE]),
            tail_index=float(self.tail[at]),
            uncovered_mass=max(1 - mean, 0.0),
            unseen_mass=unseen,
            weight_cap=own.cap,
            effective_by_step={step: 1 / share if share else 0.0 for step, share in shares.items()},
            reasons=tuple(reasons),
            caveats=tuple(caveats),
            largest_weights=tuple(self._tails[segment, index, :units].tolist()),
        )
