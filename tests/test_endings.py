"""`terminated`, `next_context` and `done`."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from markov import POLICY, counted_value, estimate, log_of, play

BY_FLAG = {"episode": None, "step": None, "done": "done"}


def test_done_stands_for_episode(rng, tmp_path, either_way):
    columns = play(300, 12, rng)
    frame = pl.DataFrame(columns).with_columns(
        done=pl.col("ended") | (pl.col("t") == 11), user=pl.col("id") // 3
    )
    frame.write_csv(tmp_path / "log.csv")
    frame.write_parquet(tmp_path / "log.parquet")
    for cluster in (None, "user"):
        expected = estimate(
            log_of(columns | {"user": columns["id"] // 3}, horizon=12, cluster=cluster), POLICY, op.IPW()
        )
        for data in (frame, frame.lazy(), tmp_path / "log.csv", tmp_path / "log.parquet"):
            log = log_of(data, horizon=12, cluster=cluster, **BY_FLAG)
            found = estimate(log, POLICY, op.IPW())
            assert (found.value, found.standard_error) == pytest.approx(
                (expected.value, expected.standard_error)
            )
            assert estimate(log, POLICY, op.FQE(op.Tabular())).value == pytest.approx(
                counted_value(columns, 12)
            )


def test_rows_after_the_last_done_are_a_cut_episode(rng):
    done = np.arange(1001) % 2 == 1
    rewards = rng.random(1001)
    found = estimate(op.Log(reward=rewards, propensity=1.0, done=done), 1.0, op.IPW())
    assert found.value == pytest.approx(rewards.sum() / 501)
    assert "no row that is done" in " ".join(found.reasons)
    assert estimate(op.Log(reward=rewards[:-1], propensity=1.0, done=done[:-1]), 1.0, op.IPW()).reliable


def test_terminated_may_hold_one_value_for_each_episode(rng):
    rewards = rng.random((500, 3))
    assert estimate(
        op.Log(reward=rewards, propensity=1.0, terminated=np.ones(500, bool)), 1.0, op.IPW()
    ).reliable
    assert not estimate(
        op.Log(reward=rewards, propensity=1.0, terminated=rewards[:, 0] < 0.9), 1.0, op.IPW()
    ).reliable


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"episode": "id", "terminated": [0, 2, 0, 1]},
            "terminated must be true or false, but is 2 in row 1",
        ),
        ({"episode": "id", "terminated": [0, 1, 1, 0]}, "rows before the last .* but is 1.0 in row 2"),
        ({"done": [0, 1, np.nan, 1]}, "done must be true or false, but is NaN in row 2"),
        ({"episode": "id", "done": [0, 1, 0, 1]}, "have episodes already"),
        ({"episode": "id", "context": "id", "next_context": "id"}, "needs terminated"),
        ({"episode": "id", "terminated": [0, 1, 0, 1], "next_context": "id"}, "1 columns, but context has 0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(op.InputError, match=message):
        op.Log({"r": np.ones(4), "id": [0, 0, 1, 1]}, reward="r", propensity=0.5, **options)


def test_an_episode_with_a_bad_flag_can_be_skipped():
    log = op.Log(
        reward=[1, 1, 5, 5], propensity=1.0, episode=[0, 0, 1, 1], terminated=[0, 1, 1, 0], bad_rows="skip"
    )
    found = estimate(log, 1.0, op.IPW())
    assert (found.value, found.diagnostics.skipped_rows) == (2, 2)
