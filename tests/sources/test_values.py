"""Columns in any container and type."""

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from logs import numbers
from offpolicy.sources.values import adopt

CONTAINERS = {
    "lists": lambda columns: {name: own.tolist() for name, own in columns.items()},
    "strided": lambda columns: {name: own.repeat(2)[::2] for name, own in columns.items()},
    "swapped": lambda columns: {name: own.astype(own.dtype.newbyteorder()) for name, own in columns.items()},
    "masked": lambda columns: {name: np.ma.masked_array(own) for name, own in columns.items()},
    "objects": lambda columns: {name: own.astype(object) for name, own in columns.items()},
    "pandas": lambda columns: pd.DataFrame(columns, index=np.arange(300)[::-1]),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "categories": lambda columns: pd.DataFrame(columns).astype({"user": "category"}),
    "polars in chunks": lambda columns: pl.concat(pl.DataFrame(columns).iter_slices(70), rechunk=False),
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "record batch": pa.record_batch,
}


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int16, np.int64, np.uint64, np.float32])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_and_type_gives_one_answer(container, kind, rng):
    columns = {
        "r": rng.integers(2, size=300) * 1.0,
        "p": rng.choice([0.25, 0.5], 300),
        "user": rng.integers(40, size=300),
    }
    given = CONTAINERS[container](
        {**columns, "r": columns["r"].astype(kind), "p": columns["p"].astype(np.float32)}
    )
    results = [
        op.evaluate(op.Log(data, reward="r", propensity="p", cluster="user"), 1 / 3)
        for data in (given, columns)
    ]
    assert numbers(results[0]).tolist() == numbers(results[1]).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        [[1, 2], None, [], [2**60 + 1]],
        [[1, 2], [0.5]],
        [np.array([1, 2]), np.array([2**60 + 1])],
        [np.array([1, 2]), np.array([3], np.int8), [4]],
        [["a", None], ["b"]],
        [[2**63 + 1], [1]],
    ],
)
def test_cells_of_lists_keep_their_entries(cells):
    expected = [None if cell is None else list(cell) for cell in cells]
    assert adopt(pd.Series(cells, dtype=object)).to_list() == expected
