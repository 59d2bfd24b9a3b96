"""Every pass gets the same rows, or an error."""

import numpy as np
import offpolicy as op
import polars as pl
import pyarrow.parquet as pq
import pytest
from logs import frame, log_of
from offpolicy.sources import Field, open_source
from pytest import approx
from sklearn.tree import DecisionTreeRegressor

DATA = frame(2000)
REWARD = Field("r", "reward")


@pytest.mark.parametrize("scan", [str, pl.scan_parquet])
@pytest.mark.parametrize("options", [{}, {"cluster": "user"}])
def test_a_damaged_page_never_gives_a_result_from_fewer_rows(scan, options, tmp_path, small_batches):
    path = tmp_path / "log.parquet"
    data = pl.DataFrame({"r": np.linspace(0, 1, 2000), "user": np.arange(2000)})
    data.write_parquet(path, row_group_size=200, compression="uncompressed", statistics=False)
    header = pq.ParquetFile(path).metadata.row_group(6).column(0).data_page_offset
    intact = path.read_bytes()
    refusals = 0
    # Some of these make Polars raise an error, and one makes it stop with none.
    for place in range(header, header + 12):
        path.write_bytes(intact[:place] + b"\0" + intact[place + 1 :])
        try:
            result = op.evaluate(op.Log(scan(path), reward="r", propensity=1, **options), 1, interval=None)
        except op.InputError:
            refusals += 1
        else:
            assert result.diagnostics.rows == 2000
    assert refusals


def test_a_stream_that_ends_early_is_refused(small_batches, monkeypatch):
    monkeypatch.setattr("offpolicy.sources.lazy.batches_of", lambda query: [query.head(1234).collect()])
    with pytest.raises(op.InputError, match="read 1,234 of its 2,000 rows"):
        op.evaluate(log_of(DATA.lazy()), "t")


@pytest.mark.parametrize("scan", [str, pl.scan_csv])
@pytest.mark.parametrize("changed", [DATA[:1500], DATA.with_columns(r=pl.col("r") / 2), DATA.reverse()])
def test_a_file_may_not_change_between_the_passes_of_one_result(changed, scan, tmp_path, small_batches):
    path = tmp_path / "log.csv"
    DATA.write_csv(path)
    returns = op.distribution(log_of(scan(path)), "t")
    changed.write_csv(path)
    with pytest.raises(op.InputError, match=r"changed|another order"):
        returns.quantile(0.9)


def test_a_file_may_not_change_during_a_pass(tmp_path, small_batches):
    path = tmp_path / "log.csv"
    path.write_text("r\n" + "1\n" * 1000)

    def append(batch):
        with path.open("a") as file:
            return file.write("1\n")

    with pytest.raises(op.InputError, match="have changed"):
        open_source(path, REWARD).reduce([REWARD], (), append, max)


def test_batches_do_not_depend_on_the_files_or_the_columns(tmp_path, small_batches, monkeypatch):
    monkeypatch.setattr("offpolicy.sources.files.source.FILES_AT_ONCE", 2)
    for number, part in enumerate(DATA.iter_slices(300)):
        part.write_parquet(tmp_path / f"{number}.parquet")

    def batches(data, *others):
        source = open_source(data, REWARD)
        return source.reduce(
            [REWARD, *others], (), lambda batch: [(batch.part, *batch.raw(REWARD))], list.__add__
        )

    assert batches(tmp_path) == batches(DATA.lazy(), Field("user", "cluster"))


UNORDERED = {
    "join": lambda query: query.join(pl.LazyFrame({"source": [0, 1], "more": 1}), on="source"),
    "unique": lambda query: query.unique("x"),
    "group_by": lambda query: query.group_by("x").first(),
}


@pytest.mark.parametrize("step", UNORDERED)
def test_no_row_is_predicted_by_a_model_that_saw_it(step, either_way, rng):
    """A tree recalls the noise that it saw, and would then predict each reward's own sign."""
    data = DATA.with_columns(r=rng.choice([-1.0, 1.0], 2000), a=0, p=1.0)
    log = log_of(UNORDERED[step](data.lazy()).with_columns(won=pl.col("r") > 0), context="x")
    result = op.evaluate(log, op.Deterministic(0), op.DM(DecisionTreeRegressor()), by="won", rng=0)
    # Four standard errors of a mean of 1,000 signs. Had it seen half of the rows, this would be 0.5.
    assert abs(result["DM", True].value) < 4 / 1000**0.5


@pytest.mark.parametrize("step", UNORDERED)
def test_what_needs_an_order_is_refused_where_none_is_promised(step, either_way):
    query = UNORDERED[step](DATA.lazy())
    with pytest.raises(op.InputError, match="policy must be a column, not an array"):
        op.evaluate(log_of(query), DATA["t"].to_numpy())
    with pytest.raises(op.InputError, match="need step="):
        log_of(query, episode="episode")
    episodes = {"episode": "episode", "step": "step", "discount": 0.5}
    values = [op.evaluate(log_of(data, **episodes), "t")["IPW"].value for data in (query, DATA)]
    assert values[0] == approx(values[1])


def test_an_array_may_stand_beside_a_query_that_keeps_its_order(either_way):
    query = DATA.lazy().filter(pl.col("x") > 0).unique("x", maintain_order=True).sort("x")
    rows = query.collect()
    expected = (rows["r"] * rows["t"] / rows["p"]).mean()
    assert op.evaluate(log_of(query), rows["t"].to_numpy())["IPW"].value == approx(expected)


def test_a_query_of_too_many_rows_says_so(tmp_path):
    pl.select(r=pl.zeros(2**24, pl.Int8), user=pl.zeros(2**24, pl.Int8)).write_parquet(tmp_path / "0.parquet")
    query = pl.scan_parquet([tmp_path / "0.parquet"] * 257)
    with pytest.raises(op.InputError, match="more than 2³² rows"):
        op.evaluate(op.Log(query, reward="r", propensity=1, cluster="user"), 1)
