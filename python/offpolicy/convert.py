"""Logs from other libraries' formats, in one call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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


_EPISODE_PARTS = ("observations", "actions", "rewards", "terminations", "truncations")


def _part(episode: Any, name: str) -> Any:
    return episode.get(name) if isinstance(episode, Mapping) else getattr(episode, name, None)


def _by_column(name: str, values: Any) -> dict[str, Any]:
    """A space of several parts, as a dictionary or a tuple, gives a column for each."""
    if not isinstance(values, Mapping | tuple):
        values = np.asarray(values)
        return {name: values.reshape(len(values), -1) if values.ndim > 2 else values}
    parts = values.items() if isinstance(values, Mapping) else enumerate(values)
    return {
        key: column for label, part in parts for key, column in _by_column(f"{name}_{label}", part).items()
    }


def _episode_columns(number: int, episode: Any, propensity: Any) -> dict[str, Any]:
    given = {name: _part(episode, name) for name in _EPISODE_PARTS}
    _require(given, _EPISODE_PARTS, f"Minari episode (number {number})")
    steps = len(given["rewards"])
    columns = {"reward": np.asarray(given["rewards"]), "terminated": np.asarray(given["terminations"])}
    columns |= _by_column("action", given["actions"])
    for name, values in _by_column("observation", given["observations"]).items():
        if len(values) != steps + 1:
            raise InputError(
                f"Episode {number} has {steps} rewards, "
                f"so it needs {steps + 1} observations, not {len(values)}."
            )
        columns |= {name: values[:-1], f"next_{name}": values[1:]}
    if propensity is not None:
        logged = _part(_part(episode, "infos"), propensity)
        columns[propensity] = _part(episode, propensity) if logged is None else logged
        if columns[propensity] is None:
            raise InputError(f"Episode {number} has no {propensity!r}, neither in its infos nor beside them.")
    for name, values in {**columns, "truncations": given["truncations"]}.items():
        if len(values) != steps or not steps:
            raise InputError(
                f"Episode {number} has {steps} rewards and {len(values)} of {name!r}. "
                "It needs one of each for every step, and at least one step."
            )
    if np.any(given["truncations"][:-1]):
        raise InputError(
            f"Episode {number} goes on after step {np.argmax(given['truncations'])}, which is truncated."
        )
    return columns | {"episode": np.full(steps, number)}


def from_minari(episodes: Iterable[Any], **options: Any) -> Log:
    """Episodes as Minari holds them: objects or mappings with `observations` (one more than there are steps),
    `actions`, `rewards`, `terminations` and `truncations`. One that does not terminate was cut.

    The log's columns are `observation`, `action`, `reward` and `episode`. A space with several parts gives
    `observation_<key>` for each.

    Args:
        options: For `Log`. Pass the environment's time limit as `horizon` if nothing after it counts.
            `propensity` or `density` may name an entry of each episode's `infos`.
    """
    named = options.get("propensity", options.get("density"))
    named = named if isinstance(named, str) else None
    parts = [_episode_columns(number, episode, named) for number, episode in enumerate(episodes)]
    if not parts:
        raise InputError("There are no episodes.")
    for number, part in enumerate(parts):
        if part.keys() != parts[0].keys():
            raise InputError(
                f"Episode {number} has the columns {list(part)}, but the first has {list(parts[0])}."
            )
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    context = [name for name in columns if name.startswith("observation") and name != named]
    given: dict[str, Any] = {
        "action": [name for name in columns if name.startswith("action") and name != named],
        "context": context,
        "next_context": [f"next_{name}" for name in context],
    }
    return Log(columns, reward="reward", episode="episode", terminated="terminated", **given | options)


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
