"""Logs on which a plain interval claims too much or too little."""

import math

import interval_problems as problems
import numpy as np
import offpolicy as op
import polars as pl
import pytest
from interval_estimators import tied_statistic
from logs import weighted
from offpolicy import estimators as est
from pytest import approx
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def assert_mostly(outcomes, share=0.93):
    """Within two standard errors."""
    outcomes = list(outcomes)
    assert np.mean(outcomes) >= share - 2 * math.sqrt(share * (1 - share) / len(outcomes))


def test_a_revenue_loss_by_user_is_found(rng):
    case = problems.revenue((0.0075, 0.0125), True, 2_000_000, rng)
    default, normal = (
        op.compare(case.log, {"new": case.policy}, relative=True, interval=kind)["new"]
        for kind in ("auto", "normal")
    )
    assert default.verdict == "worse"
    assert default.high - default.low < 1.15 * (normal.high - normal.low)


def confounded(rng, rows=5000):
    """Always taking action 1 earns 0.25, and the logger 0.285."""
    x = rng.integers(2, size=rows)
    action = (rng.random(rows) < np.where(x, 0.9, 0.1)).astype(int)
    clicks = rng.random(rows) < np.array([[0.3, 0.2], [0.1, 0.3]])[x, action]
    return op.Log(reward=clicks, propensity=np.where(x == action, 0.9, 0.1), action=action, context=x)


@pytest.mark.parametrize(
    "estimator",
    [op.DM(LogisticRegression()), op.DRos(LogisticRegression()), op.DM(DecisionTreeClassifier())],
    ids=["wrong DM", "wrong DRos", "right DM"],
)
def test_a_models_bias_and_noise_are_allowed_for(estimator, rng):
    lifts = [
        op.compare(confounded(rng), {"one": op.Deterministic(1)}, estimator, rng=0)["one"] for _ in range(40)
    ]
    assert_mostly(covers(lift, -0.035) for lift in lifts)
    assert "better" not in {lift.verdict for lift in lifts}


def test_episodic_dm_with_a_right_model(rng):
    def estimate():
        action = rng.integers(2, size=(400, 3))
        log = op.Log(reward=action + rng.normal(size=action.shape), propensity=0.5, action=action)
        return op.evaluate(
            log, op.EpsilonGreedy(op.Deterministic(1), 0.4, 2), op.DM(LinearRegression()), rng=0
        )["DM"]

    assert_mostly(covers(estimate(), 2.4) for _ in range(30))


@pytest.mark.parametrize(
    "estimator",
    [
        est.LogSmoothing(),
        est.Replay(),
        op.DM(np.tile([0.9, 0.1], (500, 1))),
        op.DRos(LogisticRegression(), 1),
    ],
)
def test_the_logger_against_itself(estimator, rng):
    logger = op.EpsilonGreedy(op.Deterministic(1), 0.5, 2)
    action = (rng.random(500) < 0.75).astype(int)
    log = op.Log(reward=rng.random(500) < 0.2 + 0.5 * action, propensity=logger, action=action)
    lift = op.compare(log, {"same": logger}, estimator, rng=0)["same"]
    assert (lift.value, lift.verdict) == (approx(0, abs=1e-15), "cannot tell")


def test_replay_under_simpsons_paradox(rng):
    x = rng.integers(2, size=20_000)
    chance = np.where(x, 0.25, 0.75)
    action = (rng.random(20_000) < chance).astype(int)
    clicks = rng.random(20_000) < 0.8 * x + 0.2 * action
    log = op.Log(reward=clicks, propensity=np.where(action, chance, 1 - chance), action=action)
    lift = op.compare(log, {"one": op.Deterministic(1)}, est.Replay())["one"]
    assert lift.value < -0.05 and covers(lift, 0.1) and lift.verdict == "cannot tell"


def test_a_kernels_bias(rng):
    def estimate():
        action = rng.normal(size=5000)
        log = op.Log(
            reward=-(action**2), density=np.exp(-(action**2) / 2) / math.sqrt(2 * math.pi), action=action
        )
        return op.evaluate(log, op.policies.Kernel(np.zeros(5000), 0.5))["SNIPW"]

    estimates = [estimate() for _ in range(50)]
    assert_mostly(covers(each, 0) for each in estimates)
    assert max(each.high - each.low for each in estimates) < 0.35


def stopping(rng, count=20_000):
    """The logger goes on with probability 0.5 and the target with 0.8. Step 4 pays 1."""
    lengths = np.minimum(rng.geometric(0.5, count), 5)
    episode = np.repeat(np.arange(count), lengths)
    step = np.arange(len(episode)) - np.searchsorted(episode, episode)
    ratio = np.where(step == 4, 1, np.where(step + 1 == lengths[episode], 0.4, 1.6))
    log = op.Log(reward=step == 4, propensity=0.5, episode=episode, logger=episode % 2)
    return log, ratio / 2, 1.6**step * ratio


def test_marginal_weights_on_uneven_episodes(rng):
    def estimate():
        log, policy, weights = stopping(rng)
        return op.evaluate(log, policy, est.MarginalIPW(weights))["MarginalIPW"]

    estimates = [estimate() for _ in range(30)]
    assert_mostly(covers(each, 0.4096) and each.reliable for each in estimates)
    assert estimates[0].high - estimates[0].low < 0.07
    assert estimates[0].caveats == ("It assumes that the marginal weights are right.",)


def test_a_wrong_structure_is_refuted(rng):
    log, policy, weights = stopping(rng)
    estimate = op.evaluate(log, policy, est.MarginalIPW(np.ones(len(weights))))["MarginalIPW"]
    assert "speaks against assuming that the marginal weights are right" in estimate.reasons[0]


def test_a_wrapper_keeps_its_estimators_weights(rng):
    log, policy, weights = stopping(rng)
    inner = est.MarginalIPW(weights)
    plain, wrapped = op.evaluate(log, policy, [inner, est.VarianceWeighted(inner)]).estimates
    assert wrapped.diagnostics == plain.diagnostics


def test_balanced_is_judged_on_the_mixtures_weights(rng):
    logger = np.arange(4000) % 2
    action = np.where(logger, rng.integers(2, size=4000), 0)
    chances = {0: 1.0 - action, 1: np.full(4000, 0.5)}
    clicks = rng.random(4000) < 0.2 + 0.4 * action
    log = op.Log(reward=clicks, propensity=np.where(logger, 0.5, 1), action=action, logger=logger)
    estimate = op.evaluate(log, op.Deterministic(1), est.Balanced(op.IPW(), chances))["Balanced"]
    assert estimate.reliable and covers(estimate, 0.6)
    assert estimate.diagnostics.max_weight == 4


def test_dm_with_no_propensities_has_no_interval(rng):
    action = rng.integers(2, size=500)
    log = op.Log(reward=action + rng.normal(size=500), action=action)
    estimate = op.evaluate(log, op.Deterministic(2), op.DM(LinearRegression()))["DM"]
    assert math.isnan(estimate.low) and estimate.method is None
    assert "no propensities" in estimate.reasons[0]


@pytest.mark.parametrize("interval", ["auto", "guaranteed"])
def test_mass_on_an_action_that_was_never_logged(interval, rng, either_way, tmp_path):
    def estimate():
        action = rng.integers(10, size=2000)
        pl.DataFrame({"a": action, "r": rng.random(2000) < 0.9}).write_parquet(tmp_path / "log.parquet")
        log = op.Log(tmp_path / "log.parquet", reward="r", propensity=0.1, action="a")
        table = pl.DataFrame({"a": [0, 10], "probability": [0.9, 0.1]})
        return op.evaluate(log, op.PolicyTable(table, unlisted="zero"), interval=interval)["SNIPW"]

    estimates = [estimate() for _ in range(15)]
    assert all(covers(each, 0.82) for each in estimates)
    assert "The target puts 10.00% on actions that the log never shows, such as 10." in estimates[0].reasons
    assert estimates[0].diagnostics.uncovered_mass > 0.0999


def test_rare_actions_that_happen_to_be_absent_are_not_reported(rng):
    action = rng.integers(3000, size=2000)
    log = op.Log(reward=rng.random(2000) < 0.3, propensity=1 / 3000, action=action)
    assert op.evaluate(log, np.full((2000, 3000), 1 / 3000)).reliable


def test_a_lift_that_survives_missing_mass_keeps_its_verdict(rng):
    case = problems.clicks([1.4, 0.6], [0.5, 0.5], [0.0133, 0.0067], 1_000_000, rng)
    lift = op.compare(case.log, {"new": case.policy * 0.995}, relative=True)["new"]
    assert (lift.reliable, lift.verdict) == (False, "better")
    assert lift.low < 0.995 * 1.132 - 1 < lift.high
    assert op.compare(case.log, {"new": case.policy * 0.7}, relative=True)["new"].verdict == "cannot tell"


def test_a_float_column_of_zeros_proves_nothing():
    estimate = op.evaluate(op.Log(reward=np.zeros(500), propensity=0.5), 0.5)["SNIPW"]
    assert "Every logged return is the same" in estimate.reasons[0]


@pytest.mark.parametrize("statistic", [op.Mean(), op.CVaR(0.3)], ids=str)
def test_a_rare_loss_that_was_declared(statistic, rng):
    def verdict():
        case = problems.rare_loss(1000, rng)
        return op.compare(case.log, {"new": case.policy}, statistic=statistic, resamples=200, rng=0)[
            "new"
        ].verdict

    assert_mostly(verdict() != "better" for _ in range(40))


def test_a_policy_that_differs_on_few_rows(rng):
    def is_covered():
        case = problems.DESIGNED_ON["Small change"](50_000, rng)
        return covers(op.compare(case.log, {"new": case.policy})["new"], case.value - case.logger_value)

    assert_mostly(is_covered() for _ in range(100))


@pytest.mark.parametrize("name", ["Entropy, 40 equally likely values", "Variance, lognormal(0, 1.5)"])
def test_tied_risk_statistics(name, rng):
    assert_mostly((not tied_statistic(name, 3000, rng)[0] for _ in range(40)), 0.94)


def test_risk_statistics_still_find_a_true_lift(rng):
    is_favoured = rng.random(5000) < 0.5
    log = op.Log(reward=rng.integers(np.where(is_favoured, 3, 12)), propensity=0.5)
    for statistic in (op.Entropy(), op.Variance()):
        lift = op.compare(log, {"new": np.where(is_favoured, 0.9, 0.1)}, statistic=statistic, rng=0)["new"]
        assert lift.high < 0 and lift.method == "bootstrap"


@pytest.mark.parametrize("is_right", [False, True])
def test_estimated_propensities_must_balance_the_context(is_right, rng):
    x = rng.normal(size=20_000)
    action = (rng.random(20_000) < 1 / (1 + np.exp(0.5 - 0.3 * x**2))).astype(int)
    context = {"x": x, "square": x**2} if is_right else {"x": x}
    propensity = op.EstimatedPropensity(LogisticRegression())
    log = op.Log(context, reward=x**2 / 2, propensity=propensity, action=action, context=list(context))
    lift = op.compare(log, {"one": op.Deterministic(1)}, rng=0)["one"]
    assert lift.verdict == "cannot tell"
    assert lift.reasons == (
        ()
        if is_right
        else ("The estimated propensities do not balance the square of 'x', so their model is wrong.",)
    )


def test_propensities_at_the_floor_are_counted(rng):
    action = (rng.random(2000) < 0.1).astype(int)
    propensity = op.EstimatedPropensity(LogisticRegression(), floor=0.3)
    log = op.Log(reward=rng.random(2000), propensity=propensity, action=action)
    assert f"{action.sum()} estimated propensities lie at their floor" in repr(
        op.evaluate(log, op.Uniform(2))
    )


@pytest.mark.parametrize("leaks", [False, True])
def test_the_logged_items_features_as_context(leaks, rng):
    quality = np.linspace(0, 1, 20)
    action = rng.integers(20, size=20_000)
    context = quality[action] if leaks else rng.random(20_000)
    log = op.Log(
        reward=quality[action] + 0.1 * rng.normal(size=20_000),
        propensity=0.05,
        action=action,
        context=context,
    )
    policy = np.tile(quality / quality.sum(), (20_000, 1))
    estimate = op.evaluate(log, policy, op.DR(DecisionTreeRegressor(max_depth=5)), rng=0)["DR"]
    assert any("the logged item's features" in reason for reason in estimate.reasons) == leaks


def test_segments_that_the_action_affects(rng):
    def is_honest():
        action = rng.integers(2, size=2000)
        stays = rng.random(2000) < np.where(action, 0.6, 0.5)
        log, policy = weighted(np.where(action, 1.6, 0.4), 5 + rng.normal(size=2000))
        estimate = op.evaluate(log, policy, by=stays)["IPW", True]
        return covers(estimate, 5) or not estimate.reliable

    assert_mostly(is_honest() for _ in range(100))


def test_four_in_five_comparisons_settle_at_the_size_given(rng):
    def lift(rows):
        case = problems.clicks([1.4, 0.6], [0.5, 0.5], [0.055, 0.045], rows, rng)
        return op.compare(case.log, {"new": case.policy})["new"]

    pilot = min((lift(2000) for _ in range(100)), key=lambda each: abs(each.value - 0.002))
    settled = np.mean([lift(int(2000 * pilot.more_data)).verdict == "better" for _ in range(300)])
    assert settled == approx(0.8, abs=0.08)
