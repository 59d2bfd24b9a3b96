"""Logs from other libraries."""

from types import SimpleNamespace

import numpy as np
import offpolicy as op
import pytest


def test_the_peers_dictionaries():
    data = {
        "reward": np.array([1, 1, 0, 1]),
        "action": np.array([0, 1, 1, 0]),
        "pscore": np.array([0.5, 0.5, 0.25, 0.5]),
    }
    policy = np.array([[1, 0], [1, 0], [0.5, 0.5], [0.5, 0.5]])
    log = op.convert.from_obp({**data, "position": None, "context": np.ones((4, 2))})
    assert op.evaluate(log, policy[:, :, None])["SNIPW"].value == pytest.approx(0.6)
    log = op.convert.from_scope_rl({**data, "step_per_trajectory": 2, "action_type": "discrete"})
    assert op.evaluate(log, policy.reshape(2, 2, 2))["IPW"].value == pytest.approx(1)
    slates = {**data, "slate_id": [0, 0, 1, 1], "pscore_cascade": [0.5, 0.25, 0.25, 0.125]}
    assert op.evaluate(op.convert.from_obp(slates), policy.reshape(2, 2, 2))["IPW"].value == pytest.approx(1)


def test_an_episode_ends_with_its_done_step():
    dataset = {
        "reward": np.ones(8),
        "action": np.zeros(8, int),
        # What follows the end is padding, and need not be valid.
        "pscore": np.array([0.5, 0.5, 0, 0, 0.5, 0.5, 0.5, 0.5]),
        "done": np.array([0, 1, 1, 1, 0, 0, 0, 1]),
        "step_per_trajectory": 4,
    }
    log = op.convert.from_scope_rl(dataset)
    result = op.evaluate(log, np.full((2, 4, 2), 0.5), [op.IPW(), op.DR(np.zeros((2, 4, 2)))])
    assert [estimate.value for estimate in result.estimates] == [3, 3]
    assert result.diagnostics.rows == 6


def _episode(observations, rewards, terminates, **more):
    is_last = np.arange(len(rewards)) == len(rewards) - 1
    flags = {"terminations": is_last & terminates, "truncations": is_last & (not terminates)}
    return (
        {"observations": observations, "actions": np.zeros(len(rewards), int), "rewards": rewards}
        | flags
        | more
    )


@pytest.mark.parametrize(
    "shaped", [np.array, lambda s: np.eye(3)[s], lambda s: {"room": s, "lit": np.ones(len(s))}]
)
def test_minari_episodes_go_on_from_a_truncation(shaped):
    episodes = [
        _episode(shaped([0, 1]), [1.0], False, infos={"p": [1.0]}),
        SimpleNamespace(**_episode(shaped([1, 2]), [10.0], True, infos={"p": [1.0]})),
    ]
    log = op.convert.from_minari(iter(episodes), propensity="p")
    result = op.evaluate(log, 1.0, [op.IPW(), op.FQE(op.Tabular())])
    assert (result["IPW"].value, result["FQE"].value) == (5.5, 10.5)


@pytest.mark.parametrize(
    ("episodes", "message"),
    [
        ([], "no episodes"),
        ([{"rewards": [1]}], "lacks observations"),
        ([_episode([0], [1], True)], "needs 2 observations, not 1"),
        ([_episode([0, 1], [1], True, actions=[0, 0])], "1 rewards and 2 of 'action'"),
        ([_episode([0, 1, 2], [1, 1], True, truncations=[True, False])], "goes on after step 0"),
    ],
)
def test_bad_minari_episodes(episodes, message):
    with pytest.raises(op.InputError, match=message):
        op.convert.from_minari(episodes)
