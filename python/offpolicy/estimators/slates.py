"""Estimators for slates. Each assumes a structure of the rewards, in place of whole slates' weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._types import Floats
from ..engine.expr import SMALLEST, Expr, Input, column
from ..errors import InputError, number_in
from ..policies import Deterministic, PolicyTable, Uniform
from ..policies.rankers import Ranker
from ..policies.weights import LOGGER, Weights
from ..sources import Batch
from .base import Fitting
from .fit import Doubt, Fit, WeightedReturn
from .marginal import _Marginal
from .scores import Scores

#: Their choice in one slot does not depend on the others, so they have only one kind of probability.
_SLOT_BY_SLOT = (float, Uniform, Deterministic, PolicyTable)
#: A slot's exposure may be off by this share, plus some standard errors, before it is doubted.
_EXPOSURE_TOLERANCE = 0.05
_MOST_ERRORS = 4.0


def _marginal_ratio(s: Scores, name: str) -> Expr:
    """Each row's ratio of marginal probabilities. Columns are taken to hold these."""
    target = s.target.policy
    logger = s.log.propensity
    has_ranker = isinstance(target, Ranker) or isinstance(logger, Ranker)
    if not (has_ranker and s.is_episodic) or isinstance(target, Weights) or logger is None:
        return s.ratio
    if not all(isinstance(side, (Ranker, *_SLOT_BY_SLOT)) for side in (target, logger)):
        raise InputError(
            f"{name} needs marginal probabilities, and beside a ranker it cannot tell which kind the others "
            "are. Give both policies as rankers, or both as marginals: see the ranker's `marginal`."
        )
    _require_own_ratio(s, name)
    known = s.reader.fitted
    for side in (target, logger):
        if isinstance(side, Ranker) and (side, "marginal") not in known:
            known[side, "marginal"] = side.marginal_probability(s.log)
    chance = known[target, "marginal"] if isinstance(target, Ranker) else target.probability(s.log)
    propensity = s.target.propensity()
    if isinstance(logger, Ranker):
        propensity = _logged(known[logger, "marginal"]).after(propensity)
    return chance / propensity


def _logged(chance: Expr) -> Expr:
    return chance.checked(SMALLEST, math.inf, "The logging ranker's probability", "must be above 0")


def _require_own_ratio(s: Scores, name: str) -> None:
    if s.target._ratio is not None:
        raise InputError(
            f"{name} takes its weights from the rankers, so no other estimator can replace them."
        )


@dataclass(frozen=True, eq=False)
class IndependentIPW(_Marginal):
    """For slates whose slots do not affect each other's rewards (Li et al. 2018).

    It weighs a row by the item's marginal probabilities of being in its slot. Rankers work these out;
    columns must hold them.
    """

    def _weights(self, s: Scores) -> Expr:
        return _marginal_ratio(s, "IndependentIPW")

    @property
    def bias(self) -> str:
        return "slots that affect each other"

    @property
    def assumes(self) -> str:
        return "that a slot's reward depends only on the item in it"


@dataclass(frozen=True)
class PseudoInverse(Fitting):
    """For a slate's reward that is a sum of unseen slot effects, with slots logged independently
    (Swaminathan et al. 2017). Give the slate's reward in any one slot, and 0 in the others."""

    def fit_to(self, s: Scores) -> Fit:
        weight = 1 + s.total(_marginal_ratio(s, "PseudoInverse") - 1)
        weighted_return = WeightedReturn(weight, s.returns, is_exact=False, floor=s.reader.longest - 1)
        doubts = []
        if isinstance(s.log.propensity, Ranker) and s.reader.longest > 1:
            doubts.append(
                Doubt(
                    "PseudoInverse needs a logger that fills each slot independently, but a ranker never "
                    "repeats an item. Use SNIPW, or IndependentIPW if each slot has its own reward."
                )
            )
        assumes = "that the slots were logged independently, and that their effects add up"
        formula = s.mean(weight * s.returns)
        return Fit(formula, weighted_return, self.bias, assumes=assumes, doubts=tuple(doubts))

    @property
    def bias(self) -> str:
        return "slots that interact"


@dataclass(frozen=True)
class PositionBased(Fitting):
    """For rewards that are the item's own, times the slot's chance of being looked at (Li et al. 2018).

    A row weighs Σₖ eₖ·π(item in slot k) / Σₖ eₖ·β(item in slot k), so an item counts wherever it was
    shown. The target and the logger must be rankers.

    Args:
        exposure: Each slot's chance eₖ of being looked at. Only their ratios matter.
        normalize: Divides by the mean weight.
    """

    exposure: Sequence[float]
    _: KW_ONLY
    normalize: bool = True

    def __post_init__(self) -> None:
        if np.ndim(self.exposure) != 1 or not len(self.exposure):
            raise InputError(f"exposure must list a number for each slot, not {self.exposure!r}.")
        exposure = tuple(number_in("exposure", chance, 0, math.inf, "()") for chance in self.exposure)
        object.__setattr__(self, "exposure", exposure)

    @property
    def bias(self) -> str:
        return "rewards that do not follow the exposure"

    def fit_to(self, s: Scores) -> Fit:
        s.metric.require_every_step("PositionBased")
        ratio = self._ratio(s)
        # Under the logger, the slots' ratios have a mean of 1 when each counts by its exposure.
        exposure = _by_slot(s, self.exposure)
        weight = s.discounted(ratio * exposure) / s.discounted(exposure)
        earned = s.discounted(ratio * s.reward)
        returns = earned.divide_or_zero(weight)
        return Fit(
            s.mean(returns, weight) if self.normalize else s.mean(earned),
            WeightedReturn(weight, returns, is_exact=False),
            self.bias,
            is_self_normalised=self.normalize,
            assumes="that a reward is the item's own times the slot's exposure",
            doubts=self._exposure_doubts(s),
        )

    def _marginals(self, s: Scores, ranker: object) -> Input:
        if not isinstance(ranker, Ranker):
            raise InputError(
                "PositionBased needs each item's probability of every slot. Give the target, and the log's "
                "propensity, as PlackettLuce or TopK."
            )
        key = (ranker, "marginals", len(self.exposure))
        if key not in s.reader.fitted:
            s.reader.fitted[key] = ranker.marginals_by_slot(s.log, len(self.exposure))
        return s.reader.fitted[key]  # type: ignore[no-any-return]

    def _ratio(self, s: Scores) -> Expr:
        if s.target.policy is LOGGER:
            return s.ratio
        _require_own_ratio(s, "PositionBased")
        worth = np.array(self.exposure) * s.log.discount ** np.arange(len(self.exposure))

        def exposure_under(ranker: object) -> Expr:
            key = (ranker, "exposure", self.exposure)
            if key not in s.reader.fitted:
                marginals = self._marginals(s, ranker)
                s.reader.fitted[key] = column(lambda batch: marginals(batch) @ worth, marginals.fields)
            return s.reader.fitted[key]  # type: ignore[no-any-return]

        logged = exposure_under(s.log.propensity)
        return exposure_under(s.target.policy).divide_or_zero(logged).after(s.target.propensity())

    def _exposure_doubts(self, s: Scores) -> tuple[Doubt, ...]:
        """Tests each slot's exposure against the first's, on the items that the logger shows in both.

        With items weighted alike in the two slots, their mean rewards stand as the exposures do
        (Agarwal et al. 2019).
        """
        key = (self.exposure, s.metric, "exposure doubts")
        if key in s.reader.fitted:
            return s.reader.fitted[key]  # type: ignore[no-any-return]
        marginals = self._marginals(s, s.log.propensity)
        slots = range(1, len(self.exposure) if s.is_episodic else 1)

        def mean_reward(slot: int, other: int) -> Expr:
            def shared(batch: Batch) -> Floats:
                here = marginals(batch)[:, slot]
                both = np.minimum(here, marginals(batch)[:, other])
                return np.divide(both, here, out=both, where=here > 0)  # type: ignore[no-any-return]

            weighted = s.reward * column(shared, marginals.fields)
            return s.mean(s.at(weighted, slot)) / self.exposure[slot]

        doubts = []
        if slots:
            firsts = [mean_reward(0, slot) for slot in slots]
            gaps = [mean_reward(slot, 0) - first for slot, first in zip(slots, firsts, strict=True)]
            estimates = s.reader.measure([*gaps, *firsts], with_errors=True)
            gap, first = np.split(estimates.value, 2, axis=1)
            error, first_error = np.split(estimates.standard_error, 2, axis=1)
            # A slot that happens to have few clicks shows less noise than the exposure implies.
            error = np.maximum(
                error, first_error * np.sqrt(1 + self.exposure[0] / np.array(self.exposure[1:]))
            )
            is_off = abs(gap) > _EXPOSURE_TOLERANCE * abs(first) + _MOST_ERRORS * error
            for slot, applies in zip(slots, is_off.T, strict=True):
                if applies.any():
                    share = self.exposure[slot] / self.exposure[0]
                    sentence = (
                        f"The rewards in slot {slot + 1} do not fit its exposure, given as {share:.3g} of "
                        "the first slot's. Correct that, or use IndependentIPW."
                    )
                    doubts.append(Doubt(sentence, applies))
        s.reader.fitted[key] = tuple(doubts)
        return tuple(doubts)


def _by_slot(s: Scores, values: Sequence[float]) -> Expr:
    """For each row, its slot's value."""
    structure = s.log.structure

    def load(batch: Batch) -> Floats:
        layout = structure.episodes(batch)
        by_row = np.empty(batch.rows)
        by_row[layout.stored()] = np.take(values, layout.steps(), mode="clip")
        return by_row

    return column(load, structure.fields)
