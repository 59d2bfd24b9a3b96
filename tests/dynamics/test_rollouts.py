"""Rollouts on a walk along a line, which earns its place at each step and ends past a wall."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from markov import estimate
from offpolicy.estimators import Rollouts
from offpolicy.policies import ClassifierPolicy, FunctionPolicy
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

WALL = 1.5
LINEAR = LinearRegression()


def chances(place, share):
    """Steps right with this probability while it is left of 0.5, and else left."""
    right = np.where(place < 0.5, share, 1 - share)
    return np.column_stack([1 - right, right])


def policy(share):
    return FunctionPolicy(lambda frame: chances(frame["x"].to_numpy(), share), ["x"])


def walk(episodes, steps, share, rng):
    live, place, parts = np.arange(episodes), rng.normal(0, 0.3, episodes), []
    for step in range(steps):
        right = chances(place, share)[:, 1]
        action = (rng.random(len(live)) < right).astype(int)
        following = 0.9 * place + 0.6 * action - 0.3 + rng.normal(0, 0.1, len(live))
        ended = abs(following) > WALL
        propensity = np.where(action, right, 1 - right)
        parts.append(
            pl.DataFrame(
                {
                    "id": live,
                    "t": step,
                    "x": place,
                    "a": action,
                    "p": propensity,
                    "next": following,
                    "ended": ended,
                }
            )
        )
        live, place = live[~ended], following[~ended]
    return pl.concat(parts).with_columns(r=pl.col("x") + 1)


def log_of(frame, **options):
    roles = {"reward": "r", "propensity": "p", "action": "a", "context": "x", "episode": "id", "step": "t"}
    return op.Log(frame, **roles | {"terminated": "ended", "next_context": "next", "horizon": 30} | options)


@pytest.fixture(scope="module")
def truth():
    return walk(50_000, 30, 0.8, np.random.default_rng(1))["r"].sum() / 50_000


def test_known_parts_by_hand():
    log = op.Log(
        reward=np.zeros((4, 2)),
        action=np.full((4, 2), 3),
        context=np.zeros((4, 2, 2)),
        discount=0.5,
        horizon=10,
        terminated=np.zeros(4),
    )
    known = Rollouts(lambda s, a: s + a[:, None], lambda s, a, after: after[:, 1], lambda s: s[:, 0] > 8)
    assert estimate(log, op.Deterministic(always=3), known).value == pytest.approx(3 + 6 / 2 + 9 / 4)


def test_learned_parts_go_on_from_cuts(truth, rng):
    logs = [log_of(walk(300, 15, 0.5, rng)) for _ in range(10)]
    found = [
        estimate(log, policy(0.8), Rollouts(LINEAR, LINEAR, episodes=500, refits=6), rng=rng) for log in logs
    ]
    assert sum(each.reliable and each.low < truth < each.high for each in found) >= 8
    assert np.mean([each.high - each.low for each in found]) < 0.1 * truth


def test_files_give_the_same(rng, tmp_path, either_way):
    frame = walk(200, 15, 0.5, rng)
    frame.write_csv(tmp_path / "log.csv")
    rollouts = Rollouts(LINEAR, LINEAR, lambda states: abs(states[:, 0]) > WALL, refits=0)
    values = [estimate(log_of(data), policy(0.8), rollouts).value for data in (frame, tmp_path / "log.csv")]
    assert values[0] == pytest.approx(values[1], rel=0.02)


def test_a_classifier_is_a_policy(rng):
    frame = walk(300, 15, 0.5, rng)
    places = frame.select("x").to_numpy()
    greedy = ClassifierPolicy(
        LogisticRegression(C=1e6).fit(places, (places[:, 0] < 0.5).astype(int)), greedy=True
    )
    values = [
        estimate(log_of(frame), each, Rollouts(LINEAR, refits=0)).value for each in (greedy, policy(1.0))
    ]
    assert values[0] == pytest.approx(values[1], rel=0.02)


def test_a_true_lift_of_0(rng):
    policies = {"same": policy(0.5), "better": policy(0.8)}
    lifts = op.compare(log_of(walk(500, 30, 0.5, rng)), policies, Rollouts(LINEAR, LINEAR, refits=8), rng=0)
    assert lifts["same"].low < 0 < lifts["same"].high
    assert lifts["better"].verdict == "better"


@pytest.mark.parametrize(
    "wrong", [Rollouts(DummyRegressor(), LINEAR, refits=5), Rollouts(LINEAR, DummyRegressor(), refits=5)]
)
def test_a_wrong_part_is_unreliable(wrong, truth, rng):
    found = estimate(log_of(walk(3000, 15, 0.5, rng)), policy(0.8), wrong)
    assert abs(found.value - truth) > 3 and not found.reliable


def test_states_beyond_the_log_are_unsupported(rng):
    log = log_of(walk(300, 2, 0.5, rng).filter(pl.col("x").abs().max().over("id") < 0.6))
    found = estimate(log, op.Deterministic(always=1), Rollouts(LINEAR, LINEAR, refits=5))
    assert "too little" in " ".join(found.reasons)


def test_refusals(rng):
    frame = walk(20, 5, 0.5, rng)
    for given, rollouts, message in [
        (chances(frame["x"].to_numpy(), 0.8), Rollouts(LINEAR), "asks the policy about new states"),
        (op.Uniform(3), Rollouts(LINEAR), "never shows"),
        (op.Uniform(2), Rollouts("linear"), "estimator object or a function"),
        (op.Uniform(2), Rollouts(lambda states, actions: actions), r"shape \(2000, 1\)"),
    ]:
        with pytest.raises(op.InputError, match=message):
            op.evaluate(log_of(frame), given, rollouts)
    with pytest.raises(
        op.InputError, match="next_context column 'next' must be finite for Rollouts, but is missing"
    ):
        op.evaluate(
            log_of(frame.with_columns(next=pl.lit(None, pl.Float64))), op.Uniform(2), Rollouts(LINEAR)
        )
