"""Goals, guardrails and the winner."""

import decisions
import numpy as np
import offpolicy as op
import pytest
from scipy.stats import norm


@pytest.fixture(scope="module")
def shop():
    """Arm 1 earns 30% more and arm 2 60% more, but arm 2 doubles the hides. Arm 3 earns half."""
    rng = np.random.default_rng(0)
    arm = rng.integers(5, size=200_000)
    data = {
        "arm": arm,
        "revenue": rng.exponential(np.array([1, 1.3, 1.6, 0.5, 1.3])[arm]),
        "hide": rng.random(len(arm)) < np.array([0.1, 0.1, 0.2, 0.1, 0.1])[arm],
    }
    return op.Log(data, reward=["hide", "revenue"], minimize="hide", propensity=0.2, action="arm")


def arms(*numbers):
    return {f"arm {number}": op.Deterministic(number) for number in numbers}


def test_each_verdict_has_its_reason(shop):
    decision = op.decide(
        shop, arms(0, 1, 2, 3, 4), goal="revenue", guardrails={"hide": 0.1}, baseline="arm 0"
    )
    verdicts = {name: ruling.verdict for name, ruling in decision.items()}
    assert verdicts == {"arm 1": "ship", "arm 4": "ship", "arm 2": "do not ship", "arm 3": "do not ship"}
    assert {decision.winner, *decision.tied} == {"arm 1", "arm 4"}
    assert (
        "moves hide by +" in decision["arm 2"].reason
        and "beyond the 10% tolerated" in decision["arm 2"].reason
    )
    assert "makes revenue worse, by -" in decision["arm 3"].reason
    assert repr(decision).startswith(f"Ship {decision.winner}: it moves revenue by +")
    assert f"cannot be told from {decision.tied[0]}." in decision.sentence


def test_a_guardrail_that_is_not_settled_stops_a_ship(shop):
    decision = op.decide(shop, arms(0, 1), goal="revenue", guardrails=["hide"], baseline="arm 0")
    assert (decision["arm 1"].verdict, decision.winner) == ("cannot tell", None)
    assert "whether hide stays within the 0% tolerated" in decision["arm 1"].reason
    assert decision.sentence == "Ship nothing yet: this log cannot settle arm 1."


def test_a_goal_to_minimize_and_a_clear_winner(shop):
    decision = op.decide(shop, arms(1, 2), goal="hide")
    assert (decision.winner, decision["arm 2"].verdict) == ("arm 1", "do not ship")
    assert op.decide(shop, arms(1, 2), goal="revenue").tied == []


def test_the_policies_share_the_error_rate_and_the_metrics_do_not(shop):
    decision = op.decide(shop, arms(1, 2), goal="revenue", guardrails={"hide": 0.1}, interval="normal")
    for lift in decision.lifts.lifts:
        assert lift.high - lift.value == pytest.approx(norm.isf(0.05 / 4) * lift.standard_error)


def test_an_unreliable_estimate_decides_nothing():
    log = op.Log(reward=np.tile([5.0, 0.1, 4.0, 0.2], 500), propensity=0.5)
    decision = op.decide(log, {"inflated": np.tile([1.0, 0.5], 1000)})
    assert decision["inflated"].verdict == "cannot tell"
    assert "the probabilities are wrong" in decision["inflated"].reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name one as goal"),
        ({"goal": "revenu"}, "revenue"),
        ({"goal": "revenue", "guardrails": {"hides": 0.1}}, "hide"),
        ({"goal": "revenue", "guardrails": {"hide": -0.1}}, "guardrail on 'hide'"),
        ({"goal": "hide", "guardrails": ["hide"]}, "is the goal"),
        ({"goal": "hide", "interval": None}, "needs an interval"),
    ],
)
def test_mistakes(shop, options, message):
    with pytest.raises(op.InputError, match=message):
        op.decide(shop, arms(1), **options)


def test_ten_policies_and_three_metrics_take_one_pass(small_batches, tmp_path, monkeypatch):
    market = op.datasets.marketplace(3000, slots=1, lists=False, rng=0)
    market.frame.write_parquet(tmp_path / "log.parquet")
    policies = {f"{name} {copy}": f"p_{name}" for name in decisions.RANKERS for copy in (1, 2)}
    options = {
        "reward": ["click", "revenue", "hide"],
        "minimize": "hide",
        "propensity": "p_logger",
        "cluster": "user",
    }
    log = op.Log(tmp_path / "log.parquet", **options)
    passes = []
    reduce = log.source.reduce
    monkeypatch.setattr(log.source, "reduce", lambda *given: passes.append(1) or reduce(*given))
    streamed, in_memory = (
        op.decide(each, policies, goal="revenue", guardrails={"hide": 0.02, "click": 0.01})
        for each in (log, op.Log(market.frame, **options))
    )
    assert len(passes) == 1
    assert streamed.records() == in_memory.records()


def test_bad_rankers_do_not_ship(rng):
    bad, good, if_normal = np.mean([decisions.shipped("click", 50_000, rng) for _ in range(20)], 0)
    assert bad == 0
    assert good >= 0.8 * if_normal > 0


def test_it_is_saved(shop, tmp_path):
    decision = op.decide(shop, arms(1, 2), goal="revenue", guardrails={"hide": 0.1})
    decision.save(tmp_path / "decision.result")
    assert repr(op.load(tmp_path / "decision.result")) == repr(decision)
