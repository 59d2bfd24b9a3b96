"""Times every feature through every interface, on awkward inputs. Arguments pick the rows by name.

A number as the first argument is the most rows to try. A call that is refused, as when a database has no
order for its rows, leaves a dash.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ibis
import numpy as np
import offpolicy as op
import polars as pl
from features import FEATURES, ITEMS, SLATE_FEATURES, TABLE, Feature, frame, slate_frame
from measure import best_time, print_table, readable
from offpolicy.cli.codes import GATE_CLOSED

SIZES = (10**3, 10**5, 10**6, 10**7)
INTERFACES = ("arrays", "pandas", "Polars", "Parquet", "CSV", "Ibis", "command")
MOST_SLATE_ROWS = 10**6
#: A feature's name, an interface, and the call.
Case = tuple[str, str, Callable[[], Any]]
Times = dict[str, dict[int, float]]


def _run(words: list[Any], folder: Path) -> None:
    process = subprocess.run(words, capture_output=True, check=False, cwd=folder)
    assert process.returncode in (0, GATE_CLOSED), process.stderr


def _through_each(features: dict[str, Feature], logs: dict[str, Any], folder: Path) -> Iterator[Case]:
    for name, (call, command) in features.items():
        for interface, log in logs.items():
            yield name, interface, partial(call, log)
        if command is not None:
            verb, *flags = command.split()
            words = [sys.executable, "-m", "offpolicy", verb, logs["Parquet"], *flags]
            yield name, "command", partial(_run, words, folder)


def _logs_of(data: pl.DataFrame, parquet: Path) -> dict[str, Any]:
    data.write_parquet(parquet)
    in_duckdb = ibis.duckdb.connect().read_parquet(parquet)
    return {"pandas": data.to_pandas(), "Polars": data, "Parquet": parquet, "Ibis": in_duckdb}


def cases(rows: int, folder: Path) -> Iterator[Case]:
    data = frame(rows).rechunk()
    data.write_csv(csv := folder / "log.csv")
    TABLE.write_csv(folder / "table.csv")
    ITEMS.write_csv(folder / "items.csv")
    arrays = {name: data[name].to_numpy() for name in data.columns}
    logs = {"arrays": arrays, "CSV": csv} | _logs_of(data, folder / "log.parquet")
    yield from _through_each(FEATURES, logs, folder)
    if rows <= MOST_SLATE_ROWS:
        yield from _through_each(
            SLATE_FEATURES, _logs_of(slate_frame(rows), folder / "slates.parquet"), folder
        )
    numbers = {name: arrays[name] for name in ("revenue", "p", "p_new")}
    variants = {
        "float32": {name: own.astype(np.float32) for name, own in numbers.items()},
        "integer rewards": numbers | {"revenue": arrays["click"].astype(np.uint16)},
        "strided": dict(zip(numbers, np.column_stack(list(numbers.values())).T, strict=True)),
    }
    for name, own in variants.items():
        yield f"evaluate, {name}", "arrays", partial(FEATURES["evaluate"].call, own)


def cell(times: dict[int, float], rows: int) -> str:
    """The time, and how many times that of the size before."""
    if rows not in times:
        return "–"
    before = dict(zip(SIZES[1:], SIZES, strict=False)).get(rows)
    return readable(times[rows]) + (f" ({times[rows] / times[before]:.0f}x)" if before else "")


def main(picked: list[str]) -> None:
    warnings.simplefilter("ignore")
    found: dict[str, Times] = {}
    most_rows = int(picked.pop(0)) if picked and picked[0].isdecimal() else max(SIZES)
    for rows in (size for size in SIZES if size <= most_rows):
        with tempfile.TemporaryDirectory() as folder:
            for name, interface, call in cases(rows, Path(folder)):
                if not any(word in name for word in picked or [""]):
                    continue
                try:
                    seconds, _ = best_time(call, 0.1, rounds=2)
                except op.InputError as refusal:
                    print(f"{name}, {interface}: {refusal}", file=sys.stderr)
                    continue
                found.setdefault(name, {}).setdefault(interface, {})[rows] = seconds
        print_table(
            [
                {f"{rows:,} rows": name} | {own: cell(times.get(own, {}), rows) for own in INTERFACES}
                for name, times in found.items()
            ]
        )
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
