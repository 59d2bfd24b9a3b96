"""What the weights say about how far an estimate can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .. import _core
from .._types import Flags, Floats
from ..engine.plan import DD, MEAN, PEAK_SHARE, Moments
from ..tables import Tabular
from .design import Weighting

#: Skipping a larger share of the rows could well bias the rest.
MOST_SKIPPED = 0.1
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
        self._returns = moments.terms.take([own.return_term for own in weightings], 1)
        numbers, flags = _core.assess(moments.core, moments.lines, weightings)
        self.mean, self.error, self.effective, self.tail = numbers[0], numbers[1], numbers[2], numbers[3]
        #: `centred`: the mean weight agrees with 1.
        self.centred, self.heavy, self.reliable = flags[0], flags[1], flags[2]
        self._skipped_share = skipped_rows and skipped_rows / (skipped_rows + float(self.rows.sum()))
        if self._skipped_share > MOST_SKIPPED:
            self.reliable[:] = False

    @property
    def voids_guarantee(self) -> Flags:
        """Too much weight proves the probabilities wrong, and skipped rows may differ from the rest."""
        return np.asarray((~self.centred & (self.mean > 1)) | (self.skipped_rows > 0))

    @property
    def value(self) -> Floats:
        """The weighted mean return."""
        return self._returns[..., MEAN]

    def diagnostics(self, segment: int, index: int) -> Diagnostics:
        if self._last is None or self._last[0] != (segment, index):
            self._last = (segment, index), self._diagnose(segment, index)
        return self._last[1]

    def _diagnose(self, segment: int, index: int) -> Diagnostics:
        own, at, units = self.weightings[index], (segment, index), int(self.units.item(segment))
        mean, error, effective = self.mean.item(at), self.error.item(at), self.effective.item(at)
        unseen = min(max(1 - mean + 2 * error, 3 / units), 1.0) if math.isfinite(mean + error) else 1.0
        reasons = []
        if effective == 0:
            reasons.append(NO_OVERLAP)
        elif effective < _core.FEWEST_EFFECTIVE:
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
            rows=int(self.rows.item(segment)),
            skipped_rows=self.skipped_rows,
            effective_sample_size=effective,
            mean_weight=mean,
            mean_weight_error=error,
            max_weight=self._tails.item(segment, index, 0),
            largest_share=self._returns.item(segment, index, PEAK_SHARE),
            tail_index=self.tail.item(at),
            uncovered_mass=max(1 - mean, 0.0),
            unseen_mass=unseen,
            weight_cap=own.cap,
            effective_by_step={step: 1 / share if share else 0.0 for step, share in shares.items()},
            reasons=tuple(reasons),
            caveats=tuple(caveats),
            largest_weights=tuple(self._tails[segment, index, :units].tolist()),
        )
