"""The estimator for those who do not want to choose one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..engine.expr import Expr
from ..errors import InputError
from .base import Fitting
from .blending import Members, blend, needed_sums
from .fit import Fit, Predicted
from .mean_weight import is_near_one
from .scores import Scores

CLIPS = (2, 8, 32, 128)
BLENDING = "blending in biased estimators"


@dataclass(frozen=True, init=False)
class Auto(Fitting):
    """A blend of IPW, SNIPW, SNDR, DM and clipped estimates, in the shares that should err least on this log.

    The result's `shares` show them. A lift blends the members' lifts, and episodes their per-decision forms.

    Args:
        model: A reward model, in any form that `DR` takes. Without one, only the weights are used.
        other_models: More of them. Each adds its own members.
    """

    model: Any
    other_models: tuple[Any, ...]
    folds: int = field(kw_only=True)

    def __init__(
        self, model: Any = None, *more: Any, other_models: tuple[Any, ...] = (), folds: int = 2
    ) -> None:
        if model is None and (more or other_models):
            raise InputError("Auto's first model is None, but others follow.")
        object.__setattr__(self, "model", model)
        object.__setattr__(self, "other_models", (*more, *other_models))
        object.__setattr__(self, "folds", folds)

    def _predictions(self, s: Scores) -> list[Predicted]:
        models = () if self.model is None else (self.model, *self.other_models)
        return [s.predictions(model, self.folds) for model in models]

    def unblended(self, s: Scores) -> Fit:
        """Its members, to be blended after the pass. Its formula is the self-normalised one."""
        predictions = self._predictions(s)
        unbiased = {
            "IPW": s.mean(s.discounted(s.step_weight * s.reward)),
            "SNIPW": s.pooled_estimate(s.step_weight),
        }
        if s.is_episodic:
            unbiased["SNIPW by episode"] = s.mean(s.returns, s.weight)
        biased: dict[str, Expr] = {}
        for number, predicted in enumerate(predictions, 1):
            suffix = f" {number}" if len(predictions) > 1 else ""
            unbiased[f"SNDR{suffix}"] = s.pooled_estimate(s.step_weight, predicted)
            biased[f"DM{suffix}"] = s.mean(s.first(predicted.expected))
            biased |= _clipped(s, f"SNDR{suffix}", predicted)
        if not predictions:
            biased = _clipped(s, "SNIPW", None)
        members = Members([*unbiased, *biased], [*unbiased.values(), *biased.values()], len(unbiased))
        first = predictions[0] if predictions else None
        formula = s.pooled_estimate(s.step_weight, first)
        return Fit(
            formula, s.weighted_return, BLENDING, predicted=first, is_self_normalised=True, members=members
        )

    def fit_to(self, s: Scores) -> Fit:
        """For a caller that needs one formula, such as a wrapper. It takes a pass to find the shares."""
        fit = self.unblended(s)
        assert fit.members is not None
        names, formulas, unbiased = fit.members
        weights = [s.mean(s.weight), s.mean(s.weight * s.weight), s.units]
        values, errors = s.measure([*weights, *needed_sums(formulas, unbiased)], with_errors=True)
        mean, mean_square, units = values[:, : len(weights)].T
        with np.errstate(all="ignore"):
            effective = np.nan_to_num(units * mean**2 / mean_square)
        keeps_ipw = is_near_one(mean, errors[:, 0])
        shares = blend(
            values[:, len(weights) :], errors[:, len(weights) :], len(names), unbiased, effective, keeps_ipw
        ).shares
        parts = [
            formula * s.mean(s.per_segment(share))
            for formula, share in zip(formulas, shares.T, strict=True)
            if share.any()
        ]
        choices = {f"share of {name}": share for name, share in zip(names, shares.T, strict=True)}
        return Fit(sum(parts[1:], parts[0]), s.weighted_return, BLENDING, choices, fit.predicted)


def _clipped(s: Scores, name: str, predicted: Predicted | None) -> dict[str, Expr]:
    return {
        f"{name} clipped at {clip}": s.pooled_estimate(s.step_weight.minimum(clip), predicted)
        for clip in CLIPS
    }
