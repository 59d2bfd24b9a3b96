"""A set-up as text, which is equal for two set-ups only if they give the same numbers."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from ..describe import digest
from ..engine.expr import Expr
from ..errors import InputError
from ..policies import PolicyTable
from ..sources import Field
from ..sources.ids import Index
from ..sources.values import to_series
from .fingerprint import fingerprint

_LITERAL = (str, bytes, bool, date, time, timedelta, np.datetime64, np.timedelta64, Decimal, UUID)
#: A longer list is shown as its digest.
_LONGEST_LIST = 16


@dataclasses.dataclass(frozen=True)
class Settings:
    """Spells out our own objects, and gives a digest of the user's.

    Args:
        name: The caller's name for the user's code and models. They are then taken on trust.
        rows: An array of this length is data, which each part of a log brings for itself.
    """

    name: str | None = None
    rows: int | None = None

    def __post_init__(self) -> None:
        if self.name is not None and not (isinstance(self.name, str) and self.name):
            raise InputError(f"name must be text, not {self.name!r}.")

    def text(self, value: Any) -> str:
        if isinstance(value, np.generic) and value.dtype.kind not in "mM":
            value = value.item()
        if value is None or isinstance(value, _LITERAL):
            return repr(value)
        if isinstance(value, int | float):
            return repr(value).removesuffix(".0")
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{self.text(key)}: {self.text(value[key])}" for key in value) + "}"
        if self._is_data(value):
            return "array"
        if isinstance(value, list | tuple):
            listed = "[" + ", ".join(map(self.text, value)) + "]"
            return listed if len(value) <= _LONGEST_LIST else f"list {digest(listed.encode())}"
        if isinstance(value, Index):
            return self.text(tuple(value.tolist()))
        if isinstance(value, Field):
            return str(value)
        if isinstance(value, Expr):
            return "column"
        if isinstance(value, PolicyTable):
            return _table(value)
        if dataclasses.is_dataclass(value) and _is_ours(value):
            return self._call(value)
        label = getattr(value, "__name__", type(value).__name__)
        is_trusted = self.name is not None and not _is_array(value)
        return str(label) if is_trusted else f"{label} {fingerprint(value)}"

    def _is_data(self, value: Any) -> bool:
        if isinstance(value, list):
            return len(value) == self.rows and not isinstance(value[0], str)
        return _is_array(value) and len(value) == self.rows

    def _call(self, value: Any) -> str:
        """Defaults are left out, so that an option which a later version adds changes nothing."""
        arguments = []
        for entry in dataclasses.fields(value):
            given = self.text(getattr(value, entry.name))
            if entry.default is dataclasses.MISSING or given != self.text(entry.default):
                arguments.append(f"{entry.name}={given}")
        return f"{type(value).__name__}({', '.join(arguments)})"


def _is_ours(value: Any) -> bool:
    return type(value).__module__.startswith("offpolicy.")


def _is_array(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0


def _table(table: PolicyTable) -> str:
    """The same in any order of rows and columns, and whether the ids came as text or as numbers."""
    keys = sorted(table.columns)
    columns = [to_series(table.columns[key]).cast(str).to_list() for key in keys]
    rows = sorted(zip(*columns, table.probabilities.tolist(), strict=True))
    return f"PolicyTable({digest(repr(rows).encode())} by {keys}, unlisted={table.unlisted!r})"
