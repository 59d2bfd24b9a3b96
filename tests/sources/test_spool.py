"""The copy on disk that groups a streamed log."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of
from offpolicy.sources.spool import Spool

DATA = frame(2000)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="This system has no device that is always full.")
@pytest.mark.parametrize("query", [DATA.lazy(), DATA.lazy().unique("x")])
def test_a_full_disk_is_named(query, small_batches, monkeypatch):
    monkeypatch.setattr("offpolicy.engine.cluster_table.MOST_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: open("/dev/full", "r+b", **options))  # noqa: SIM115
    with pytest.raises(op.InputError, match=r"No space left.* set TMPDIR"):
        op.evaluate(log_of(query, cluster="user"), "t")


STOPPED_WHILE_GROUPING = """
import os, signal
import offpolicy as op
from offpolicy.cli import main
from offpolicy.engine import cluster_table
from offpolicy.sources import spool, stream

FLAGS = "--reward r --propensity p --policy t".split()
stream.WHOLE_ROWS = cluster_table.MOST_BYTES = 0
spool.Shelf.get = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.mark.skipif(os.name != "posix", reason="Only POSIX has SIGTERM.")
@pytest.mark.parametrize(
    "call",
    [
        "op.evaluate(op.Log('log.csv', reward='r', propensity='p', cluster='user'), 't')",
        "main('evaluate log.csv --encoding cp1252 --cluster user'.split() + FLAGS)",
    ],
)
def test_nothing_stays_on_disk_after_sigterm(call, tmp_path):
    DATA.write_csv(tmp_path / "log.csv")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-c", STOPPED_WHILE_GROUPING + call]
    process = subprocess.run(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}, check=False)
    assert process.returncode in (-15, 143)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("bucket_rows", [5000, 600, 100])
def test_buckets_hold_whole_units_in_their_order(bucket_rows, monkeypatch):
    monkeypatch.setattr("offpolicy.sources.spool.BUCKET_ROWS", bucket_rows)
    buckets = list(Spool(DATA.iter_slices(150), len(DATA), lambda rows: (rows, rows.select("user"))))
    for rows, positions in buckets:
        assert rows.equals(DATA[positions])
        assert positions.dtype == np.int64
        assert (np.diff(positions) > 0).all()
    assert sum(rows["user"].n_unique() for rows, _ in buckets) == DATA["user"].n_unique()
    assert len(pl.concat(rows for rows, _ in buckets)) == len(DATA)
