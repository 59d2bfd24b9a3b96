"""Search spaces: a `Choice` or a SciPy distribution, wherever a hyperparameter stands."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..errors import InputError

#: Called with a hyperparameter's name, its space and a generator of its own. Returns the value.
Sampler = Callable[[str, Any, np.random.Generator], Any]
#: The parameters in which scikit-learn's composites list their parts, each after its name.
_NAMED_PARTS = ("steps", "transformers", "transformer_list", "estimators")


@dataclasses.dataclass(frozen=True, init=False)
class Choice:
    """One of these options, each as likely. Options may hold spaces themselves."""

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        if not options:
            raise InputError("Choice needs at least one option.")
        object.__setattr__(self, "options", options)


def uniform_sampler(name: str, space: Any, rng: np.random.Generator) -> Any:
    """The default sampler: each option of a `Choice` alike, and a distribution by its own law."""
    if isinstance(space, Choice):
        return space.options[rng.integers(len(space.options))]
    return np.asarray(space.rvs(random_state=rng) if hasattr(space, "rvs") else space.sample(rng=rng)).item()


def _is_space(value: Any) -> bool:
    """SciPy's frozen distributions have `rvs`, and its random variables `icdf`."""
    return isinstance(value, Choice) or hasattr(value, "rvs") or hasattr(value, "icdf")


def _parts(value: Any) -> dict[str, Any]:
    """What could hold a space. A model search's own distributions, in their dictionary, are left to it."""
    if isinstance(value, type):
        return {}
    if dataclasses.is_dataclass(value):
        return {entry.name: getattr(value, entry.name) for entry in dataclasses.fields(value) if entry.init}
    if not hasattr(value, "get_params"):
        return {}
    parts = dict(value.get_params(deep=False))
    for holder in _NAMED_PARTS:
        if isinstance(parts.get(holder), list | tuple):
            parts |= {entry[0]: entry[1] for entry in parts[holder] if isinstance(entry, list | tuple)}
    return parts


def _within(value: Any) -> Iterator[Any]:
    yield value
    for part in value.options if isinstance(value, Choice) else _parts(value).values():
        yield from _within(part)


def all_parts(value: Any) -> Iterator[Any]:
    """The same, and what their lists and dictionaries hold."""
    for part in _within(value):
        yield part
        if isinstance(part, list | tuple | dict):
            for item in part.values() if isinstance(part, dict) else part:
                yield from all_parts(item)


def varies(value: Any) -> bool:
    return any(map(_is_space, _within(value)))


def fits_models(value: Any) -> bool:
    return any(hasattr(part, "fit") for part in _within(value))


def draw(value: Any, sampler: Sampler, seed: Sequence[int], drawn: dict[str, Any], name: str = "") -> Any:
    """A copy with every space replaced by a value, which is also put in `drawn`.

    A hyperparameter's generator depends on the seed and its name alone. So draws are independent of each
    other, and estimators with one model space get one model, which is fitted once.
    """
    depth = 0
    while _is_space(value):
        value = sampler(name, value, np.random.default_rng([*seed, zlib.crc32(name.encode()), depth]))
        drawn[name] = (
            value
            if isinstance(value, str | int | float | None)
            else value.item()
            if isinstance(value, np.generic)
            else _label(value)
        )
        depth += 1
    parts = {key: part for key, part in _parts(value).items() if varies(part)}
    parts = {
        key: draw(part, sampler, seed, drawn, f"{name}.{key}".lstrip(".")) for key, part in parts.items()
    }
    if not parts:
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **parts)
    from sklearn.base import clone

    return clone(value).set_params(**parts)


def _label(value: Any) -> str:
    return repr(value) if isinstance(value, tuple | list) else type(value).__name__
