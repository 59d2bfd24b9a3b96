"""A policy as an array by state."""

import numpy as np
import offpolicy as op
import pytest

BY_STATE = np.array([[0.25, 0.75], [1, 0], [0, 0]])
COLUMNS = {
    "s": [0, 0, 1, 1],
    "a": [0, 1, 0, 1],
    "name": ["up", "down", "up", "down"],
    "r": [1, 10, 100, 1000],
}


def log_of(**options):
    return op.Log(COLUMNS, reward="r", propensity=0.5, **{"action": "a", "context": "s"} | options)


def test_it_reads_the_state_and_the_action():
    for log, policy in [
        (log_of(), op.PolicyTable.from_array(BY_STATE)),
        (log_of(context=None), op.PolicyTable.from_array(BY_STATE.tolist(), state="s")),
        (log_of(action="name", actions=["down", "up"]), op.PolicyTable.from_array(BY_STATE[:, ::-1])),
    ]:
        assert op.evaluate(log, policy)["IPW"].value == pytest.approx((0.25 + 7.5 + 100) / 2)
    direct = op.evaluate(log_of(), op.PolicyTable.from_array(BY_STATE), op.DM(np.tile([0, 1], (4, 1))))
    assert direct["DM"].value == pytest.approx(0.75 / 2)


@pytest.mark.parametrize(
    ("by_state", "options", "message"),
    [
        ([0.5, 0.5], {}, r"shape \(states, actions\)"),
        ([[1, 0], [0.5, 0.6]], {}, r"state 1 has \[0.5, 0.6\]"),
        ([[1, 0]], {}, "context column 's' must number a line .* but is 1 in row 2"),
        ([[1, 0], [0, 0]], {}, "must number a line"),
        ([[1], [1]], {}, "action column 'a' must number a column"),
        (BY_STATE, {"context": None}, "state= to name one"),
    ],
)
def test_refusals(by_state, options, message):
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(**options), op.PolicyTable.from_array(by_state))
