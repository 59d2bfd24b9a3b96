"""Logs from other libraries."""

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
