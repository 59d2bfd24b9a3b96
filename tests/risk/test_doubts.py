"""What speaks against a mean speaks against a risk statistic too."""

import numpy as np
import offpolicy as op
import pytest
from sklearn.linear_model import LogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")


@pytest.mark.parametrize("is_right", [True, False])
def test_estimated_propensities_must_balance(is_right, rng):
    x = rng.normal(size=6000)
    chance = 1 / (1 + np.exp(-x / 2)) if is_right else 0.1 + 0.8 * (abs(x) > 1)
    action = (rng.random(6000) < chance) * 1
    estimated = op.EstimatedPropensity(LogisticRegression())
    data = {"x": x, "a": action, "r": x * x - 0.3 * action}
    log = op.Log(data, reward="r", action="a", context="x", propensity=estimated)
    always = op.Deterministic(always=1)
    (lift,) = op.compare(log, {"always": always}, statistic=op.Quantile(0.5), rng=0).lifts
    assert lift.verdict == ("worse" if is_right else "cannot tell")
    summary = op.summarize(log, always, edges="data", rng=0)
    for found in (lift, op.distribution(log, always).diagnostics, summary.distribution().diagnostics):
        assert any("do not balance" in reason for reason in found.reasons) != is_right


def test_constant_returns_give_no_reliable_lift(rng):
    log = op.Log(reward=np.zeros(200), propensity=0.5)
    (lift,) = op.compare(log, {"new": rng.choice([0.3, 0.7], 200)}, statistic=op.CVaR(0.2), rng=0).lifts
    assert any("Every logged return is the same" in reason for reason in lift.reasons)
