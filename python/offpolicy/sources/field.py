"""A column of a log, with the role that it plays."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._types import Column, Values
from ..errors import InputError
from .values import adopt_column, row_labels


class Field:
    """A column name or an array, with the role that it plays."""

    __slots__ = ("array", "column", "headers", "index", "name", "role")

    def __init__(self, spec: Column, role: str) -> None:
        self.role = role
        self.column: str | None = spec if isinstance(spec, str) else None
        #: A series' name, a frame's column labels, and a pandas object's row labels.
        self.name = self.column
        self.headers: list[Any] | None = None
        self.index: Any = None
        self.array: Values = None
        if self.column is None:
            self._adopt(spec)

    def _adopt(self, spec: Any) -> None:
        self.array = adopt_column(spec)
        if type(spec) is not np.ndarray:
            self.name = getattr(spec, "name", None) or None
            self.index = row_labels(spec)
            self.headers = list(spec.columns) if hasattr(spec, "columns") else None
        if not getattr(self.array, "shape", None):
            raise InputError(f"{self.role} must be an array, or the name of a column as text, not {spec!r}.")

    @property
    def parts(self) -> tuple[Field, ...]:
        """The columns or arrays that hold it."""
        return (self,)

    @staticmethod
    def each(specs: Any, role: str, split: bool = False) -> tuple[Field, ...]:
        """One field for each name in a list; with `split`, also for a frame's columns or a list's series."""
        if specs is None:
            return ()
        if isinstance(specs, tuple) and all(isinstance(spec, Field) for spec in specs):
            return specs
        if type(specs) is np.ndarray:
            return (Field(specs, role),)
        if split and hasattr(specs, "columns"):
            return tuple(Field(specs[name], role) for name in specs.columns)
        is_list = isinstance(specs, list | tuple) or type(specs).__name__ == "Index"
        listed = list(specs) if is_list else []
        if listed and all(isinstance(spec, str) or (split and hasattr(spec, "name")) for spec in listed):
            return tuple(Field(spec, role) for spec in listed)
        return (Field(specs, role),)

    def __str__(self) -> str:
        return self.role if self.column is None else f"{self.role} column {self.column!r}"


class ActionField(Field):
    """An action in one column or array. It may have several components: a list, a struct or one more axis."""

    __slots__ = ()

    @classmethod
    def like(cls, field: Field) -> ActionField:
        action = cls.__new__(cls)
        for name in Field.__slots__:
            setattr(action, name, getattr(field, name))
        return action


class JointField(Field):
    """An action with a column for each of its components."""

    __slots__ = ("_parts",)

    def __init__(self, parts: tuple[Field, ...]) -> None:
        self._parts = parts
        self.role = parts[0].role
        self.column = self.name = self.headers = self.index = self.array = None

    @property
    def parts(self) -> tuple[Field, ...]:
        return self._parts

    def __str__(self) -> str:
        return f"{self.role} columns {[part.name for part in self.parts]}"


class DerivedField(Field):
    """A value for each row that `compute` works out from a batch's `parts`.

    `compute_alone` does so for any few rows, if a row's value needs no other row.
    """

    __slots__ = ("_parts", "compute", "compute_alone")

    def __init__(
        self,
        name: str,
        role: str,
        parts: tuple[Field, ...],
        compute: Callable[[Any], Values],
        compute_alone: Callable[[Any], Values] | None = None,
    ) -> None:
        self.compute_alone = compute_alone
        self._parts = parts
        self.compute = compute
        self.role = role
        self.name = name
        self.column = self.headers = self.index = self.array = None

    @property
    def parts(self) -> tuple[Field, ...]:
        return self._parts

    def __str__(self) -> str:
        return f"{self.role} {self.name}"


def parts_of(fields: Iterable[Field]) -> list[Field]:
    return [part for field in fields for part in field.parts]
