"""Estimators that only reweight the rewards, against values worked by hand."""

import math

import numpy as np
import offpolicy as op
from logs import frame, log_of, weighted
from offpolicy import estimators as est
from pytest import approx

DATA = frame()
W, R = (DATA["t"] / DATA["p"]).to_numpy(), DATA["r"].to_numpy()

PER_DECISION = {
    "IPW": op.IPW(),
    "SNIPW": op.SNIPW(),
    "PDIPW": op.IPW(per_decision=True),
    "PDSNIPW": op.SNIPW(per_decision=True),
}


def values(result):
    return {name: own.value for name, own in result.items()}


def test_the_weight_includes_the_target():
    result = op.evaluate(op.Log(reward=[1, 1, 0, 1], propensity=[0.5, 0.5, 0.25, 0.5]), [1, 0, 0.5, 0.5])
    assert values(result) == approx({"IPW": 0.75, "SNIPW": 0.6})
    assert result.diagnostics.effective_sample_size == approx(25 / 9)
    assert (result.diagnostics.mean_weight, result.diagnostics.max_weight) == (1.25, 2)


def test_episodes_of_different_lengths():
    log, policy = weighted([2, 0.5, 2], [1, 1, 2], episode=[0, 1, 1])
    assert values(op.evaluate(log, policy, PER_DECISION)) == approx(
        {"IPW": 2.5, "SNIPW": 5 / 3, "PDIPW": 2.25, "PDSNIPW": 5 / 3}
    )


def test_formulas_without_a_peer():
    excess = W * W - W
    baseline = (excess * R).sum() / excess.sum()
    found = op.evaluate(log_of(DATA), "t", [est.OptimalBaseline(), est.LogSmoothing()])
    assert found["OptimalBaseline"].value == approx(baseline + (W * (R - baseline)).mean())
    assert found["LogSmoothing"].value == approx(
        np.log1p(W * R / math.sqrt(len(W))).mean() * math.sqrt(len(W))
    )
