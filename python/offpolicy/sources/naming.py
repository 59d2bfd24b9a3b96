"""Telling names from values in what a user passes for a role."""

from __future__ import annotations

from typing import Any

from .field import ActionField, Field, JointField
from .source import MemorySource, Source


def as_name(spec: Any) -> Any:
    """A whole number can only be a column's label, where a role takes no constant."""
    return str(spec) if type(spec) is int else spec


def _are_values(source: Source, items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether a list of text or whole numbers holds a value for each row, and not the names of columns."""
    fills_rows = isinstance(source, MemorySource) and len(items) == source.batch.shape[0]
    if type(items[0]) is int and fills_rows:
        return True
    if all(source.has(str(item)) for item in items):
        return False
    return fills_rows or type(items[0]) is int or len(set(map(str, items))) < len(items)


def fields_for(source: Source, spec: Any, role: str) -> tuple[Field, ...]:
    """For a role that takes several columns."""
    if spec is None:
        return ()
    if isinstance(spec, str):
        return (Field(spec, role),)
    if isinstance(spec, list | tuple) and spec and type(spec[0]) in (str, int):
        if _are_values(source, spec):
            return (Field(spec, role),)
        spec = list(map(as_name, spec))
    return Field.each(as_name(spec), role, split=True)


def action_field(source: Source, spec: Any, role: str) -> Field:
    """An action, whether it is one column or several."""
    parts = fields_for(source, spec, role)
    return JointField(parts) if len(parts) > 1 else ActionField.like(parts[0])
