"""A source's rows keep their meaning across files, calls and batches."""

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from logs import frame, log_of
from offpolicy.sources import Field

DATA = frame()

PANDAS = DATA.to_pandas()


def test_days_of_csv_spell_one_segment_differently(tmp_path):
    for name, spelling in (("a.csv", "1,True"), ("b.csv", "1.0,True")):
        (tmp_path / name).write_text(f"r,p,a,k,flag\n1,1,0,{spelling}\n")
    found = op.evaluate(log_of([tmp_path / "a.csv", tmp_path / "*.csv"]), 1, op.IPW(), by=["k", "flag"])
    assert list(found["IPW"]) == [(1, True)] and found["IPW", (1, True)].diagnostics.rows == 2


@pytest.mark.parametrize("step", ["179000000000000000", "2027-01-01 00:00:00.00000000"])
def test_steps_a_nanosecond_apart(step, tmp_path):
    (tmp_path / "log.csv").write_text(f"r,p,a,id,at\n1,1,0,7,{step}2\n0,1,0,7,{step}1\n")
    assert (
        op.evaluate(log_of(tmp_path / "log.csv", episode="id", step="at", discount=0.5), 1)["IPW"].value
        == 0.5
    )


def test_a_replaced_policy_column_or_file_is_not_stale(tmp_path):
    data = PANDAS.copy()
    DATA.write_csv(tmp_path / "log.csv")
    log, from_file = log_of(data), log_of(tmp_path / "log.csv")
    before = op.evaluate(log, "t")["IPW"].value
    assert op.evaluate(from_file, "t")["IPW"].value == pytest.approx(before)
    data["t"] = data["t"] / 2
    assert op.evaluate(log, "t")["IPW"].value == pytest.approx(before / 2)
    DATA[:10].write_csv(tmp_path / "log.csv")
    with pytest.raises(op.InputError, match="have changed"):
        op.evaluate(from_file, "t")


@pytest.mark.parametrize("stray", range(4))
def test_a_streamed_episode_may_not_span_clusters(stray, small_batches):
    row = DATA.with_row_index().filter(step=1)["index"][0]
    data = DATA.with_columns(
        user=pl.when(pl.int_range(3000) == row).then(pl.lit(f"x{stray}")).otherwise("user")
    )
    with pytest.raises(op.InputError, match="one value through an episode"):
        op.evaluate(log_of(data.lazy(), episode="episode", cluster="user"), "t")


def test_a_repeated_label_is_refused_where_it_is_used():
    data = pd.DataFrame([[1, 0, 1], [0, 0, 1]], columns=["r", "r", "click"])
    with pytest.raises(op.InputError, match="2 columns named 'r', for reward"):
        op.Log(data, reward="r", propensity=0.5)
    assert op.evaluate(op.Log(data, reward="click", propensity=0.5), 0.5)["IPW"].value == 1


def test_dates_in_one_file_do_not_mix_with_numbers_in_another(tmp_path):
    pl.DataFrame({"r": [1], "day": [1]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"r": [0], "day": [1]}).cast({"day": pl.Date}).write_parquet(tmp_path / "2.parquet")
    with pytest.raises(op.InputError, match="'day' types that do not mix"):
        op.evaluate(op.Log(tmp_path, reward="r", propensity=0.5), 0.5, by="day")


def test_a_key_that_comes_late_in_one_json_file_is_read(tmp_path):
    (tmp_path / "1.jsonl").write_text('{"r": 1, "x": 1}\n')
    (tmp_path / "2.jsonl").write_text('{"r": 1}\n' * 10_001 + '{"r": 1, "x": 7}\n')
    field = Field("x", "context")
    assert np.nansum(op.Log(tmp_path, reward="r").source.collect([field]).numbers(field)) == 8
