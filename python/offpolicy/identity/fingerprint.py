"""A digest of all that an object holds, and of the user's code that it would run.

It is taken from what `pickle` would save. The bytes of a pickle will not do: they hold a function's name in
place of its code, and they change with the order of a set and with which equal objects are shared.
"""

from __future__ import annotations

import dis
import functools
import importlib.util
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from .._types import Array
from ..describe import digest
from ..errors import InputError

_PLAIN = {type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes}
#: By package, the attributes that change no number. SciPy's is NumPy's global generator, which we never use.
_IDLE_STATE = {"sklearn": "_sklearn_version", "scipy": "_random_state"}
_IDLE_MEMBERS = ("_abc_impl", "__repr__")


def fingerprint(value: Any) -> str:
    try:
        return _Walk().digest(value)
    except (TypeError, ValueError, RuntimeError, AttributeError, pickle.PickleError) as error:
        label = getattr(value, "__qualname__", type(value).__name__)
        raise InputError(
            f"Cannot tell whether {label} stays the same from one run to the next: {error}. "
            "Pass name= for this set-up, and change it whenever you change your code or models."
        ) from error


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_fixed(module: str | None) -> bool:
    """Whether it is Python's or ours, so that a name says all."""
    return _package(module) in (*sys.stdlib_module_names, "offpolicy")


@functools.cache
def _is_installed(module: str | None) -> bool:
    if _is_fixed(module):
        return True
    try:
        spec = importlib.util.find_spec(_package(module))
    except (ImportError, ValueError):  # As for a script or a notebook.
        return False
    if spec is None or module == "__main__":
        return False
    places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
    return any({"site-packages", "dist-packages"} & set(Path(place).parts) for place in places)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_behaviour(name: str, member: Any) -> bool:
    """Whether a member of a class is more than Python's bookkeeping."""
    return name not in _IDLE_MEMBERS and (isinstance(member, FunctionType) or not name.startswith("__"))


def _array_parts(array: Array) -> list[Any]:
    if array.dtype.names:
        # The bytes between a record's fields are arbitrary.
        return [(name, array[name]) for name in array.dtype.names]
    if array.dtype.kind in "OT":
        return [array.shape, array.ravel().tolist()]
    return [array.shape, array.dtype.str, digest(array.tobytes())]


def _pickled_parts(value: Any) -> list[Any]:
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        # Saved by name. Where that is a wrapper, such as a cache, it is the user's function that counts.
        module = getattr(value, "__module__", None)
        return [module, reduced, None if _is_installed(module) else getattr(value, "__wrapped__", None)]
    build, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, dict):
        idle = {_IDLE_STATE.get(_package(base.__module__)) for base in type(value).__mro__}
        state = {name: state[name] for name in sorted(state, key=str) if name not in idle}
    return [build, arguments, state, list(items or ()), list(pairs or ())]


class _Walk:
    def __init__(self) -> None:
        #: By `id`, each object's digest. The object is kept, so that no other gets its `id`.
        self._seen: dict[int, tuple[Any, str]] = {}

    def digest(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) not in self._seen:
            # What an object that holds itself finds there.
            self._seen[id(value)] = value, f"itself {type(value).__name__}"
            parts = self._parts(value)
            is_plain = set(map(type, parts)) <= _PLAIN
            text = repr(parts if is_plain else list(map(self.digest, parts)))
            self._seen[id(value)] = value, digest(type(value).__name__.encode(), text.encode())
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return list(value)
        if kind is dict:
            return [list(value), list(value.values())]
        if kind in (set, frozenset):
            return sorted(map(self.digest, value))
        if kind in (np.ndarray, np.memmap):
            return _array_parts(value)
        if _package(kind.__module__) == "polars" and kind.__name__ == "DataFrame":
            return list(value.get_columns())
        if _package(kind.__module__) == "polars" and kind.__name__ == "Series":
            return [value.name, value.to_numpy() if value.dtype.is_float() else value.to_list()]
        if isinstance(value, type):
            return _class_parts(value)
        if kind is FunctionType:
            return _function_parts(value)
        if kind is CodeType:
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames[: value.co_argcount]]
        if kind is functools.cached_property:
            return [value.func]
        if isinstance(value, ModuleType):
            if not _is_installed(value.__name__):
                raise TypeError(f"it holds the whole module {value.__name__}")
            return [value.__name__]
        return _pickled_parts(value)


def _class_parts(kind: type) -> list[Any]:
    if _is_installed(kind.__module__):
        return [_package(kind.__module__), kind.__qualname__]
    members = {name: member for name, member in sorted(vars(kind).items()) if _is_behaviour(name, member)}
    return [kind.__name__, kind.__bases__, members]


def _function_parts(function: FunctionType) -> list[Any]:
    code = function.__code__
    home = function.__globals__.get("__name__")
    # A decorator's wrapper bears the name of the function that it wraps, but its code does not.
    is_nested = "<" in code.co_qualname
    if _is_fixed(home) and not is_nested:
        return [_package(home), code.co_qualname]
    if _is_installed(home) and _is_installed(function.__module__) and "<" not in function.__qualname__:
        return [function.__qualname__, code, function.__defaults__]

    instructions = list(_instructions(code))
    reached = [cell.cell_contents for cell in function.__closure__ or ()]
    if not _is_installed(home):
        for step in instructions:
            if step.opname == "IMPORT_NAME" and not _is_installed(step.argval):
                raise TypeError(f"it imports {step.argval or 'a module'} as it runs")
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                reached.append(function.__globals__[step.argval])
    attributes = {step.argval for step in instructions if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    used = [_used_of(value, attributes) for value in reached]
    return [code, function.__defaults__, function.__kwdefaults__, vars(function), used]


def _used_of(value: Any, attributes: set[str]) -> Any:
    """Of a module of the user's, only what the code names, as in `settings.RATE`."""
    if not isinstance(value, ModuleType) or _is_installed(value.__name__):
        return value
    names = sorted(attributes & vars(value).keys())
    return {name: _used_of(getattr(value, name), attributes - {name}) for name in names} or value
