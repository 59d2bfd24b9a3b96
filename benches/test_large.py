"""Logs that do not fit in memory. The files take 4 GB, in OFFPOLICY_SCRATCH or a temporary folder."""

import os
import subprocess
import sys
from pathlib import Path

import offpolicy as op
import polars as pl
import pytest
from workloads import parquet_parts

FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Path(os.environ.get("OFFPOLICY_SCRATCH") or tmp_path_factory.mktemp("large"))


def log_of(data, **options):
    return op.Log(data, reward="revenue", propensity="p", reward_range=(0, 1), **options)


def bare_means(frame):
    query = frame.select((pl.col("revenue") * pl.col("p_new") / pl.col("p")).mean())
    return [
        lambda engine=engine: query.collect(engine=engine).item() for engine in ("streaming", "in-memory")
    ]


def whole_heap(files):
    """In a fresh process, since allocators keep what earlier calls have freed."""
    code = (
        "import sys, measure, offpolicy as op; log = op.Log(sys.argv[1:], reward='revenue', propensity='p');"
        "print(measure.heap() + measure.peak_heap(lambda: op.evaluate(log, 'p_new')))"
    )
    return float(subprocess.check_output([sys.executable, "-c", code, *files], cwd=Path(__file__).parent))


@pytest.mark.parametrize("parts", [2, 20])
def test_parquet(race, folder, parts):
    files = parquet_parts(folder, parts)
    race.ours(
        f"IPW and SNIPW with intervals, {5 * parts}M Parquet rows",
        lambda: op.evaluate(log_of(files), "p_new")["IPW"].value,
    )
    race.remark(f"the whole process peaks at {whole_heap(files):.0f} MB of heap")
    race.rival("Polars, the bare mean", *bare_means(pl.scan_parquet(files)))


def test_csv(race, folder):
    if not (path := folder / "log.csv").exists():
        pl.scan_parquet(parquet_parts(folder, 2)).sink_csv(path)
    race.ours(
        "IPW and SNIPW with intervals, 10M CSV rows", lambda: op.evaluate(log_of(path), "p_new")["IPW"].value
    )
    race.rival("Polars, the bare mean", *bare_means(pl.scan_csv(path)))


STREAMED = {
    "Guaranteed interval": lambda files: op.evaluate(
        log_of(files), "p_new", interval="guaranteed", max_weight=2
    ),
    "Bootstrap × 200": lambda files: op.evaluate(log_of(files), "p_new", interval="bootstrap", resamples=200),
    "Four exact statistics with guaranteed bounds": lambda files: op.distribution(
        log_of(files), "p_new"
    ).bounds(FOUR),
    "Bootstrap × 200 of four statistics": lambda files: op.distribution(log_of(files), "p_new").bounds(
        FOUR, method="bootstrap", resamples=200
    ),
    "1,000 segments with text ids": lambda files: op.evaluate(log_of(files), "p_new", by="item"),
    "5M users as clusters, out of order": lambda files: op.evaluate(log_of(files, cluster="user"), "p_new"),
    "A summary, evaluated": lambda files: op.summarize(log_of(files), "p_new").evaluate(),
}


@pytest.mark.parametrize("work", STREAMED)
def test_streaming(race, folder, work):
    files = parquet_parts(folder, 20)
    first = race.ours(f"{work}, 100M Parquet rows", lambda: STREAMED[work](files), rounds=1).estimates[0]
    assert first.value == pytest.approx(2 / 7, abs=4 * (first.high - first.low))


@pytest.mark.parametrize("edges", [None, "declared"])
def test_summary_size(race, folder, edges):
    summary = op.summarize(log_of(parquet_parts(folder, 20)), "p_new", edges=edges)
    race.ours(
        f"Saving the summary of 100M rows, {'with' if edges else 'without'} a histogram",
        lambda: summary.save(folder / "summary"),
    )
    assert op.Summary.load(folder / "summary").rows == 10**8
    race.remark(f"{(folder / 'summary').stat().st_size / 1e3:,.0f} kB")
