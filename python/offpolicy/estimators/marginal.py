"""Estimators whose weights are marginal or estimated. They rest on assumptions, so none is guaranteed."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._types import Array, Column, Floats, Indices
from ..dynamics import Tabular
from ..dynamics.counted_columns import counted_state_weights
from ..engine.expr import SMALLEST, Expr, column
from ..errors import InputError
from ..models.weights import classifier_weights
from ..policies import as_policy
from ..policies.dense import columns_of
from ..policies.weights import given_weights
from ..sources import Batch, Field
from .base import Fitting
from .environment import MARKOV, support_doubts
from .fit import Doubt, Fit, WeightedReturn
from .scores import Scores


@dataclass(frozen=True, eq=False)
class _Marginal(Fitting):
    """Σₜ γᵗ wₜ rₜ, for a weight that each step has on its own."""

    normalize: bool = field(default=False, kw_only=True)

    @abstractmethod
    def _weights(self, s: Scores) -> Expr: ...

    def weights(self, s: Scores) -> Expr:
        """Worked out once for all rewards."""
        if (self, s.target) not in s.reader.fitted:
            s.reader.fitted[self, s.target] = self._weights(s)
        return s.reader.fitted[self, s.target]  # type: ignore[no-any-return]

    def _weighted(self, s: Scores, value: Expr) -> Expr:
        if self.normalize:
            return s.stepwise_mean(value * s.discount, self.weights(s))
        return s.mean(s.discounted(self.weights(s) * value))

    def _weighted_return(self, s: Scores) -> WeightedReturn:
        weights = self.weights(s)
        weight = s.pooled(weights)
        returns = s.discounted(weights * s.reward).divide_or_zero(weight) if s.is_episodic else s.returns
        return WeightedReturn(weight, returns, is_exact=False, step_weight=weights)

    @property
    def assumes(self) -> str | None:
        """See `Fit.assumes`."""
        return None

    def _doubts(self, s: Scores) -> tuple[Doubt, ...]:
        return ()

    def _fit(self, s: Scores, formula: Expr) -> Fit:
        return Fit(formula, self._weighted_return(s), self.bias, assumes=self.assumes, doubts=self._doubts(s))

    def fit_to(self, s: Scores) -> Fit:
        return self._fit(s, self._weighted(s, s.reward))


@dataclass(frozen=True, eq=False)
class MarginalIPW(_Marginal):
    """Weights each step by a given ratio of state-action frequencies (Uehara et al. 2020).

    With `state_only`, it is of state frequencies, times the step's own ratio (Liu et al. 2018).
    `Tabular()` as the weight takes the states' frequencies at each step from a count model.
    """

    weight: Column
    state_only: bool = False

    def _weights(self, s: Scores) -> Expr:
        if isinstance(self.weight, Tabular):
            s.reader.measurements += 1
            return counted_state_weights(s.reader, s.target.policy.probability(s.log)) * s.ratio
        return given_weights(self.weight, "the marginal weight") * (s.ratio if self.state_only else 1)

    @property
    def bias(self) -> str:
        return "errors in the given weights"

    @property
    def assumes(self) -> str:
        return MARKOV if isinstance(self.weight, Tabular) else "that the marginal weights are right"

    def _doubts(self, s: Scores) -> tuple[Doubt, ...]:
        return support_doubts(s) if isinstance(self.weight, Tabular) else ()


@dataclass(frozen=True, eq=False)
class MarginalDR(MarginalIPW):
    """The direct estimate plus `MarginalIPW` of its Bellman residuals (Kallus and Uehara 2020)."""

    model: Any = field(kw_only=True)
    folds: int = field(default=2, kw_only=True)

    def fit_to(self, s: Scores) -> Fit:
        predicted = s.predictions(self.model, self.folds)
        logged, expected = predicted
        residual = s.reward - logged + s.following(expected) * s.log.discount
        formula = s.mean(s.first(expected)) + self._weighted(s, residual)
        return self._fit(s, formula)._replace(predicted=predicted)


@dataclass(frozen=True, eq=False)
class ClassifierIPW(_Marginal):
    """Balanced IPW: a classifier tells the target's actions from the logger's, and its odds are the weights
    (Sondhi et al. 2020). It needs no propensities."""

    classifier: Any
    folds: int = 2

    def _weights(self, s: Scores) -> Expr:
        return s.running_product(classifier_weights(s.reader, s.target.policy, self.classifier, self.folds))

    @property
    def bias(self) -> str:
        return "errors in the estimated weights"


@dataclass(frozen=True, eq=False)
class MIPS(_Marginal):
    """Marginalised IPW, for many actions that act through an embedding (Saito and Joachims 2022).

    Args:
        embedding: Each row's category in each dimension, numbered from 0: columns or an array.
        likelihood: p(category | action), of shape (actions, categories, dimensions).
        logging: The logging policy's whole distribution, in any form that a policy takes.
    """

    embedding: Column
    likelihood: Any
    logging: Any

    def _weights(self, s: Scores) -> Expr:
        likelihood = np.atleast_3d(np.asarray(self.likelihood, np.float64))
        if likelihood.min() < 0 or not np.allclose(likelihood.sum(1), 1, rtol=0, atol=1e-4):
            raise InputError("likelihood must hold probabilities that sum to 1 over the categories.")
        fields = Field.each(self.embedding, "embedding")
        width, categories, dimensions = likelihood.shape

        def value(chunk: Batch, rows: Indices, actions: Array) -> Floats:
            single = len(fields) == 1 and len(chunk.raw(fields[0]).shape) == 1
            codes = chunk.numbers(fields[0])[:, None] if single else chunk.matrix(fields)
            if codes.shape[1] != dimensions or actions.min(initial=0) < 0:
                raise InputError(
                    f"likelihood has shape {likelihood.shape}, "
                    "which does not fit the actions or the embedding."
                )
            good = np.all((codes >= 0) & (codes < categories) & (codes == np.floor(codes)), axis=1)
            chunk.require(good, fields[0], f"must number a category from 0 to {categories - 1}")
            return likelihood[actions[:, None], codes.astype(np.intp)[rows], np.arange(dimensions)].prod(1)  # type: ignore[no-any-return]

        def marginal(policy: Any) -> Expr:
            chooser = policy.chooser(s.log, columns_of(s.log.actions, width))
            average = column(
                lambda batch: chooser.average(batch, value, dimensions), [*fields, *chooser.choices.fields]
            )
            return average.after(policy.probability(s.log))

        logged = marginal(as_policy(s.log, self.logging)).checked(
            SMALLEST, 2, "The embedding's logging probability", "must be above 0"
        )
        return s.running_product(marginal(s.target.policy) / logged)

    @property
    def bias(self) -> str:
        return "effects of the action that the embedding misses"

    @property
    def assumes(self) -> str:
        return "that the action affects the reward only through its embedding"
