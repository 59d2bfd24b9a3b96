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
