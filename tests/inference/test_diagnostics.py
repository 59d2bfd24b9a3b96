"""What the weights say about an estimate."""

import numpy as np
import offpolicy as op
import pytest
from logs import weighted
from pytest import approx


def test_an_estimate_out_of_range_is_kept_and_flagged():
    log, policy = weighted([2], [0], reward_range=(0, 1))
    with pytest.warns(op.ReliabilityWarning, match="outside the range"):
        found = op.evaluate(log, policy, [op.DR(op.Predictions([1], [1]))])["DR"]
    assert found.value == -1
    assert not found.reliable


def test_no_overlap():
    log = op.Log(reward=[0.2, 0.5, 0.1], propensity=[0.5] * 3, reward_range=(0, 1))
    for call in (op.evaluate, op.distribution):
        with pytest.raises(op.InputError, match="no overlap"):
            call(log, 0.0)
    found = op.evaluate(log, 0.0, [op.IPW()])["IPW"]
    assert (found.low, found.high, found.reliable) == (0, 1, False)


def test_missing_support_is_reported_and_stays_covered(rng):
    # The target puts half its mass on an action, worth 1, that the logger never takes.
    log = op.Log(reward=rng.random(5000) * 0.2, propensity=1.0, reward_range=(0, 1))
    with pytest.warns(op.ReliabilityWarning, match="mean weight is 0.5"):
        found = op.evaluate(log, 0.5, max_weight=2)
    assert found.diagnostics.uncovered_mass == 0.5
    assert found["SNIPW"].low < 0.5 * 0.1 + 0.5 < found["SNIPW"].high


def test_tail_index(rng):
    w = (1 + rng.pareto(1 / 0.9, 100_000)) / 10
    found = op.evaluate(*weighted(w, rng.random(len(w)))).diagnostics
    top = np.sort(w)[::-1][:100]
    assert found.tail_index == approx(np.log(top[:-1] / top[-1]).mean())
    assert found.largest_share == approx(top[0] / w.sum())
    assert any("heavy tail" in reason for reason in found.reasons)


def test_effective_size_by_step(rng):
    ratios = rng.choice([0.5, 1.5], (500, 4))
    products = ratios.cumprod(1)
    found = op.evaluate(*weighted(ratios, rng.random((500, 4)))).diagnostics.effective_by_step
    assert list(found.values()) == approx(products.sum(0) ** 2 / (products**2).sum(0))
