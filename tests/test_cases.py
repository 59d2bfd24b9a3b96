"""Small inputs on which other tools go wrong, each with its value worked by hand."""

import math

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import weighted
from pytest import approx
from sklearn.linear_model import LogisticRegression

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


def test_each_resample_is_normalised():
    log, policy = weighted([0.2, 0.2, 1.8, 1.8], np.ones(4))
    found = op.evaluate(log, policy, interval="bootstrap", confidence=0.9999, resamples=30_000, rng=0)[
        "SNIPW"
    ]
    assert (found.low, found.high, found.method) == (1, 1, "percentile")
    assert np.all(op.distribution(log, policy).replicates([op.Mean()], 500, 0)[1] == 1)


def test_episodes_of_different_lengths():
    log, policy = weighted([2, 0.5, 2], [1, 1, 2], episode=[0, 1, 1])
    assert values(op.evaluate(log, policy, PER_DECISION)) == approx(
        {"IPW": 2.5, "SNIPW": 5 / 3, "PDIPW": 2.25, "PDSNIPW": 5 / 3}
    )


@pytest.mark.parametrize(
    ("steps", "propensity", "target"), [(20, 0.5, 0.1), (1100, 0.5, 0.5), (1100, 0.5, 0.1), (1100, 0.25, 1.0)]
)
def test_long_products_neither_vanish_nor_overflow(steps, propensity, target):
    rewards = np.zeros((6, steps))
    rewards[:, -1] = 1
    log = op.Log(reward=rewards, propensity=np.full(rewards.shape, propensity))
    found = values(op.evaluate(log, target, PER_DECISION))
    assert (found["SNIPW"], found["PDSNIPW"], op.distribution(log, target).mean()) == approx((1, 1, 1))
    assert found["IPW"] == 1 or propensity != target


def test_extreme_weights_keep_their_ratios():
    policy = np.full((2, 2000), 0.05)
    policy[1, 7] = 0.15
    log = op.Log(reward=np.array([[0.0], [4.0]]) * np.eye(2000)[-1], propensity=0.5)
    assert op.evaluate(log, policy)["SNIPW"].value == approx(3)
    assert op.distribution(log, policy).cdf(0) == approx(0.25)


def test_the_cdf_is_exact():
    found = op.distribution(*weighted(np.ones(4), [1, 2, 3, 4]))
    assert (found.cdf(0.5), found.cdf(1), found.mean(), found.cvar(0.5), found.cvar(0.5, "upper")) == (
        0,
        0.25,
        2.5,
        1.5,
        3.5,
    )


@pytest.mark.parametrize("repeats", [1, 7, 1000])
def test_the_boundary_atom_counts_in_part_and_ties_merge(repeats):
    found = op.distribution(*weighted(np.ones(4 * repeats), np.tile([0, 1, 2, 3], repeats)))
    assert (found.cvar(0.3), found.entropy(), found.quantile(0.5)) == approx((1 / 6, math.log(4), 1))
    np.testing.assert_allclose(found.pmf(), [[0, 1, 2, 3], [0.25] * 4])


def test_log_propensities():
    assert op.evaluate(op.Log(reward=[1.0], log_propensity=[math.log(0.5)]), 0.25)["IPW"].value == approx(0.5)


def test_switch_above_every_weight_is_dr(rng):
    log, policy = weighted(rng.exponential(size=50), rng.random(50))
    model = op.Predictions(rng.random(50), rng.random(50))
    found = op.evaluate(log, policy, [op.DR(model), op.SwitchDR(model, tau=100)])
    assert found["DR"].value == found["SwitchDR"].value


def test_an_estimate_out_of_range_is_kept_and_flagged():
    log, policy = weighted([2], [0], reward_range=(0, 1))
    with pytest.warns(op.ReliabilityWarning, match="outside the range"):
        found = op.evaluate(log, policy, [op.DR(op.Predictions([1], [1]))])["DR"]
    assert found.value == -1
    assert not found.reliable


@pytest.mark.parametrize("ids", [["d", "b", "c", "a"], [1, 2, 3, 4], [70, 10, 3_000_000_000, -5]])
def test_ids_are_not_positions(ids, rng):
    action, reward, context = rng.choice([0, 1, 3], 300), rng.integers(2, size=300), rng.normal(size=(300, 2))
    dense, q, shares = rng.dirichlet(np.ones(4), 300), rng.random((300, 4)), [0.1, 0.2, 0.3, 0.4]

    def results(names, declared):
        names = np.array(names)
        log = op.Log(
            reward=reward,
            propensity=np.full(300, 1 / 3),
            action=names[action],
            actions=declared,
            context=context,
        )
        policies = {
            "dense": dense,
            "uniform": op.Uniform(4),
            "one": op.Deterministic(names[dense.argmax(1)]),
            "table": op.PolicyTable({"action": names, "probability": shares}),
        }
        found = op.evaluate(
            log, policies, {"IPW": op.IPW(), "given": op.DR(q), "fitted": op.DR(LogisticRegression())}, rng=0
        )
        return [own.value for own in found.estimates]

    assert results(ids, ids) == approx(results(range(4), None))


def test_no_click_is_not_certainty():
    found = op.evaluate(op.Log(reward=np.zeros(35), propensity=np.full(35, 0.5)), 0.5)["IPW"]
    assert (found.low, found.high) == approx((0, 1 - 0.025 ** (1 / 35)), abs=1e-5)


def test_no_overlap():
    log = op.Log(reward=[0.2, 0.5, 0.1], propensity=[0.5] * 3, reward_range=(0, 1))
    for call in (op.evaluate, op.distribution):
        with pytest.raises(op.InputError, match="no overlap"):
            call(log, 0.0)
    found = op.evaluate(log, 0.0, [op.IPW()])["IPW"]
    assert (found.low, found.high, found.reliable) == (0, 1, False)


def test_a_constant_log_with_no_range_claims_nothing():
    found = op.evaluate(*weighted(np.ones(500), np.full(500, 0.3)))["SNIPW"]
    assert (found.low, found.high, found.method) == (-math.inf, math.inf, "approximate")


def test_clusters_restore_coverage(rng):
    hits = np.zeros(2)
    for _ in range(400):
        clicks = rng.random((200, 50)) < rng.beta(0.5, 4.5, (200, 1))
        for place, cluster in enumerate([np.arange(200).repeat(50), None]):
            found = op.evaluate(op.Log(reward=clicks.ravel(), propensity=0.5, cluster=cluster), 0.5)["IPW"]
            hits[place] += found.low <= 0.1 <= found.high
    assert hits[0] / 400 > 0.93
    assert hits[1] / 400 < 0.65


@pytest.mark.parametrize("rewards", [np.full(99, 2.5), np.repeat([1, 2, 3], [20, 160, 20])])
def test_degenerate_bca_gives_marked_percentiles(rewards):
    found = op.distribution(*weighted(np.ones(len(rewards)), rewards)).bounds(
        [op.Quantile(0.5)], method="bootstrap", rng=0
    )[op.Quantile(0.5)]
    assert (found.low, found.high, found.method, found.reliable) == (
        np.median(rewards),
        np.median(rewards),
        "percentile",
        False,
    )


def test_bca_on_two_million_rows(rng):
    rewards = rng.normal(size=2_000_000)
    found = op.distribution(op.Log(reward=rewards, propensity=0.5), 0.5).bounds(
        [op.Mean()], method="bootstrap", resamples=1000, rng=0
    )[op.Mean()]
    assert found.high - found.low == approx(2 * 1.96 / math.sqrt(len(rewards)), rel=0.15)


@pytest.mark.parametrize("interval", ["auto", "normal", "bootstrap", "guaranteed", "anytime", "cressie-read"])
def test_negative_rewards(interval, rng):
    log, policy = weighted(rng.choice([0.5, 1.5], 400), rng.uniform(-9, -3, 400), reward_range=(-9, -3))
    found = op.evaluate(log, policy, interval=interval, rng=0)["SNIPW"]
    assert -9 <= found.low < found.value < found.high <= -3


GOOD = {
    "r": [0.0, 1.0, 0.5, 1.0],
    "p": [0.5] * 4,
    "t": [0.5] * 4,
    "a": ["x", "y", "x", "y"],
    "e": [1, 1, 2, 2],
    "s": [0, 1, 0, 1],
}


@pytest.mark.parametrize(
    ("column", "value", "shown", "log_options", "options"),
    [
        ("r", math.nan, "NaN", {}, {}),
        ("r", None, "missing", {}, {}),
        ("r", math.inf, "inf", {}, {}),
        ("p", 0.0, "0.0", {}, {}),
        ("p", 50.0, "50.0", {}, {}),
        ("p", -0.127, "-0.127", {}, {}),
        ("p", 0.01, "0.01", {"min_propensity": 0.1}, {}),
        ("t", 1.5, "1.5", {}, {}),
        ("r", 7.0, "7.0", {"reward_range": (0, 1)}, {}),
        (
            "a",
            "z",
            "'z'",
            {"action": "a"},
            {"policy": op.PolicyTable({"a": ["x", "y"], "probability": [0.5, 0.5]})},
        ),
        ("a", None, "missing", {"action": "a"}, {"policy": op.Uniform(2)}),
        ("s", 0, "0", {"episode": "e", "step": "s"}, {}),
        ("e", None, "missing", {"cluster": "e"}, {}),
    ],
)
def test_a_refusal_names_the_column_row_value_and_count(column, value, shown, log_options, options):
    frame = pl.DataFrame(GOOD | {column: [value if row % 2 else own for row, own in enumerate(GOOD[column])]})
    with pytest.raises(op.InputError) as error:
        op.evaluate(op.Log(frame, reward="r", propensity="p", **log_options), **{"policy": "t"} | options)
    assert f"column {column!r}" in str(error.value)
    assert f"is {shown} in row 1 (2 bad rows in all)" in str(error.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: op.evaluate(
                op.Log(reward=[1, 0], propensity=0.5, action=[0, 1]), [[0.5, 0.5], [0.5, 0.2]]
            ),
            "sum to 1, but is 0.7 in row 1",
        ),
        (
            lambda: op.evaluate(
                op.Log(reward=[1, 0], propensity=0.5, action=[0, 1]), [[0.5, 0.5], [-0.5, 1.5]]
            ),
            "is -0.5 in row 1",
        ),
        (
            lambda: op.evaluate(op.Log(reward=[1, 0], propensity=0.5, action=[1, 2]), [[0.5, 0.5]] * 2),
            "actions=.* is 2 in row 1",
        ),
        (
            lambda: op.evaluate(op.Log(reward=[1, 0, 1], propensity=0.5, action=[4, 5, 6]), op.Uniform(2)),
            "at most 2 values",
        ),
        (lambda: op.Log(reward=[1, 0], propensity=[0.5]), r"propensity has shape \(1,\)"),
        (lambda: op.evaluate(op.Log(reward=[1, 0], propensity=0.5), [0.5] * 3), r"policy has shape \(3,\)"),
        (lambda: op.Log(reward=[], propensity=[]), "empty"),
        (
            lambda: op.evaluate(*weighted([1, 8, 9], [0, 1, 0]), max_weight=5),
            r"max_weight=5, but is 8.0 in row 1 \(2 bad",
        ),
        (lambda: op.Log({"click": [1]}, reward="clik"), "Did you mean 'click'"),
        (lambda: op.Log(reward=np.ma.array([1, 0], mask=[0, 1]), propensity=0.5), "row 1"),
        (lambda: op.Log(reward=[[0, 1], [1, math.nan]], propensity=0.5), r"episode 1, step 1"),
        (lambda: op.Log(reward=[1, 0, 1], propensity=0.5, episode=[1, 1, 1], horizon=2), "horizon=2"),
        (
            lambda: op.Log(reward=[1, 0], propensity=0.5, episode=[1, 1], cluster=[1, 2]),
            "one value through an episode",
        ),
        (
            lambda: op.Log(reward=[1, 0], propensity=0.5, episode=[1, 1], sample_weight=[1, 2]),
            "one value through the episode",
        ),
        (
            lambda: op.evaluate(op.Log(reward=[1, 0], propensity=0.5, episode=[1, 1]), 0.5, by=[1, 2]),
            "one value through an episode",
        ),
    ],
)
def test_other_refusals(call, message):
    with pytest.raises(op.InputError, match=message):
        call()


def test_a_long_log_is_checked_by_the_pass_that_reads_it():
    rewards = np.zeros(300_000)
    rewards[[250_000, 299_999]] = np.nan
    with pytest.raises(op.InputError, match=r"row 250000 \(2 bad rows"):
        op.evaluate(op.Log(reward=rewards, propensity=0.5), 0.5)
