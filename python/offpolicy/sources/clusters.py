"""Spark and Dask frames. Workers summarise their partitions, and only summaries reach the driver."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..errors import BadRows, InputError
from .batch import Batch, Field
from .source import Merge, Source, T, Work, reduce_batches

#: A row's position is its partition's number times this, plus its place there.
_STRIDE = 1 << 40
_BATCH_ROWS = 1 << 19
_FAN_IN = 16


def _place(position: int) -> str:
    return f"row {position % _STRIDE} of partition {position // _STRIDE}"


def _summarize(
    frames: Iterable[Any], partition: int, work: Work[T], merge: Merge[T]
) -> T | InputError | None:
    """A user's mistake comes back as a value, since the engines would wrap it in their own errors."""

    def batches() -> Iterator[Batch]:
        start = partition * _STRIDE
        for frame in frames:
            if rows := len(frame):
                yield Batch(frame, (rows,), positions=slice(start, start + rows), part=start, place=_place)
                start += rows

    try:
        return reduce_batches(batches(), work, merge)
    except InputError as error:
        return error


def _combine(merge: Merge[Any], *parts: Any) -> Any:
    errors = [part for part in parts if isinstance(part, InputError)]
    if errors:
        if isinstance(first := errors[0], BadRows):
            same = [error for error in errors if isinstance(error, BadRows) and error.same_check(first)]
            first.counted_all = len(same) == len(errors) and all(error.counted_all for error in same)
            first.count = sum(error.count for error in same)
        return first
    result = None
    for part in parts:
        result = result if part is None else part if result is None else merge(result, part)
    return result


class _ClusterSource(Source):
    def __init__(self, frame: Any) -> None:
        self.frame, self.names = frame, list(frame.columns)

    place = staticmethod(_place)

    def _columns(self, fields: Sequence[Field]) -> list[str]:
        for field in fields:
            if field.column is None:
                raise InputError(f"On Spark and Dask, {field.role} must be a column, not an array.")
        return list(self.select(fields)) or [self.names[0]]

    @staticmethod
    def _unwrap(result: T | InputError | None) -> T | None:
        if isinstance(result, InputError):
            raise result
        return result


def _spark_partition(work: Work[T], merge: Merge[T], whole: bool, batches: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa
    from pyspark import TaskContext

    from .. import _core

    def tables() -> Iterator[Any]:
        # Spark's Arrow batches are too short to repay the cost of a call.
        waiting, rows = [], 0
        for batch in batches:
            waiting.append(batch)
            if (rows := rows + batch.num_rows) >= _BATCH_ROWS and not whole:
                yield pa.Table.from_batches(waiting)
                waiting, rows = [], 0
        if waiting:
            yield pa.Table.from_batches(waiting)

    context = TaskContext.get()
    if _core.get_threads() != context.cpus():
        _core.set_threads(context.cpus())
    summary = pickle.dumps(_summarize(tables(), context.partitionId(), work, merge))
    yield pa.record_batch({"partition": pa.array([context.partitionId()], pa.int64()), "summary": [summary]})


class SparkSource(_ClusterSource):
    def glimpse(self, field: Field) -> Any:
        is_list = dict(self.frame.dtypes)[self.resolve(field)].startswith("array")
        return np.empty((0, 0) if is_list else 0)

    def reduce(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        def quoted(name: object) -> str:
            return "`" + str(name).replace("`", "``") + "`"

        columns = list(map(quoted, self._columns(fields)))
        frame = self.frame.select(*columns)
        if keys:
            # A fixed count and a sort make every pass see the same batches.
            count = int(frame.sparkSession.conf.get("spark.sql.shuffle.partitions"))
            names = [quoted(key.column) for key in keys]
            frame = frame.repartition(count, *names).sortWithinPartitions(*names)
        summaries = frame.mapInArrow(
            partial(_spark_partition, work, merge, bool(keys)), "partition long, summary binary"
        )
        rows = sorted(summaries.collect(), key=lambda row: row.partition)
        return self._unwrap(_combine(merge, *(pickle.loads(row.summary) for row in rows)))


def _sealed(value: Any) -> bytes:
    """Dask's own serialisation may leave arrays misaligned, which the kernels refuse."""
    import cloudpickle

    return bytes(cloudpickle.dumps(value, protocol=4))


def _dask_partition(frame: Any, partition: int, keys: list[str], job: bytes) -> bytes:
    rows = frame.sort_values(keys, kind="stable") if keys else frame
    return _sealed(_summarize([rows], partition, *pickle.loads(job)))


def _dask_combine(merge: bytes, *parts: bytes) -> bytes:
    return _sealed(_combine(pickle.loads(merge), *map(pickle.loads, parts)))


class DaskSource(_ClusterSource):
    def glimpse(self, field: Field) -> Any:
        return np.empty(
            (0, 0) if str(self.frame.dtypes[self.resolve(field)]).startswith(("list", "large_list")) else 0
        )

    def reduce(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        from dask import delayed

        frame, names = self.frame[self._columns(fields)], [str(key.column) for key in keys]
        frame = frame.shuffle(on=names) if keys else frame
        summarize = delayed(partial(_dask_partition, keys=names, job=_sealed((work, merge))), pure=False)
        parts = [summarize(part, number) for number, part in enumerate(frame.to_delayed())]
        while len(parts) > 1:
            combine = delayed(partial(_dask_combine, _sealed(merge)), pure=False)
            parts = [combine(*parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
        result: T | InputError | None = pickle.loads(parts[0].compute())
        return self._unwrap(result)
