"""Logs from other libraries' formats, in one call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import InputError, one_of
from .log import Log
from .sources import Field, Files, open_source
from .sources.derived import FilteredSource


def _require(feedback: Mapping[str, Any], keys: tuple[str, ...], origin: str) -> None:
    if missing := [key for key in keys if feedback.get(key) is None]:
        raise InputError(f"This is no {origin}: it lacks {', '.join(missing)}.")


def from_obp(feedback: Mapping[str, Any], **options: Any) -> Log:
    """OBP's `bandit_feedback`. Its `action_dist` and predicted rewards then work as they are.

    `options` go to `Log`. Slates become episodes, with each slot's probability given the slots before it.
    """
    _require(feedback, ("reward", "action"), "OBP bandit_feedback")
    roles = {
        "propensity": "pscore",
        "action": "action",
        "position": "position",
        "context": "context",
        "logger": "stratum_idx",
    }
    given: dict[str, Any] = {role: feedback.get(key) for role, key in roles.items()}
    if "slate_id" in feedback:
        _require(feedback, ("pscore_cascade",), "OBP slate feedback")
        shape = (len(np.unique(feedback["slate_id"])), -1)
        given = {
            "propensity": slot_probabilities(np.reshape(feedback["pscore_cascade"], shape)),
            "action": np.reshape(feedback["action"], shape),
            "context": given["context"],
        }
        return Log(reward=np.reshape(feedback["reward"], shape), **given | options)
    if np.asarray(feedback["action"]).dtype.kind == "f":
        given["density"] = given.pop("propensity")
    return Log(reward=feedback["reward"], **given | options)


def slot_probabilities(cascade: Any) -> Any:
    """Each slot's own probability, from OBP's running products over (slates, slots)."""
    cascade = np.asarray(cascade, np.float64)
    before = np.column_stack([np.ones(len(cascade)), cascade[:, :-1]])
    return np.divide(cascade, before, out=np.zeros_like(cascade), where=before > 0)


def from_scope_rl(dataset: Mapping[str, Any], **options: Any) -> Log:
    """SCOPE-RL's `logged_dataset`. Reshape its `input_dict` arrays to (episodes, steps, actions).

    An episode ends with its first step that is `done`.
    """
    _require(dataset, ("reward", "action", "pscore", "step_per_trajectory"), "SCOPE-RL logged_dataset")

    def episodes(key: str) -> Any:
        values = np.asarray(dataset[key])
        return values.reshape(-1, dataset["step_per_trajectory"], *values.shape[1:])

    given: dict[str, Any] = {
        "action": episodes("action"),
        "context": None if dataset.get("state") is None else episodes("state"),
    }
    if dataset.get("action_type") == "continuous":
        density = episodes("pscore")
        given["density"] = density.prod(2) if density.ndim == 3 else density
    else:
        given["propensity"] = episodes("pscore")
    rewards = episodes("reward")
    if dataset.get("done") is None or not episodes("done")[:, :-1].any():
        return Log(reward=rewards, **given | options)
    is_done = episodes("done") != 0
    is_live = Field(is_done.cumsum(1) - is_done == 0, "done")
    live_steps = FilteredSource(open_source(None, is_live), [is_live], lambda batch: batch.raw(is_live))
    given["episode"] = np.indices(rewards.shape)[0]
    given["horizon"] = rewards.shape[1]
    return Log(live_steps, reward=rewards, **given | options)


def from_vw(path: Any, *, format: str | None = None, **options: Any) -> Log:
    """Vowpal Wabbit's contextual-bandit, CCB, slates or continuous labels, as text or JSON.

    The reward is minus the cost, and slots are the steps of an episode. `Uniform("n_actions")` is the uniform
    policy, where the log lists the actions.

    Args:
        path: As for `Files`.
        format: `"vw"` for text or `"dsjson"` for JSON; by default, from the suffix. See `Files` for more.
        options: For `Log`.
    """
    one_of("format", format, [None, "vw", "vw-lines", "vw-blocks", "dsjson"])
    suffixes = str(path).rpartition("/")[2].partition(".")[2]
    format = format or ("dsjson" if "json" in suffixes.lower() else "vw")
    source = open_source(Files(path, format=format), Field("reward", "reward"))
    given: dict[str, Any] = dict(source.roles)
    return Log(source, **given | options)
