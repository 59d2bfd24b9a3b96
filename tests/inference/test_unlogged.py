"""Actions that the log lacks: in a segment, in merged summaries, and by mere chance."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from pytest import approx

TARGET = op.PolicyTable({"a": [0, 1, 2], "probability": [0.3, 0.6, 0.1]})
ROLES = {"reward": "r", "propensity": "p", "action": "a"}
LACKS = "The target puts 10.00% on actions that the log never shows, such as 2."
pytestmark = pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")


def rows_of(rng, label, logger, rows=10_000):
    """Heavy weights on action 1 make the mean weight noisy. The target is worth 0.78."""
    action = rng.choice(3, rows, p=logger)
    reward = rng.random(rows) < np.array([0.8, 0.9, 0])[action]
    return pl.DataFrame({"a": action, "p": np.array(logger)[action], "r": reward, "s": label})


@pytest.fixture
def lacking(rng):
    return rows_of(rng, "lacking", [0.98, 0.02, 0])


@pytest.fixture
def both(rng, lacking):
    return pl.concat([rows_of(rng, "full", [0.6, 0.02, 0.38]), lacking]).sample(
        fraction=1, shuffle=True, seed=0
    )


@pytest.mark.parametrize("by", ["s", pl.col("s").str.to_lowercase()])
def test_each_segment_is_searched(by, both, tmp_path, either_way):
    both.write_parquet(tmp_path / "log.parquet")
    result = op.evaluate(op.Log(tmp_path / "log.parquet", **ROLES), TARGET, op.SNIPW(), by=by)
    full, lacking = result.estimates
    assert full.reliable
    assert LACKS in lacking.reasons
    assert lacking.low < 0.78 < lacking.high


def test_in_episodes_the_mass_is_the_chance_of_ever_taking_one(both):
    episodes = both.sort("s").with_columns(e=pl.int_range(pl.len()) // 2)
    near = op.PolicyTable({"a": [0, 1, 2], "probability": [0.88, 0.02, 0.1]})
    full, lacking = op.evaluate(op.Log(episodes, episode="e", **ROLES), near, op.SNIPW(), by="s").estimates
    assert full.diagnostics.unlogged_mass == 0
    assert lacking.diagnostics.unlogged_mass == approx(1 - 0.9**2, abs=0.002)


@pytest.mark.parametrize("interval", ["normal", "bootstrap"])
def test_no_interval_gives_a_verdict_without_the_search(interval, lacking):
    (lift,) = op.compare(op.Log(lacking, **ROLES), {"new": TARGET}, interval=interval, rng=0).lifts
    assert LACKS in lift.reasons
    assert lift.verdict == "cannot tell"


@pytest.mark.parametrize("by", [None, "s"])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_small_parts_add_up_to_the_whole_logs_finding(by, is_reversed, lacking, both, tmp_path):
    data = lacking if by is None else both
    # The shortest part lacks action 1 by chance.
    data = pl.concat([data, lacking.filter(a=0).head(10)])
    parts = [
        op.summarize(op.Log(part, **ROLES), TARGET, op.SNIPW(), by=by, part=str(number))
        for number, part in enumerate(data.iter_slices(500))
    ]
    sum(reversed(parts) if is_reversed else parts).save(tmp_path / "total")
    merged = op.load(tmp_path / "total").evaluate().estimates
    whole = op.evaluate(op.Log(data, **ROLES), TARGET, op.SNIPW(), by=by).estimates
    assert [each.reliable for each in merged] == [each.reliable for each in whole]
    assert merged[-1].diagnostics.unlogged_mass == approx(0.1, abs=0.001)
    assert (merged[-1].low, merged[-1].high) == approx((whole[-1].low, whole[-1].high), abs=0.001)


def test_an_action_that_short_parts_lack_by_chance_is_not_absent(rng):
    data = rows_of(rng, "full", [0.97, 0.02, 0.01])
    parts = [op.summarize(op.Log(part, **ROLES), TARGET, op.SNIPW()) for part in data.iter_slices(100)]
    assert sum(parts).evaluate()["SNIPW"].diagnostics.unlogged_mass == 0


def test_rare_items_of_a_large_catalogue_are_absent_by_chance(rng):
    rows = 300_000
    candidates = rng.integers(75_000, size=(rows, 1)) * 4 + np.arange(4)
    data = {
        "candidates": candidates,
        "scores": rng.random((rows, 4)),
        "a": candidates[np.arange(rows), rng.integers(4, size=rows)],
        "r": rng.random(rows),
    }
    log = op.Log(pl.DataFrame(data), reward="r", action="a", propensity=0.25)
    assert op.evaluate(log, op.policies.TopK("candidates", "scores"), op.SNIPW())["SNIPW"].reliable


def test_a_tiny_segment_of_a_long_log_is_searched_too(rng):
    data = pl.concat(
        [rows_of(rng, "full", [0.4, 0.3, 0.3], 200_000), rows_of(rng, "tiny", [0.4, 0.6, 0], 150)]
    )
    shuffled = data.sample(fraction=1, shuffle=True, seed=0)
    _, tiny = op.evaluate(op.Log(shuffled, **ROLES), TARGET, op.SNIPW(), by="s").estimates
    assert LACKS in tiny.reasons
