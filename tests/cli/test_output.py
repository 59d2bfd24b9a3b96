"""What the command prints."""

import csv
import io
import json
import sys

import polars as pl
import pytest
from offpolicy.cli import main

LABELS = ["a\u00a0b", "two\nlines", "Zürich 東京"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `evaluate` on a terminal that has only ASCII, and gives the bytes that it wrote."""
    path = tmp_path / "log.csv"
    pl.DataFrame({"r": [1, 2, 4], "label": LABELS, "a": ["007", "7", "7"]}).write_csv(path)

    def run(flags):
        terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
        monkeypatch.setattr(sys, "stdout", terminal)
        assert (
            main(["evaluate", str(path), *f"--reward r --propensity 1 --estimator IPW {flags}".split()]) == 0
        )
        return terminal.buffer.getvalue()

    return run


def test_csv_holds_each_label_as_it_is(run):
    rows = csv.DictReader(io.StringIO(run("--policy 1 --by label --format csv").decode()))
    assert [row["segment"] for row in rows] == sorted(LABELS)


def test_a_table_shows_the_codes_of_letters_that_the_terminal_lacks(run):
    assert rb"Z\xfcrich \u6771\u4eac" in run("--policy 1 --by label")


def test_always_keeps_leading_zeros(run):
    printed = json.loads(run("--action a --policy always:007 --format json"))
    assert printed["estimates"][0]["value"] == pytest.approx(1 / 3)
