"""Going through a result's segments takes work in proportion to their number."""

import sys

import numpy as np
import offpolicy as op


def steps_to_list(count):
    """Counts the lines of Python that run, which unlike time is the same on any machine."""
    rewards = np.arange(2.0 * count)
    result = op.evaluate(op.Log(reward=rewards, propensity=0.5), 0.5, by=rewards // 2, interval="normal")
    steps = 0

    def trace(frame, event, argument):
        nonlocal steps
        steps += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        values = [estimate.value for _, estimate in result["SNIPW"].items()]
    finally:
        sys.settrace(before)
    assert np.allclose(values, rewards.reshape(-1, 2).mean(1))
    return steps


def test_items_is_linear():
    assert steps_to_list(1000) < 11 * steps_to_list(100)
