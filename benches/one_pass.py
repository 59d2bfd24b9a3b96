"""Default calls on a production log, each beside the least work that its engine could do.

    python benches/one_pass.py FOLDER [--rows 100_000_000] [--only files users spark duckdb postgres]

The log takes 2.4 GB in FOLDER at 100M rows. It has a user for every 20 rows, in no order, and 1% skewed
sales. The two sides of a ratio run in turns, and the quickest run of each counts.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import offpolicy as op
import polars as pl
from measure import heap, peak_heap, print_table, readable

FILE_ROWS = 5_000_000
LARGEST_SALE = 1000
FOUR = [op.Mean(), op.Variance(), op.Quantile(0.995), op.CVaR(0.05, tail="upper")]
BARE_MEAN = "avg(revenue * p_new / p)"
Call = Callable[[], Any]


class Race(NamedTuple):
    work: str
    ours: Call
    rivals: dict[str, Call]


def sales(rows: int, users: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    propensity = rng.uniform(0.05, 0.4, rows)
    amount = np.minimum(rng.lognormal(3, 1.2, rows), LARGEST_SALE).round(2)
    user = rng.integers(users, size=rows)
    return pl.DataFrame(
        {
            # Ids are spread over 64 bits, so that no one can use them as places in an array.
            "user": (user.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)).view(np.int64),
            "country": "country-" + pl.Series(user % 50).cast(str),
            "revenue": amount * (rng.random(rows) < 0.01),
            "p": propensity,
            "p_new": propensity * rng.uniform(0, 2, rows),
        }
    )


def files_of(folder: Path, rows: int) -> list[str]:
    folder = folder / f"sales-{rows}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for start in range(0, rows, FILE_ROWS):
        paths.append(path := folder / f"{start:010}.parquet")
        if not path.exists():
            sales(min(FILE_ROWS, rows - start), rows // 20, start).write_parquet(path)
    return list(map(str, paths))


def log_of(data: Any, **options: Any) -> op.Log:
    return op.Log(data, reward="revenue", propensity="p", reward_range=(0, LARGEST_SALE), **options)


def on_files(files: list[str]) -> Iterator[Race]:
    query = pl.scan_parquet(files).select((pl.col("revenue") * pl.col("p_new") / pl.col("p")).mean())
    bare = {"Polars' bare mean": lambda: query.collect(engine="streaming")}
    calls: dict[str, Callable[[op.Log], Any]] = {
        "`evaluate`": lambda log: op.evaluate(log, "p_new"),
        "`compare`": lambda log: op.compare(log, ["p_new"]),
        "Guaranteed interval": lambda log: op.evaluate(log, "p_new", interval="guaranteed"),
        "Bootstrap, 2,000 resamples": lambda log: op.evaluate(log, "p_new", interval="bootstrap"),
        "Four guaranteed risk bounds": lambda log: op.distribution(log, "p_new").bounds(FOUR),
        "`summarize`": lambda log: op.summarize(log, "p_new"),
    }
    for work, call in calls.items():
        yield Race(work, lambda call=call: call(log_of(files)), bare)


def by_user(files: list[str]) -> Iterator[Race]:
    """The rivals find each user's four sums, and from those only the lift's normal interval."""
    import duckdb

    weight = pl.col("p_new") / pl.col("p")
    sums = {
        "n": pl.len(),
        "r": pl.sum("revenue"),
        "w": weight.sum(),
        "wr": (weight * pl.col("revenue")).sum(),
    }
    products = ["n * n", "n * r", "n * w", "n * wr", "r * r", "r * w", "r * wr", "w * w", "w * wr", "wr * wr"]
    totals = [f"sum({each}) AS s{place}" for place, each in enumerate([*sums, *products])]

    def in_polars(by: list[str]) -> Any:
        users = pl.scan_parquet(files).group_by("user", *by).agg(**sums)
        outer = pl.sql_expr(totals)
        return (users.group_by(by).agg(outer) if by else users.select(outer)).collect(engine="streaming")

    def in_duckdb(by: list[str]) -> Any:
        inner = "count(*) n, sum(revenue) r, sum(p_new / p) w, sum(p_new / p * revenue) wr"
        users = f"SELECT {', '.join(['user', *by, inner])} FROM read_parquet($1) GROUP BY ALL"
        return duckdb.execute(
            f"SELECT {', '.join(by + totals)} FROM ({users}) GROUP BY ALL", [files]
        ).fetchall()

    for work, by in (("`compare` by user", []), ("`compare` by user, 50 segments", ["country"])):
        yield Race(
            work,
            lambda by=by: op.compare(log_of(files, cluster="user"), ["p_new"], by=by or None),
            {
                "Polars' group-by": lambda by=by: in_polars(by),
                "DuckDB's group-by": lambda by=by: in_duckdb(by),
            },
        )


def on_spark(files: list[str]) -> Iterator[Race]:
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master(f"local[{op.get_threads()}]").config(map=options).getOrCreate() as spark:
        frame = spark.read.parquet(*files)
        bare = {"Spark SQL's bare mean": lambda: frame.selectExpr(BARE_MEAN).collect()}
        yield Race("`evaluate` on Spark", lambda: op.evaluate(log_of(frame), "p_new"), bare)
        yield Race("`compare` on Spark", lambda: op.compare(log_of(frame), ["p_new"]), bare)


def by_hand(table: str) -> list[str]:
    """What the default `evaluate` rests on: ranges, moments up to the third, and two top lists."""
    powers = ["w", "w*w", "w*w*w", "y", "y*y", "y*y*y", "w*y", "w*w*y", "w*y*y"]
    ranges = [f"{end}({name})" for name in ("revenue", "p", "p_new") for end in ("min", "max")]
    counts = ["count(*)", "count(revenue + p + p_new)"]
    aggregates = ", ".join([*counts, *ranges, *(f"sum({power})" for power in powers)])
    rows = f"SELECT revenue, p, p_new, p_new / p AS w, p_new / p * revenue AS y FROM {table}"
    sums = f"SELECT {aggregates} FROM ({rows}) AS scored"
    return [
        sums,
        f"SELECT p_new / p AS w FROM {table} ORDER BY w DESC LIMIT 100",
        f"SELECT revenue FROM {table} ORDER BY revenue DESC LIMIT 5",
    ]


def in_database(name: str, backend: Any) -> Iterator[Race]:
    def run(*queries: str) -> list[Any]:
        return [backend.raw_sql(query).fetchall() for query in queries]

    queries = by_hand("sales")
    rivals = {
        "Hand-written: the sums and top lists": lambda: run(*queries),
        "Hand-written: the sums alone": lambda: run(queries[0]),
        "The bare mean": lambda: run(f"SELECT {BARE_MEAN} FROM sales"),
    }
    yield Race(f"`evaluate` in {name}", lambda: op.evaluate(log_of(backend.table("sales")), "p_new"), rivals)


def in_duckdb(files: list[str]) -> Iterator[Race]:
    import ibis

    backend = ibis.duckdb.connect()
    backend.read_parquet(files, table_name="sales")
    yield from in_database("DuckDB", backend)


def in_postgres(files: list[str]) -> Iterator[Race]:
    from postgres import server

    with server() as backend:
        backend.raw_sql("CREATE UNLOGGED TABLE sales (revenue float8, p float8, p_new float8)")
        with backend.con.cursor().copy("COPY sales FROM STDIN (FORMAT csv)") as copy:
            for frame in pl.scan_parquet(files).select("revenue", "p", "p_new").collect_batches():
                copy.write(frame.write_csv(include_header=False))
        backend.raw_sql("VACUUM ANALYZE sales")
        yield from in_database("PostgreSQL", backend)


GROUPS = {
    "files": on_files,
    "users": by_user,
    "spark": on_spark,
    "duckdb": in_duckdb,
    "postgres": in_postgres,
}


def seconds_of(call: Call) -> tuple[float, float]:
    """By the clock, and of this process's CPU."""
    start, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - start, time.process_time() - cpu


def timed(race: Race, rounds: int, runs_here: bool) -> list[dict[str, Any]]:
    """Where all the work `runs_here`, CPU time compares the sides even on a busy machine."""
    calls = [race.ours, *race.rivals.values()]
    (ours, our_cpu), *theirs = np.min([[seconds_of(call) for call in calls] for _ in range(rounds)], axis=0)
    load = f"{os.getloadavg()[0]:.1f}"
    return [
        {"Work": race.work, "Ours": readable(ours), "Beside": name, "Theirs": readable(seconds)}
        | {"Ours ÷ theirs": ours / seconds, "In CPU time": our_cpu / cpu if runs_here else "", "Load": load}
        for name, (seconds, cpu) in zip(race.rivals, theirs, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument(
        "--memory", action="store_true", help="also the peak heap, of a process for each call"
    )
    parser.add_argument("--heap-of", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore", op.ReliabilityWarning)
    files = files_of(options.folder, options.rows)
    table = []
    for group in options.only:
        for race in GROUPS[group](files):
            if options.heap_of is None:
                lines = timed(race, options.rounds, runs_here=group not in ("spark", "postgres"))
                if options.memory and group in ("files", "users"):
                    command = [sys.executable, *sys.argv, "--only", group, "--heap-of", race.work]
                    lines[0]["Our MB"] = subprocess.check_output(command, text=True).strip()
                table += lines
            elif options.heap_of == race.work:
                print(f"{heap() + peak_heap(race.ours):.0f}")
    if table:
        print_table(table)


if __name__ == "__main__":
    main()
