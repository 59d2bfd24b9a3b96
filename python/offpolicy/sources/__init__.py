"""Where rows come from. Every source hands the same kind of batch to the same kernels."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .batch import Batch
from .field import Field
from .options import Files
from .source import MemorySource, Source

__all__ = ["Batch", "Field", "Files", "MemorySource", "Source", "open_source"]


def open_source(data: Any, anchor: Field) -> Source:
    """`anchor` is a column that the data must have. It sets the shape, and finds a text file's header."""
    if isinstance(data, Source):
        return data
    if data is None or isinstance(data, Mapping):
        return MemorySource.of(data or {}, list(data or ()), anchor)
    library = {base.__module__.partition(".")[0] for base in type(data).__mro__}
    if "pandas" in library and hasattr(data, "columns"):
        return MemorySource.of(data, list(data.columns), anchor)
    if "pyspark" in library:
        from .clusters.spark import SparkSource

        return SparkSource(data)
    if library & {"dask", "dask_expr"}:
        from .clusters.dask import DaskSource

        return DaskSource(data)
    if "ibis" in library:
        from .sql.ibis import IbisSource

        return IbisSource(data)
    if library & {"duckdb", "_duckdb"} and hasattr(data, "columns"):
        from .sql.duckdb import DuckDBSource

        return DuckDBSource(data)
    if "pyarrow" in library and hasattr(data, "column_names"):
        return MemorySource.of(data, data.column_names, anchor)

    import polars as pl

    from .files.source import FileSource
    from .lazy import LazySource

    if isinstance(data, str | os.PathLike | list | tuple):
        data = Files(data)
    if isinstance(data, Files):
        return FileSource(data, anchor)
    if isinstance(data, pl.LazyFrame):
        return LazySource(data)
    if isinstance(data, pl.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
        return MemorySource.of(frame, frame.columns, anchor)
    raise InputError(f"data must be a mapping of arrays, a frame or a path, not {type(data).__name__}.")
