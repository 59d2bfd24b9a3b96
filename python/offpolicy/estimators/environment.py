"""Estimators that rest on a model of the environment, for long episodes and cut ones."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._types import Indices
from ..dynamics import Tabular
from ..dynamics.counted_value import REFITS, Followed, counted_values
from ..dynamics.cuts import cuts_of
from ..dynamics.fitted_q import FittedQ
from ..dynamics.rollouts import Simulation
from ..dynamics.transitions import Transitions, by_segment
from ..dynamics.valuation import Valuation
from ..dynamics.world import Parts
from ..engine.expr import Expr
from ..errors import InputError, whole_number
from ..log import Log
from ..models import Model
from ..models.features import Features
from ..models.specs import TRAINING_ROWS
from ..policies import Policy
from ..policies.weights import LOGGER
from .base import Fitting
from .cut_episodes import doubts_of_model
from .first_steps import contradiction
from .fit import Doubt, Fit, ModelError, WeightedReturn
from .scores import Scores

MARKOV = "that the context is a Markov state"
_LEARNED_REFITS = 20
_CUT_BASELINE = (
    "The baseline is the logged mean, which stops where episodes are cut. "
    "Pass the logger's policy as baseline=, so that the model values it too."
)
_NO_REFITS = "With refits=0, nothing measures the model's error."


def _true_ratio(s: Scores) -> Expr | None:
    return None if s.log.propensity is None or not s.target.is_exact else s.ratio


def followed(s: Scores) -> Followed | None:
    """The policy, for a count model. `None` is the logger."""
    policy = s.target.policy
    return None if policy is LOGGER else Followed(policy.probability(s.log), _true_ratio(s))


def _refits(s: Scores, asked: int) -> int:
    if whole_number("refits", asked, 0, 10_000) in range(1, 5):
        raise InputError(f"refits must be at least 5, or 0 for no interval, not {asked}.")
    # A study resamples the log itself, and asks for no interval.
    return asked if s.reader.counts is None else 0


def _doubts(valuations: Sequence[Valuation]) -> tuple[Doubt, ...]:
    sentences = dict.fromkeys(sentence for each in valuations for sentence in each.doubts)
    return tuple(
        Doubt(sentence, np.array([sentence in each.doubts for each in valuations])) for sentence in sentences
    )


def support_doubts(s: Scores) -> tuple[Doubt, ...]:
    """Those that a count model raises, for an estimator that takes its weights from one."""
    return _doubts(counted_values(s.reader, s.reward, followed(s), refits=0))


def _weighted_return(s: Scores, value: Expr) -> WeightedReturn:
    if s.target.has_weights and not cuts_of(s.reader).affects_weights:
        return s.weighted_return
    # No weights estimate this value. The logged returns, moved to centre on it, still show their spread.
    logged, _ = s.measure([s.mean(s.returns)])
    return WeightedReturn(s.first(1.0), value + s.returns - s.per_segment(logged), is_exact=False)


def _fit(s: Scores, valuations: Sequence[Valuation]) -> Fit:
    s.reader.measurements += 1
    value = s.first(s.per_segment(np.array([each.value for each in valuations])))
    error = ModelError(
        refits=np.array([each.refits for each in valuations]),
        below=np.array([each.below for each in valuations]),
        above=np.array([each.above for each in valuations]),
    )
    doubts = doubts_of_model(s.reader) + _doubts(valuations)
    if not error.refits.size:
        doubts += (Doubt(_NO_REFITS),)
    elif s.target.policy is not LOGGER and _true_ratio(s) is not None:
        doubts += contradiction(s, valuations)
    return Fit(
        s.mean(value),
        _weighted_return(s, value),
        bias="the model of the environment",
        needs_whole_log=True,
        assumes=MARKOV,
        doubts=doubts,
        model_error=error if error.refits.size else None,
        continues_from_cuts=True,
    )


class Environmental(Fitting):
    """An estimator that rests on a model of the environment."""

    def as_logger(self, log: Log) -> Policy:
        """It values the logger on the same resamples, so that a lift over it is paired."""
        return LOGGER

    @abstractmethod
    def _runner(self, s: Scores, data: Transitions) -> Callable[[Indices], Valuation]:
        """Fits the model to rows with the given copies, and values the policy in it."""

    def _learned(self, s: Scores, refits: int, max_rows: int = TRAINING_ROWS) -> Fit:
        policy = s.target.policy
        is_logger = policy is LOGGER
        ratio = None if is_logger else _true_ratio(s)
        inputs = [] if is_logger else [policy.probability(s.log)]
        segments = by_segment(s.reader, s.reward, ratio, inputs, Features.fields(s.log), max_rows)
        if is_logger:
            logged = [data.logged_value(refits) for data in segments]
            fit = _fit(s, logged)
            is_cut = cuts_of(s.reader).is_cut
            return fit._replace(doubts=(*fit.doubts, Doubt(_CUT_BASELINE, is_cut))) if is_cut.any() else fit
        return _fit(s, [data.valuation(self._runner(s, data), refits) for data in segments])


@dataclass(frozen=True)
class FQE(Environmental):
    """Fitted Q evaluation, pooled over time (Le et al. 2019). It takes the context to be a Markov state.

    Args:
        model: `Tabular()`, or a scikit-learn regressor or `Model`, which is fitted once for each step of the
            horizon until the values settle.
        refits: How many resamples of the units the interval rests on; by default 64 for `Tabular()`, else 20.
    """

    model: Any
    _: KW_ONLY
    refits: int | None = None

    def fit_to(self, s: Scores) -> Fit:
        s.metric.require_every_step("FQE")
        is_counted = isinstance(self.model, Tabular)
        usual = REFITS if is_counted else _LEARNED_REFITS
        refits = _refits(s, usual if self.refits is None else self.refits)
        if is_counted:
            return _fit(s, counted_values(s.reader, s.reward, followed(s), refits))
        return self._learned(s, refits, self._learner.max_rows)

    @property
    def _learner(self) -> Model:
        model = self.model if isinstance(self.model, Model) else Model(self.model)
        if isinstance(model.estimator, type) or not hasattr(model.estimator, "fit"):
            raise InputError(f"FQE fits its own model: give it Tabular() or a regressor, not {self.model!r}.")
        if model.weighting != "plain":
            raise InputError("FQE pools all steps, so its Model takes no weighting.")
        return model

    def _runner(self, s: Scores, data: Transitions) -> Callable[[Indices], Valuation]:
        return FittedQ(self._learner.estimator, s.target.policy, data).run


@dataclass(frozen=True)
class Rollouts(Environmental):
    """Runs the policy in a model of an environment whose context is a Markov state of numbers.

    Each part is a scikit-learn estimator to fit, or a known function of arrays with a line for each state.
    The policy must read nothing but the context.

    Args:
        dynamics: A regressor of each coordinate's change, whose residuals are its noise; or
            `f(states, actions)`, which gives the next states.
        reward: A regressor, or `f(states, actions, next_states)`; by default, a tree.
        terminal: A classifier, or `f(next_states)`, which is true where an episode ends; by default, a tree.
        episodes: How many to simulate in each fit.
        refits: How many resamples of the units the interval rests on.
    """

    dynamics: Any
    reward: Any = None
    terminal: Any = None
    _: KW_ONLY
    episodes: int = 2000
    refits: int = _LEARNED_REFITS

    def fit_to(self, s: Scores) -> Fit:
        s.metric.require_every_step("Rollouts")
        return self._learned(s, _refits(s, self.refits))

    def _runner(self, s: Scores, data: Transitions) -> Callable[[Indices], Valuation]:
        parts = Parts(self.dynamics, self.reward, self.terminal).checked()
        return Simulation(parts, s.target.policy, data, whole_number("episodes", self.episodes, 1, 10**7)).run
