"""The distribution of returns in a count model."""

import numpy as np
import offpolicy as op
import pytest
from markov import POLICY, TARGET, counted_value, log_of, play
from offpolicy.risk.cdf import StepCDF
from problems import band_covers

TABULAR = op.Tabular()


def test_by_hand():
    columns = {
        "id": [0, 1, 1, 2, 2],
        "s": [0, 0, 1, 0, 1],
        "a": [0, 1, 0, 1, 0],
        "r": [0.1, 0.1, 0.2, 0.1, 4],
    }
    log = op.Log(columns, reward="r", action="a", context="s", episode="id")
    found = op.distribution(log, op.PolicyTable.from_array([[0.2, 0.8], [1, 0]]), model=TABULAR, rng=0)
    values, probabilities = found.pmf()
    assert values.tolist() == [0.1, 0.3, 4.1]
    assert probabilities == pytest.approx([0.2, 0.4, 0.4], abs=0.005)


def test_its_mean_is_fqes(rng):
    columns = play(300, 10, rng, noise=1)
    found = op.distribution(log_of(columns, horizon=30, discount=0.9), POLICY, model=TABULAR, rng=0)
    assert found.mean() == pytest.approx(counted_value(columns, 30, 0.9), abs=0.03)
    assert found.plot().lines


def test_bounds_and_band_cover_on_cut_episodes(rng):
    fresh = play(100_000, 30, rng, TARGET, noise=0.5)
    truth = StepCDF(np.sort(np.bincount(fresh["id"], fresh["r"])), np.ones(100_000))
    statistics = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.1), op.IQR()]
    covered = np.zeros(2)
    means = []
    for _ in range(20):
        found = op.distribution(
            log_of(play(1000, 10, rng, noise=0.5), horizon=30), POLICY, model=TABULAR, rng=rng
        )
        bounds = found.bounds(statistics)
        assert bounds.reliable
        means.append(bounds[op.Mean()])
        holds = all(each.low <= truth.statistic(statistic) <= each.high for statistic, each in bounds.items())
        covered += holds, band_covers(found.band(), truth)
    assert covered.min() >= 17
    # Five normal intervals that hold together are 5.2 deviations wide.
    assert np.mean([each.high - each.low for each in means]) < 2 * 5.2 * np.std(
        [each.value for each in means]
    )


def test_it_gives_no_guarantee(rng):
    log = log_of(play(50, 10, rng), horizon=10)
    with pytest.raises(op.InputError, match="method cannot be 'guaranteed'"):
        op.distribution(log, POLICY, model=TABULAR).bounds(op.Mean(), method="guaranteed")
    with pytest.raises(op.InputError, match="must be Tabular"):
        op.distribution(log, POLICY, model="counts")
