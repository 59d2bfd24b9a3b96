"""The blend, against its formulas on each row's influence values."""

import blending
import interval_problems
import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of, numbers, weighted
from numpy.testing import assert_allclose
from offpolicy import estimators as est
from pytest import approx

MODEL = op.Predictions("q", "v")


def members(w, r, q, v):
    """Each one's estimate and influence values, the unbiased ones first."""
    rows = len(w)

    def normalised(weights, q, v):
        residual = np.average(r - q, weights=weights)
        return v.mean() + residual, (v - v.mean()) / rows + weights * (r - q - residual) / weights.sum()

    nothing = np.zeros(rows)
    unbiased = [
        (np.mean(w * r), (w * r - np.mean(w * r)) / rows),
        normalised(w, nothing, nothing),
        normalised(w, q, v),
    ]
    return [
        *unbiased,
        (v.mean(), (v - v.mean()) / rows),
        *(normalised(np.minimum(w, c), q, v) for c in (2, 8, 32, 128)),
    ]


def blended(estimates, influences, effective):
    covariance = np.cov(influences) * influences.shape[1]
    among = covariance[:3, :3]
    shares = np.linalg.solve(among + np.diag(np.diag(among)) / effective, np.ones(3))
    shares /= shares.sum()
    anchor = shares @ estimates[:3]
    variance = shares @ among @ shares
    with_anchor = covariance[3:, :3] @ shares
    distance = estimates[3:] - anchor
    saving = np.maximum(variance - with_anchor, 0)
    noise = variance - 2 * with_anchor + np.diag(covariance)[3:]
    steps = np.minimum(1, saving / (noise + effective / (effective + 300) * distance**2))
    return anchor + np.sum(steps * saving * steps * distance) / np.sum(steps * saving), np.sqrt(variance)


@pytest.mark.parametrize("is_lift", [False, True])
@pytest.mark.parametrize("by_user", [False, True])
def test_it_follows_the_formulas(is_lift, by_user, rng):
    z, x, noise = rng.normal(size=(3, 3000))
    w = np.exp(1.3 * z - 1.3**2 / 2)
    r, q, v = 0.3 * z + x + noise, 0.2 * z + x, 0.26 + x
    users = rng.permutation(3000) // 3 if by_user else np.arange(3000)
    estimates, influences = map(np.array, zip(*members(w, r, q, v), strict=True))
    if is_lift:
        estimates, influences = estimates - r.mean(), influences - (r - r.mean()) / 3000
    influences = np.array([np.bincount(users, each) for each in influences])
    expected = blended(estimates, influences, w.sum() ** 2 / np.sum(np.bincount(users, w) ** 2))

    log, policy = weighted(w, r, cluster=users if by_user else None)
    auto = op.Auto(op.Predictions(q, v))
    (result,) = (
        op.compare(log, {"new": policy}, auto) if is_lift else op.evaluate(log, policy, auto)
    ).estimates
    assert (result.value, result.standard_error) == approx(expected, rel=1e-6)
    assert np.dot(list(result.shares.values()), estimates) == approx(result.value)
    assert result.low < result.value < result.high and "It blends" in repr(result)


def test_ipw_is_dropped_if_the_mean_weight_is_off(rng):
    weights = 0.8 * rng.lognormal(-0.125, 0.5, 5000)
    estimate = op.evaluate(*weighted(weights, 1 + rng.normal(size=5000)), op.Auto())["Auto"]
    assert estimate.shares["IPW"] == 0 and estimate.value == approx(1, abs=0.06)


@pytest.mark.parametrize(
    "declared", [{}, {"cluster": "user"}, {"episode": "episode", "step": "step", "horizon": 5}]
)
def test_it_streams_merges_and_goes_by_segment(declared, small_batches, tmp_path):
    data = frame()
    data.write_parquet(tmp_path / "log.parquet")
    auto = op.Auto(MODEL)
    whole = op.evaluate(log_of(data, **declared), "t", auto, by="country")
    streamed = op.evaluate(log_of(tmp_path / "log.parquet", **declared), "t", auto, by="country")
    parts = data.with_columns(part=pl.col("user").str.slice(-1)).partition_by("part")
    merged = sum(
        op.summarize(log_of(part, **declared), "t", auto, by="country", disjoint=True) for part in parts
    )
    alone = op.evaluate(log_of(data.filter(country="DE"), **declared), "t", auto)
    for result in (streamed, merged.evaluate()):
        assert_allclose(numbers(result), numbers(whole), rtol=1e-7)
    assert_allclose(numbers(alone), numbers(whole)[:1], rtol=1e-7)


def test_a_wrapper_and_ieoe_get_the_same_blend():
    log = log_of(frame())
    plain, wrapped = op.evaluate(
        log, "t", [op.Auto(MODEL), est.Balanced(op.Auto(MODEL), "p")], by="country"
    ).values()
    assert_allclose(numbers(wrapped)[:, 0], numbers(plain)[:, 0], rtol=1e-9)
    study = op.ieoe(op.Task(log, "t", 0.5), [op.Auto(MODEL), op.SNDR(MODEL)], seeds=20, rng=0)
    assert not study.failures and np.corrcoef(study.estimates.T)[0, 1] > 0.9


def test_a_useless_model_beside_a_good_one_costs_nothing(rng):
    log = log_of(frame().with_columns(noise=rng.random(3000), half=0.5))
    useless = op.Predictions("noise", "half")
    estimators = {"good": op.Auto(MODEL), "useless": op.Auto(useless), "both": op.Auto(useless, MODEL)}
    good, useless, both = op.evaluate(log, "t", estimators).estimates
    assert both.standard_error == approx(good.standard_error, rel=0.01)
    assert both.standard_error < 0.95 * useless.standard_error
    assert {"SNDR 1", "SNDR 2", "DM 2", "SNDR 2 clipped at 8"} < both.shares.keys()


def test_degenerate_logs():
    assert op.evaluate(op.Log(reward=[0.3], propensity=0.5), 0.25, op.Auto())["Auto"].value == 0.3
    log = op.Log(reward=np.arange(100) % 3 == 0, propensity=0.5)
    assert op.evaluate(log, 0.5, op.Auto())["Auto"].value == approx(0.34)
    assert op.compare(log, {"same": 0.5}, op.Auto())["same"].value == approx(0, abs=1e-12)
    with pytest.raises(op.InputError, match="no bootstrap"):
        op.evaluate(log, 0.5, op.Auto(), interval="bootstrap")


def test_a_wrong_model_and_a_true_lift_of_zero(rng):
    trials = [blending.further_trial(interval_problems.tied_policies, 2000, True, rng) for _ in range(150)]
    _, _, covers, width = np.mean(trials, 0)
    assert covers >= 0.93 - 2 * np.sqrt(0.93 * 0.07 / 150)
    assert width < 1.15


def test_it_beats_snipw_on_rare_clicks_with_heavy_weights(rng):
    errors = np.mean([blending.trial("click200", 1, 3000, rng) for _ in range(15)], 0)
    ratios = errors[:, blending.NAMES.index("Auto")] / errors[:, blending.NAMES.index("SNIPW")]
    assert blending.geometric_mean(ratios) < 0.7
