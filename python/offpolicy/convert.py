"""Logs from other libraries' formats, in one call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import InputError
from .log import Log
from .sources import Field, Files, Source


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
    """SCOPE-RL's `logged_dataset`. Reshape its `input_dict` arrays to (episodes, steps, actions)."""
    _require(dataset, ("reward", "action", "pscore", "step_per_trajectory"), "SCOPE-RL logged_dataset")

    def episodes(key: str) -> Any:
        values = np.asarray(dataset[key])
        return values.reshape(-1, dataset["step_per_trajectory"], *values.shape[1:])

    given = {
        "action": episodes("action"),
        "context": None if dataset.get("state") is None else episodes("state"),
    }
    if dataset.get("action_type") == "continuous":
        density = episodes("pscore")
        given["density"] = density.prod(2) if density.ndim == 3 else density
    else:
        given["propensity"] = episodes("pscore")
    return Log(reward=episodes("reward"), **given | options)


def from_vw(path: Any, *, format: str | None = None, **options: Any) -> Log:
    """Vowpal Wabbit's text (`format="vw"`) or `"dsjson"` logs; by default, from the suffix.

    The reward is minus the cost. `Uniform("n_actions")` is the uniform policy, where the log lists the
    actions.
    """
    format = format or (
        "dsjson" if "json" in str(path).rpartition("/")[2].partition(".")[2].lower() else "vw"
    )
    given: dict[str, Any] = {"reward": "reward", "propensity": "propensity", "action": "action"}
    log = Log(Files(path, format=format), **given | options)
    weights = dropping_weights(log.source) if format == "dsjson" and "sample_weight" not in options else None
    return log if weights is None else Log(log.source, **given | options, sample_weight=weights)


def dropping_weights(source: Source) -> str | None:
    """A dsjson log's sample weights. They cost the guarantee, so only if some events were dropped."""
    field = Field("sample_weight", "sample_weight")
    return (
        field.column
        if source.reduce([field], (), lambda batch: bool((batch.numbers(field) != 1).any()), max)
        else None
    )
