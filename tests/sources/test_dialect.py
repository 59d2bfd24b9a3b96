"""A cell's meaning follows from its role and its own column, wherever in the log it stands."""

import datetime
import unicodedata

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from logs import numbers
from offpolicy.sources import Field
from pytest import approx
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge


@pytest.fixture
def saved(tmp_path, either_way):
    def saved(separator=",", **columns):
        pl.DataFrame(columns, strict=False).write_csv(tmp_path / "log.csv", separator=separator)
        return tmp_path / "log.csv"

    return saved


def result(data, policy=1, by=None, **options):
    log = op.Log(data, reward="r", propensity=1, **options)
    return op.evaluate(log, policy, op.IPW(), interval=None, by=by)


def mean(data, policy=1, **options):
    return result(data, policy, **options)["IPW"].value


def test_an_unused_column_has_no_say(saved):
    assert mean(saved(r=["4.902"] * 300, tags="3,7")) == approx(4.902)


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("usual", "late", "values"),
    [
        ("4.850", "0,5", (4850, 0.5)),
        ("4,850", "0,5", (4.85, 0.5)),
        ("4,850", "0.5", (4850, 0.5)),
        ("4.850", "0.5", (4.85, 0.5)),
        ("4.850", "1.234.567", (4850, 1234567)),
        ("7", "1 234,5", (7, 1234.5)),
    ],
)
def test_one_late_cell_settles_the_decimal_mark(usual, late, values, separator, saved):
    path = saved(separator, r=[usual] * 599 + [late], user=np.arange(600))
    expected = (599 * values[0] + values[1]) / 600
    assert [mean(path), mean(path, cluster="user")] == approx([expected, expected])


@pytest.mark.parametrize(
    ("separator", "cells", "message"),
    [
        (";", ["4.850"] * 600, "point could mark decimals or thousands"),
        (",", ["1"] * 599 + ["4,850"], "comma could mark decimals or thousands"),
        (",", ["0.5"] + ["4.850"] * 598 + ["0,5"], "one decimal mark"),
    ],
)
def test_an_unclear_mark_is_refused_even_under_skip(separator, cells, message, saved):
    with pytest.raises(op.InputError, match=message):
        mean(saved(separator, r=cells, x="0,5"), bad_rows="skip")


def test_a_named_mark_settles_it(saved):
    path = saved(";", r=["4.850"] * 3, x=1)
    assert [mean(op.Files(path, decimal=mark)) for mark in ".,"] == approx([4.85, 4850])


@pytest.mark.parametrize("mark", ["NA", "NaN", "null"])
def test_a_mark_of_missing_among_numeric_context_is_an_empty_cell(mark, saved, rng):
    x = rng.normal(size=600)
    columns = {"r": x + 1, "a": rng.integers(2, size=600)}

    def estimate(cell):
        path = saved(**columns, x=[*map(str, x[:-1]), cell])
        log = op.Log(path, reward="r", propensity=0.5, action="a", context="x")
        model = HistGradientBoostingRegressor(max_iter=5)
        return op.evaluate(log, op.Deterministic(1), op.DM(model), interval=None, rng=0)["DM"].value

    assert estimate(mark) == estimate(None)


def test_context_of_fractions_and_words_is_refused(saved):
    log = op.Log(saved(r=1, a=0, x=["0.5"] * 599 + ["?"]), reward="r", propensity=1, action="a", context="x")
    with pytest.raises(op.InputError, match=r"holds both '0\.5' and '\?'"):
        op.evaluate(log, op.Deterministic(0), op.DM(Ridge()))


def test_na_is_missing_among_numbers_and_an_id_among_words(saved):
    ids = ["NA"] * 300 + ["7"] * 300
    with pytest.raises(op.InputError, match=r"must have a value, but is 'NA' in row \d+ .*300 bad rows"):
        mean(saved(r=1, user=ids), cluster="user")
    assert result(saved(r=1, user=ids), cluster="user", bad_rows="skip").diagnostics.skipped_rows == 300
    assert list(result(saved(r=1, user=[*ids, "DE"]), by="user")["IPW"]) == ["7", "DE", "NA"]


@pytest.mark.parametrize("spelling", ["{}.0", "{}.000", " {} ", "{:.18e}"])
def test_an_id_is_one_however_late_it_is_spelled_otherwise(spelling, saved):
    ids = [*map(str, range(300)), *map(spelling.format, range(300))]
    assert mean(saved(r=1, id=ids), episode="id") == 2


def test_files_that_store_an_id_in_three_types(tmp_path, either_way):
    for number, kind in enumerate([pl.Int32, pl.Float64, pl.String]):
        pl.DataFrame({"r": 1, "id": pl.Series(range(300)).cast(kind)}).write_parquet(
            tmp_path / f"{number}.parquet"
        )
    assert mean(tmp_path, episode="id") == 3


def test_long_ids_that_floats_have_rounded_are_refused(tmp_path, either_way):
    pl.DataFrame({"r": 1, "id": [2**60, 2**60 + 1]}).write_parquet(tmp_path / "0.parquet")
    pl.DataFrame({"r": 1, "id": [5.0]}).write_parquet(tmp_path / "1.parquet")
    with pytest.raises(op.InputError, match="floats round them"):
        mean(tmp_path, episode="id")


LONG_IDS = [2**60 + row % 200 for row in range(400)]


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([*LONG_IDS, None], dtype="Int64"),
        pd.Series([*LONG_IDS, None], dtype="int64[pyarrow]"),
        pd.Series([*LONG_IDS, np.nan], dtype=object),
        pd.Series(pd.Categorical.from_codes([*range(200), *range(200), -1], LONG_IDS[:200])),
        np.ma.masked_equal([*LONG_IDS, 0], 0),
        pd.Series([*(id << 40 for id in LONG_IDS), None], dtype=object),
        pd.Series([*(id << 90 for id in LONG_IDS), None], dtype=object),
    ],
)
def test_long_ids_with_a_gap_stay_apart(ids):
    assert result({"r": np.ones(401), "id": ids}, cluster="id", bad_rows="skip").diagnostics.units == 200


def test_a_function_gets_long_ids_whole(saved):
    policy = op.policies.FunctionPolicy(lambda rows: rows["id"].cast(pl.Int64) % 2, ["id"])
    assert mean(saved(r=1, id=LONG_IDS), policy) == 0.5


@pytest.mark.parametrize(
    "wrap", [dict, pl.LazyFrame, lambda columns: pd.DataFrame(columns, dtype="category")]
)
def test_two_spellings_of_an_accent_are_one_id(wrap, small_batches):
    names = [unicodedata.normalize(form, f"Zoë {id}") for form in ("NFC", "NFD") for id in range(300)]
    data = wrap({"r": [1] * 600, "name": names})
    assert len(result(data, by="name")["IPW"].estimates) == 300
    assert mean(data, episode="name") == 2


@pytest.mark.parametrize(
    ("logged", "always", "matches"), [(7, "007", 0), ("007", 7, 0), ("007", "007", 1), (7, "7", 1)]
)
def test_leading_zeros_make_another_id(logged, always, matches):
    assert mean({"r": [1], "a": [logged]}, op.Deterministic(always=always), action="a") == matches


@pytest.mark.parametrize(
    "policy",
    [
        op.Deterministic(always=True),
        op.Deterministic(always="true"),
        op.Deterministic(1),
        op.PolicyTable({"a": [False, True], "probability": [0, 1]}),
        np.eye(2)[[1, 1, 1, 1]],
    ],
)
def test_truth_values_as_actions(policy, saved):
    assert mean(saved(r=[1, 2, 4, 8], a=["TRUE", "FALSE", "True", "false"]), policy, action="a") == 5 / 4


@pytest.mark.parametrize("rewards", [np.array([1], "m8[s]"), pl.Series([datetime.timedelta(1)])])
def test_a_duration_is_no_reward(rewards):
    with pytest.raises(op.InputError, match="in the unit that you mean"):
        mean({"r": rewards})


def test_times_as_context_do_not_depend_on_their_unit(rng):
    seconds = rng.integers(5, size=200)

    def estimate(context):
        log = op.Log(reward=seconds * 1.0, propensity=1, action=np.zeros(200, int), context=context)
        return numbers(op.evaluate(log, op.Deterministic(0), op.DR(Ridge(100)), rng=0))

    for kind in ("m8", "M8"):
        assert estimate(seconds.astype(f"{kind}[s]").astype(f"{kind}[ns]")) == approx(estimate(seconds))


@pytest.mark.parametrize(
    "steps",
    [
        ["30.11.2027", "01.12.2027"],
        ["2027-12-01", "9999-12-31"],
        ["2 Jan 2027", "2027-01-03 08:00"],
        ["2027-01-01T09:00:00+09:00", "2027-01-01 01:00:00 UTC"],
        ["2027-01-01 11:00 AM", "2027-01-01 1:00 PM"],
        ["9", "10"],
    ],
)
def test_steps_are_put_in_order(steps, saved):
    assert mean(saved(r=[1, 0], id=7, at=steps[::-1]), episode="id", step="at", discount=0.5) == 0.5


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["30.11.27", "01.12.27"], "day and month"),
        (["20270101", "2027-01-02"], "cannot be put in order"),
        (["2027-01-01 08:00", "2027-01-01 09:00+05:00"], "cannot be put in order"),
    ],
)
def test_steps_with_no_clear_order_are_refused(steps, message, saved):
    with pytest.raises(op.InputError, match=message):
        mean(saved(r=[1, 0], id=7, at=steps), episode="id", step="at")


@pytest.mark.parametrize(
    "steps",
    [
        pd.Series(pd.Categorical(["buy", "see"], ["see", "buy"], ordered=True)),
        pl.Series(["buy", "see"], dtype=pl.Enum(["see", "buy"])),
    ],
)
def test_ordered_categories_as_steps(steps):
    assert mean({"r": [1, 0], "id": [7, 7], "at": steps}, episode="id", step="at", discount=0.5) == 0.5


@pytest.mark.parametrize(
    ("cells", "is_boolean"), [(["TRUE", "false", None], True), (["true", "0.5"], False), (["1", "0"], False)]
)
def test_a_glimpse_shows_text_of_truth_values_as_boolean(cells, is_boolean, saved):
    source = op.Log(saved(r=cells[:1] * 300 + cells, x=1), reward="r").source
    assert (source.glimpse(Field("r", "reward")).dtype == pl.Boolean) == is_boolean


@pytest.mark.parametrize(
    "wrap",
    [dict, pl.DataFrame, pl.LazyFrame, pd.DataFrame, lambda columns: pd.DataFrame(columns, dtype="boolean")],
)
@pytest.mark.parametrize("cells", [[True, False], [None, True]])
def test_a_glimpse_shows_a_boolean_column(cells, wrap):
    source = op.Log(wrap({"r": cells}), reward="r", bad_rows="skip").source
    assert str(source.glimpse(Field("r", "reward")).dtype) in ("bool", "Boolean")


def test_five_fine_columns_cut_segments():
    columns = {f"by {number}": np.roll(np.arange(7000), number) for number in range(5)}
    segments = result({"r": np.arange(7000.0), **columns}, by=list(columns))["IPW"]
    assert segments[9, 8, 7, 6, 5].value == 9


def test_a_struct_is_no_id():
    with pytest.raises(
        op.InputError, match="by column 'pair' must hold numbers, text, dates or UUIDs, not Struct"
    ):
        result(pl.DataFrame({"r": [1], "pair": [{"x": 1}]}), by="pair")
