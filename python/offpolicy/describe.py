"""Stable descriptions of policies and estimators, to tell whether two saved files belong together."""

from __future__ import annotations

import dataclasses
import datetime
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from .policies import PolicyTable
from .sources.values import to_series


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def describe(value: Any) -> str:
    """Arrays go by their role alone, since each part of a log brings its own."""
    name = type(value).__name__
    if isinstance(value, int | float | np.number) and not isinstance(value, bool):
        return repr(float(value)).removesuffix(".0")
    if value is None or isinstance(value, str | bool):
        return repr(value)
    if isinstance(value, PolicyTable):
        columns = [to_series(value.columns[key]).cast(str).to_list() for key in sorted(value.columns)]
        rows = sorted(zip(*columns, value.probabilities.tolist(), strict=True))
        return f"PolicyTable({digest(repr(rows).encode())})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {describe(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple) and (len(value) <= 64 or isinstance(value[0], str)):
        return "[" + ", ".join(map(describe, value)) + "]"
    if dataclasses.is_dataclass(value):
        return name + describe(
            {entry.name: getattr(value, entry.name) for entry in dataclasses.fields(value)}
        )
    if hasattr(value, "get_params"):
        return name + describe(value.get_params(deep=False))
    if hasattr(value, "dist"):
        return f"{value.dist.name}{describe(value.args)}{describe(value.kwds)}"
    return "array" if hasattr(value, "__len__") else getattr(value, "__qualname__", name)


_TAGGED: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}


def encode_label(label: Any) -> Any:
    """A segment's label as JSON."""
    if isinstance(label, tuple):
        return [encode_label(part) for part in label]
    for tag, kind in _TAGGED.items():
        if isinstance(label, kind):
            return {tag: label.isoformat()}
    return label if isinstance(label, str | int | float) else str(label)


def decode_label(label: Any) -> Any:
    if isinstance(label, dict):
        ((tag, text),) = label.items()
        return _TAGGED[tag].fromisoformat(text)
    return tuple(map(decode_label, label)) if isinstance(label, list) else label
