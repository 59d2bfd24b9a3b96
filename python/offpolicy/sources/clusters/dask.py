"""Dask frames."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from functools import partial
from typing import Any

import cloudpickle
from dask import delayed

from ..._types import Values
from ..field import Field
from ..passes import Tallied
from ..source import Merge, Work
from ..values import adopt_column
from .base import ClusterSource, combine, summarize, unwrap

_FAN_IN = 16


def _sealed(value: Any) -> bytes:
    """Dask's own serialisation may leave arrays misaligned, which the kernels refuse."""
    return bytes(cloudpickle.dumps(value, protocol=4))


def _partition(frame: Any, partition: int, job: bytes) -> bytes:
    keys, work, merge = pickle.loads(job)
    if keys:
        frame = frame.reset_index(drop=True).sort_values([key.column for key in keys], kind="stable")
    return _sealed(summarize([frame], partition, keys, work, merge))


def _combine(merge: bytes, *parts: bytes) -> bytes:
    return _sealed(combine(pickle.loads(merge), *map(pickle.loads, parts)))


class DaskSource(ClusterSource):
    def __init__(self, frame: Any) -> None:
        if not all(isinstance(label, str) for label in frame.columns):
            frame = frame.rename(columns={label: str(label) for label in frame.columns})
        super().__init__(frame)
        self._index = frame.index.name
        if isinstance(self._index, str) and self._index not in self.names:
            self.names = [*self.names, self._index]

    def _select(self, columns: list[str]) -> Any:
        stored = [name for name in columns if name in self.frame.columns]
        # A column may not share its name with the index, so the index becomes that column or goes.
        return self.frame[stored].reset_index(drop=stored == columns)

    def glimpse(self, field: Field) -> Values:
        (name,) = self.select([field])
        column = self._select([name])[name]
        if column.dtype != object:
            return adopt_column(column._meta)
        # Only its values show what a column of objects holds. Most often the first partition has some.
        present = column.dropna()
        values = present.partitions[0].compute()
        return adopt_column((values if len(values) else present.compute()).head(1))

    def _run_pass(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[Tallied], merge: Merge[Tallied]
    ) -> Tallied | None:
        frame = self._select(list(self._columns(fields)))
        if keys:
            frame = frame.shuffle(on=[key.column for key in keys], npartitions=frame.npartitions)
        # Full optimisation would join small partitions, and how many depends on the columns that are read.
        partitions = frame.simplify().to_delayed(optimize_graph=False)
        on_partition = delayed(partial(_partition, job=_sealed((keys, work, merge))), pure=False)
        parts = [on_partition(partition, number) for number, partition in enumerate(partitions)]
        while len(parts) > 1:
            on_parts = delayed(partial(_combine, _sealed(merge)), pure=False)
            parts = [on_parts(*parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
        return unwrap(pickle.loads(parts[0].compute()))
