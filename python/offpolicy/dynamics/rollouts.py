"""Rolling a policy out in a model of the environment."""

from __future__ import annotations

import numpy as np

from .._types import Floats, Indices
from ..errors import BadRows, InputError
from ..policies.base import SUM_TOLERANCE, Policy
from .new_states import foreign_input
from .transitions import Transitions
from .valuation import MOST_LEFT, UNSETTLED, Valuation, steps_to_run
from .world import Logged, Parts, World

_MOST_STEPS = 5000
_NEGLIGIBLE = 1e-4
#: A state is strange once it lies outside the logged ones by this share of their range.
_MARGIN = 0.1
#: At this many ranges the model has blown up, and the episode is dropped before it overflows.
_BLOWN_UP = 1e6
_UNKNOWN_STATE = (
    "The policy has no answer in a state that the dynamics made up. For discrete states, use FQE(Tabular())."
)
_EXPLODES = "The rollouts do not settle: in the model, states grow without bound. Try other dynamics."


class Simulation:
    def __init__(self, parts: Parts, policy: Policy, data: Transitions, episodes: int) -> None:
        self._parts = parts
        self._episodes = episodes
        logged = self._logged = Logged(data)
        self._chooser = policy.chooser(data.log, logged.vocabulary)
        if (foreign := foreign_input(self._chooser, data.log.context)) is not None:
            raise InputError(
                f"Rollouts asks the policy about new states, but it reads {foreign}, which is no context. "
                "Use ClassifierPolicy, or FunctionPolicy with columns= naming only the context."
            )
        low, high = logged.states.min(0), logged.states.max(0)
        self._centre = (low + high) / 2
        self._range = high - low + 1e-9 * (1 + abs(self._centre))
        self._is_logged = np.bincount(logged.actions, minlength=len(logged.vocabulary)) > 0

    def _draw_actions(self, states: Floats, lots: Floats) -> Indices:
        try:
            rows, actions, probabilities = self._chooser.choices.load(
                self._logged.coordinates.as_batch(states)
            )
        except BadRows as error:
            raise InputError(f"{_UNKNOWN_STATE} Of the simulated states: {error}") from None
        if (actions[probabilities > 0] < 0).any():
            raise InputError(
                "The policy takes an action that the log never shows. List them all in actions=."
            )
        width = len(self._logged.vocabulary)
        lines = np.bincount(rows * width + actions.clip(0), probabilities, len(states) * width).reshape(
            -1, width
        )
        cumulative = lines.cumsum(1)
        if not (lines.min() >= 0 and abs(cumulative[:, -1] - 1).max() <= SUM_TOLERANCE):
            raise InputError(
                "In a state of the rollouts, the policy's values are no probabilities that sum to 1."
            )
        return np.asarray((cumulative <= lots[:, None] * cumulative[:, -1:]).sum(1))

    def _starts(self, copies: Indices, rng: np.random.Generator) -> Floats:
        """The logged first states, each as often as its share says."""
        data = self._logged.data
        cumulative = np.cumsum((data.masses * copies)[data.firsts])
        points = (np.arange(self._episodes) + rng.random()) / self._episodes * cumulative[-1]
        return np.asarray(self._logged.states[data.firsts[np.searchsorted(cumulative, points, side="right")]])

    def run(self, copies: Indices) -> Valuation:
        data = self._logged.data
        discount = data.log.discount
        world = World(self._parts, self._logged, copies)
        # Each resample has its own draws, so the refits show their noise too. All policies share them.
        rng = np.random.default_rng([data.seed, int(copies @ np.arange(len(copies)))])
        states = self._starts(copies, rng)
        live = np.arange(self._episodes)
        has_strayed = np.zeros(self._episodes, bool)
        earned = []
        unsupported = exploded = 0.0
        for step in range(steps_to_run(data.cuts.horizon, discount, _MOST_STEPS, _NEGLIGIBLE)):
            weight = discount**step / self._episodes
            for_action, for_noise, for_ending = rng.random((3, self._episodes))[:, live]
            actions = self._draw_actions(states, for_action)
            following, rewards, endings = world.step(states, actions, for_noise)
            earned.append(weight * rewards.sum())

            goes_on = ~(for_ending < endings)
            distance = (abs(following - self._centre) / self._range).max(1)
            is_strange = (goes_on & (distance > 0.5 + _MARGIN)) | ~self._is_logged[actions]
            unsupported += weight * np.count_nonzero(is_strange & ~has_strayed[live])
            has_strayed[live] |= is_strange
            is_sane = np.isfinite(distance) if self._parts.are_known else distance < _BLOWN_UP
            exploded += weight * np.count_nonzero(goes_on & ~is_sane)

            live = live[goes_on & is_sane]
            states = following[goes_on & is_sane]
            if not len(live):
                break
        doubts: tuple[str, ...] = (_EXPLODES,) if exploded > MOST_LEFT else ()
        if data.cuts.horizon is None and weight * discount * len(live) > MOST_LEFT:
            doubts += (UNSETTLED,)
        if self._parts.are_known:
            unsupported = 0.0
        surprises = world.surprises(sum(earned))
        return Valuation(np.cumsum(earned), unsupported=unsupported, surprises=surprises, doubts=doubts)
