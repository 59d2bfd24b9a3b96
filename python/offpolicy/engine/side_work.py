"""Work that shares a pass with a program's sums, to save a pass of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from ..sources import Batch, Field
from ..sources.source import Merge, T
from .layout import Layout


@dataclass(frozen=True, eq=False)
class SideWork(Generic[T]):
    """It sees each batch once that has passed the program's checks."""

    fields: Sequence[Field]
    work: Callable[[Batch, Layout], T]
    merge: Merge[T]
    #: If not, its batches may cut through clusters.
    needs_units: bool = True


def together(jobs: Sequence[SideWork[Any]]) -> SideWork[list[Any]]:
    works = [job.work for job in jobs]
    merges = [job.merge for job in jobs]

    def merge(first: list[Any], second: list[Any]) -> list[Any]:
        return [add(*sides) for add, *sides in zip(merges, first, second, strict=True)]

    fields = [field for job in jobs for field in job.fields]
    needs_units = any(job.needs_units for job in jobs)
    return SideWork(fields, lambda batch, layout: [work(batch, layout) for work in works], merge, needs_units)
