"""Saved studies."""

from pathlib import Path

import offpolicy as op

SAVED = Path(__file__).parents[1] / "saved"


def test_a_version_1_study_opens():
    """Three seeds of IPW, clipped at 0.5 or 1, on a constant reward of 2 whose true value is given as 1."""
    table = op.Study.load(SAVED / "version-1.study").to_polars()
    assert table["estimate"].to_list() == (2 * table["clip"]).to_list()
    assert table["squared_error"].to_list() == ((2 * table["clip"] - 1) ** 2).to_list() and len(table) == 3
