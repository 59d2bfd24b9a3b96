"""Spark frames."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.pandas.types import to_arrow_type

from ... import _core
from ..._types import Values
from ..field import Field
from ..frames import even_batches
from ..passes import Tallied
from ..source import Merge, Work
from ..sql.spark import SparkRelation
from .base import ClusterSource, combine, summarize, unwrap

#: Spark's own default, for when the setting is "auto".
_USUAL_PARTITIONS = 200


def _partition(
    names: list[str],
    keys: Sequence[Field],
    work: Work[Tallied],
    merge: Merge[Tallied],
    batches: Iterator[Any],
) -> Iterator[Any]:
    context = TaskContext.get()
    if _core.get_threads() != context.cpus():
        _core.set_threads(context.cpus())
    pieces = (pl.DataFrame(batch.rename_columns(names)) for batch in batches)
    # Spark's Arrow batches are too short to repay the cost of a call.
    frames = [pl.concat(list(pieces) or [pl.DataFrame()])] if keys else even_batches(pieces)
    summary = pickle.dumps(summarize(frames, context.partitionId(), keys, work, merge))
    yield pa.record_batch({"partition": pa.array([context.partitionId()], pa.int64()), "summary": [summary]})


class SparkSource(ClusterSource):
    computes = True

    def relation(self, columns: Mapping[str, str]) -> SparkRelation:
        # Spark reads a dot in a name as a path, unless the name is quoted.
        quoted = ["`" + name.replace("`", "``") + "`" for name in columns.values()]
        return SparkRelation(self.frame.select(*quoted).toDF(*columns))

    def glimpse(self, field: Field) -> Values:
        self.select([field])
        return pl.Series(pa.array([], to_arrow_type(self.frame.schema[field.column].dataType)))

    def _run_pass(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[Tallied], merge: Merge[Tallied]
    ) -> Tallied | None:
        columns = self._columns(fields)
        numbered = {name: f"c{place}" for place, name in enumerate(columns)}
        frame = self.relation({number: name for name, number in numbered.items()}).table
        if keys:
            # A fixed count and a sort make every pass see the same batches.
            setting = frame.sparkSession.conf.get("spark.sql.shuffle.partitions")
            count = int(setting) if setting.isdecimal() else _USUAL_PARTITIONS
            names = [numbered[str(key.column)] for key in keys]
            frame = frame.repartition(count, *names).sortWithinPartitions(*names)
        summaries = frame.mapInArrow(
            partial(_partition, list(columns), keys, work, merge), "partition long, summary binary"
        )
        rows = sorted(summaries.collect(), key=lambda row: row.partition)
        return unwrap(combine(merge, *(pickle.loads(row.summary) for row in rows)))
