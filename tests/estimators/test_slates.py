"""Slate estimators on rankers."""

from itertools import permutations

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from offpolicy.estimators import Balanced, IndependentIPW, PositionBased, PseudoInverse
from offpolicy.policies import PlackettLuce, TopK
from pytest import approx

MARKET = op.datasets.marketplace(30_000, n_items=300, rankers=["same", "best", "top"], rng=0)
LOGGER, BEST, TOP = map(MARKET.ranker, ["logger", "best", "top"])
LOG = MARKET.log(reward="dwell", propensity=LOGGER)


def value(log, policy, estimator):
    return op.evaluate(log, policy, estimator, interval=None).estimates[0].value


@pytest.mark.parametrize(("name", "ranker"), [("best", BEST), ("top", TOP)])
def test_each_estimator_takes_its_own_kind_of_probability(name, ranker):
    kinds = [
        (op.SNIPW(per_decision=True), "p"),
        (IndependentIPW(), "marginal"),
        (PseudoInverse(), "marginal"),
    ]
    for estimator, kind in kinds:
        by_columns = MARKET.log(reward="dwell", propensity=f"{kind}_logger")
        assert value(LOG, ranker, estimator) == approx(value(by_columns, f"{kind}_{name}", estimator))


def test_a_column_of_unknown_kind_is_refused_beside_a_ranker():
    for log, policy in [(MARKET.log(), BEST), (LOG, "p_best")]:
        for estimator in (IndependentIPW(), PseudoInverse(), PositionBased(MARKET.exposure)):
            with pytest.raises(op.InputError, match=r"which kind|every slot"):
                op.evaluate(log, policy, estimator)
    with pytest.raises(op.InputError, match="from the rankers"):
        op.evaluate(LOG, BEST, Balanced(IndependentIPW(), "p_logger"))


@pytest.mark.parametrize("discount", [1, 0.5])
@pytest.mark.parametrize("normalize", [False, True])
def test_position_based_is_exact_over_every_slate(discount, normalize):
    odds, worth, exposure = np.array([1.0, 2, 3, 4]), np.array([5.0, 1, 2, 7]), np.array([1, 0.5])
    slates = np.array(list(permutations(range(4), 2)))
    chances = odds[slates[:, 0]] / 10 * odds[slates[:, 1]] / (10 - odds[slates[:, 0]])
    candidates = np.tile(np.arange(4), (12, 1))
    log = op.Log(
        reward=worth[slates] * exposure,
        action=slates,
        propensity=PlackettLuce(candidates, np.tile(np.log(odds), (12, 1))),
        sample_weight=chances,
        discount=discount,
    )
    target = TopK(candidates, np.tile([9, 0, 8, 1], (12, 1)))
    assert value(log, target, PositionBased([2, 1], normalize=normalize)) == approx(5 + discount * 0.5 * 2)


def test_position_based_reorders_a_deterministic_logger():
    data = pl.DataFrame(
        {"r": [[1.0, 2.0]] * 50, "item": [["a", "b"]] * 50, "old": [[1, 0]] * 50, "new": [[0, 1]] * 50}
    )
    log = op.Log(data, reward="r", action="item", propensity=TopK("item", "old"))
    assert value(log, TopK("item", "new"), PositionBased([1, 0.5])) == approx(4 + 0.5)


def test_a_wrong_exposure_is_unreliable():
    found = op.evaluate(
        LOG, TOP, {"right": PositionBased([1, 0.6, 0.4]), "flat": PositionBased([1, 0.6, 0.6])}
    )
    assert found["right"].reliable
    assert found["right"].low < MARKET.truth["top"]["dwell"] < found["right"].high
    assert not found["flat"].reliable
    assert "slot 3 do not fit its exposure, given as 0.6" in " ".join(found["flat"].reasons)


def test_the_logger_against_itself_has_no_lift():
    for estimator in (IndependentIPW(), PositionBased(MARKET.exposure)):
        assert op.compare(LOG, {"itself": LOGGER}, estimator)["itself"].value == approx(0, abs=1e-9)


def test_pseudo_inverse_says_that_a_ranker_logs_dependent_slots():
    found = op.evaluate(LOG, BEST, PseudoInverse())["PseudoInverse"]
    assert not found.reliable
    assert "fills each slot independently" in " ".join(found.reasons)


def test_pseudo_inverse_is_exact_for_a_ranker_after_independent_slots():
    slates = np.array([(first, second) for first in range(3) for second in range(3)])
    reward = np.zeros((9, 2))
    reward[:, 1] = np.array([1, 2, 4])[slates[:, 0]] + np.array([10, 30, 70])[slates[:, 1]]
    log = op.Log(reward=reward, action=slates, propensity=op.Uniform(3))
    target = TopK(np.tile([0, 1, 2], (9, 1)), np.tile([0, 1, 2], (9, 1)))
    assert value(log, target, PseudoInverse()) == approx(4 + 30)


@pytest.mark.parametrize("exposure", [[], 0.5, [1, 0], [1, "a"], [1, 0.6]])
def test_a_bad_exposure_is_refused(exposure):
    with pytest.raises(op.InputError, match="exposure"):
        op.evaluate(LOG, TOP, PositionBased(exposure))


def test_few_matching_slates_with_no_click_do_not_refute_a_structure():
    market = op.datasets.marketplace(250_000, rankers=["top"], rng=0)
    matches = (pl.col("p_top").product().over("request")) > 0
    log = op.Log(
        market.frame.with_columns(click=pl.col("click") & ~matches),
        reward="click",
        propensity=LOGGER,
        action="item",
        episode="request",
        step="slot",
    )
    assert op.evaluate(log, TOP, PositionBased(market.exposure)).reliable
