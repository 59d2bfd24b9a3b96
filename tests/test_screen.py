"""What skipping bad rows costs each segment."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest

ROLES = {"reward": "r", "propensity": 0.5, "bad_rows": "skip"}
pytestmark = pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")


@pytest.fixture
def shops(rng):
    """Of 4,000 rows, shop 2 loses 100 of its 200, and shop 3 all of its 20."""
    shop = np.repeat([1, 2, 2, 3], [3780, 100, 100, 20])
    reward = np.where(np.arange(4000) < 3880, rng.random(4000), np.nan)
    return pl.DataFrame({"r": reward, "shop": shop}).sample(fraction=1, shuffle=True, seed=0)


def check(result):
    whole, halved = result.estimates
    assert whole.reliable
    assert halved.reasons == ("50% of the rows were skipped, and the rest may not be typical.",)
    assert "A segment that lost every row is left out, such as 3." in whole.diagnostics.caveats
    assert whole.diagnostics.skipped_rows == 120


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_each_segment_is_judged_by_its_own_loss(suffix, shops, tmp_path, either_way):
    getattr(shops, f"write_{suffix}")(path := tmp_path / f"log.{suffix}")
    check(op.evaluate(op.Log(path, **ROLES), 0.5, op.SNIPW(), by="shop"))


def test_summaries_keep_each_segments_loss(shops, tmp_path):
    parts = [
        shops.filter(shop=1).head(1000),
        pl.concat([shops.filter(shop=1)[1000:], shops.filter(pl.col("shop") > 1)]),
    ]
    total = sum(op.summarize(op.Log(part, **ROLES), 0.5, op.SNIPW(), by="shop") for part in parts)
    total.save(tmp_path / "total")
    check(op.load(tmp_path / "total").evaluate())


def test_a_row_counts_by_its_sample_weight(rng):
    is_heavy = np.arange(1000) < 10
    data = {"r": np.where(is_heavy, np.nan, rng.random(1000)), "w": np.where(is_heavy, 99.0, 1.0)}
    estimate = op.evaluate(op.Log(data, sample_weight="w", **ROLES), 0.5, op.SNIPW())["SNIPW"]
    assert estimate.reasons == ("50% of the rows were skipped, and the rest may not be typical.",)


def test_a_bad_step_costs_its_segment_the_whole_episode(rng):
    reward = rng.random((1000, 4))
    reward[:30, 2] = np.nan
    log = op.Log(
        {"r": reward, "shop": np.arange(1000) // 100, "w": np.ones(1000)}, sample_weight="w", **ROLES
    )
    first, *others = op.evaluate(log, 0.5, op.SNIPW(), by="shop").estimates
    assert first.reasons == ("30% of the rows were skipped, and the rest may not be typical.",)
    assert all(each.reliable for each in others)


def test_a_segment_that_one_part_loses_whole_still_counts(shops):
    parts = [
        shops.filter(pl.col("r").is_nan() | (pl.col("shop") == 1)),
        shops.filter(pl.col("r").is_not_nan(), shop=2),
    ]
    check(sum(op.summarize(op.Log(part, **ROLES), 0.5, op.SNIPW(), by="shop") for part in parts).evaluate())


def test_a_bad_sample_weight_is_a_lost_row(shops):
    data = shops.with_columns(w=pl.col("r") * 0 + 1, r=pl.col("r").fill_nan(0))
    check(op.evaluate(op.Log(data, sample_weight="w", **ROLES), 0.5, op.SNIPW(), by="shop"))


@pytest.mark.parametrize("by", [op.Period("day", "1d"), pl.col("day").dt.day()])
def test_an_unreadable_date_is_skipped(by, rng, tmp_path, either_way):
    days = ["2027-01-01"] * 400 + ["junk"] + ["2027-01-02"] * 300
    pl.DataFrame({"r": rng.random(701), "day": days}).write_csv(path := tmp_path / "log.csv")
    first, second = op.evaluate(op.Log(path, **ROLES), 0.5, op.SNIPW(), by=by).estimates
    assert (first.diagnostics.rows, second.diagnostics.rows) == (400, 300)
    assert first.diagnostics.skipped_rows == 1


def test_rows_that_only_the_target_cannot_place_are_not_skipped(rng):
    action = rng.integers(3, size=300)
    action[0] = 7
    lists = {"all": [[0, 1, 2]], "scores": [[0.0, 0, 0]], "two": [[0, 1]], "halves": [[0.5, 0.5]]}
    data = pl.DataFrame({"a": action, "r": rng.random(300)}).join(pl.DataFrame(lists), how="cross")
    logger = op.policies.PlackettLuce("all", "scores")
    log = op.Log(data, reward="r", action="a", propensity=logger, bad_rows="skip")
    assert op.evaluate(log, logger).diagnostics.skipped_rows == 1
    with pytest.raises(op.InputError, match=r"but is 2 in row .* skipping its rows would bias"):
        op.evaluate(log, op.policies.Candidates("two", "halves"))
