"""Policies and estimators as format version 1 described them, to compare with the files that it saved.

These descriptions miss many differences, but must not change. New files are compared by `identity`.
"""

from __future__ import annotations

import dataclasses
import hashlib
import pickle
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from .models import Model
from .policies import ClassifierPolicy, FunctionPolicy, PolicyTable
from .sources.values import adopt, to_series


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def contents(values: Any) -> str:
    """A digest of an array's or a series' values."""
    values = adopt(values)
    if not isinstance(values, np.ndarray) or values.dtype.kind in "OUST":
        values = to_series(values.ravel() if isinstance(values, np.ndarray) else values).hash().to_numpy()
    return digest(values.tobytes())


def describe(value: Any, with_arrays: bool = False) -> str:
    """Unless `with_arrays`, they go by their role alone, since each part of a log brings its own."""
    name = type(value).__name__
    inner = partial(describe, with_arrays=with_arrays)
    if isinstance(value, int | float | np.number) and not isinstance(value, bool):
        return repr(float(value)).removesuffix(".0")
    if value is None or isinstance(value, str | bool):
        return repr(value)
    if isinstance(value, PolicyTable):
        columns = [to_series(value.columns[key]).cast(str).to_list() for key in sorted(value.columns)]
        rows = sorted(zip(*columns, value.probabilities.tolist(), strict=True))
        return f"PolicyTable({digest(repr(rows).encode())})"
    if isinstance(value, ClassifierPolicy):
        return f"ClassifierPolicy({_fitted(value.classifier)}, greedy={value.greedy})"
    if isinstance(value, FunctionPolicy):
        return f"FunctionPolicy({_function(value.function)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {inner(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple) and (len(value) <= 64 or isinstance(value[0], str)):
        return "[" + ", ".join(map(inner, value)) + "]"
    if isinstance(value, Model) and value.frame is None:
        # Format version 1 had no other options.
        return name + inner({key: getattr(value, key) for key in ("estimator", "weighting", "max_rows")})
    if dataclasses.is_dataclass(value):
        return name + inner({entry.name: getattr(value, entry.name) for entry in dataclasses.fields(value)})
    if hasattr(value, "get_params"):
        return name + inner(value.get_params(deep=False))
    if hasattr(value, "dist"):
        return f"{value.dist.name}{inner(value.args)}{inner(value.kwds)}"
    if hasattr(value, "__len__"):
        return contents(value) if with_arrays else "array"
    return str(getattr(value, "__qualname__", name))


def _fitted(model: Any) -> str:
    from joblib import hash as fingerprint

    # A round trip first, so that a model that was saved and loaded is still the same one.
    return f"{type(model).__name__} {fingerprint(pickle.loads(pickle.dumps(model)))[:16]}"


def _function(function: Any) -> str:
    """By its name, constants and enclosed values. The globals that it reads are not seen."""
    if not hasattr(function, "__code__"):
        return describe(function)
    code = function.__code__
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [code.co_names, code.co_consts, function.__defaults__]
    parts += [_fitted(cell) if hasattr(cell, "fit") else cell for cell in cells]
    return f"{function.__name__} {digest(describe(parts, with_arrays=True).encode())}"
