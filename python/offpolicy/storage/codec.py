"""Plain data as a JSON document and a list of NumPy arrays."""

from __future__ import annotations

import dataclasses
import datetime
from typing import Any, TypeVar

import numpy as np

from .._types import Array

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}
_TIMES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}


def stored(kind: Class) -> Class:
    """Lets saved files hold this class: a dataclass, a named tuple, or one with `parts()`.

    Files hold its name and those of its fields, so a change to either needs a migration.
    """
    if _CLASSES.setdefault(kind.__name__, kind) is not kind:
        raise TypeError(f"Two stored classes are called {kind.__name__}.")
    return kind


def _arguments(value: Any) -> dict[str, Any]:
    """The keywords that would make it again."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value._asdict() if hasattr(value, "_asdict") else value.parts())


def encode(value: Any, arrays: list[Array]) -> Any:
    """Appends to `arrays`. An object of the user's, such as a label or a statistic, is kept as its text."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if _CLASSES.get(type(value).__name__) is type(value):
        fields = {name: encode(field, arrays) for name, field in _arguments(value).items()}
        return {"class": type(value).__name__, "fields": fields}
    if isinstance(value, list | range):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [encode(item, arrays) for item in value]}
    if isinstance(value, dict):
        return {"items": [[encode(key, arrays), encode(item, arrays)] for key, item in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"labels": value.tolist()}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    for tag, kind in _TIMES.items():
        if isinstance(value, kind):
            return {tag: value.isoformat()}
    return str(value)


def decode(value: Any, arrays: list[Array]) -> Any:
    match value:
        case list():
            return [decode(item, arrays) for item in value]
        case {"class": name, "fields": fields}:
            return _CLASSES[name](**{name: decode(field, arrays) for name, field in fields.items()})
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"items": items}:
            return dict(decode(items, arrays))
        case {"labels": labels}:
            return np.array(labels, object)
        case {"array": place}:
            return arrays[place]
        case dict():
            ((tag, text),) = value.items()
            return _TIMES[tag].fromisoformat(text)
    return value
