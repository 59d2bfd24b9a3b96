"""Summaries that 0.1.0 and 0.2.0 saved open, and merge with new ones."""

from pathlib import Path

import numpy as np
import offpolicy as op
import pytest
from logs import POLICY, PREDICTIONS, frame, log_of, numbers

SAVED = Path(__file__).parents[1] / "saved"


def saved_log(rewards):
    return op.Log(
        {"r": rewards, "p": [0.5, 0.5, 0.25, 0.5], "t": [1, 0, 0.5, 0.5]},
        reward="r",
        propensity="p",
        reward_range=(0, 1),
    )


def test_a_version_1_summary_opens_and_merges():
    """The file holds `summarize(saved_log([1, 1, 0, 1]), "t", resamples=50, edges="data")`."""
    old = op.Summary.load(SAVED / "version-1.summary")
    assert numbers(old.evaluate())[:, 0] == pytest.approx([0.75, 0.6])
    total = old + op.summarize(saved_log([0, 0, 0, 1]), "t", resamples=50, edges=old)
    for interval in ("auto", "bootstrap", "guaranteed"):
        assert numbers(total.evaluate(interval=interval))[:, 0] == pytest.approx([0.5, 0.4])
    assert total.distribution().variance() == pytest.approx(0.24)


def by_country(data):
    policies = {"new": "t", "flat": 0.25}
    return op.summarize(log_of(data, reward_range=(0, 1)), policies, by="country", resamples=40, rng=0)


def with_a_ratio(data):
    return op.summarize(
        log_of(data, reward={"r": "r", "ratio": op.Ratio("r", "click")}, reward_range=(0, 1)), "t"
    )


def by_cluster(data):
    units = {"episode": "episode", "step": "step", "horizon": 5, "cluster": "episode", "max_cluster_size": 1}
    estimators = [op.SNIPW(per_decision=True), op.DR(PREDICTIONS)]
    return op.summarize(log_of(data, reward_range=(0, 1), **units), POLICY, estimators, disjoint=True)


@pytest.mark.parametrize("interval", ["normal", "guaranteed"])
@pytest.mark.parametrize(
    ("name", "summarize"), [("segments", by_country), ("ratios", with_a_ratio), ("clusters", by_cluster)]
)
def test_segments_ratios_and_clusters(name, summarize, interval, tmp_path):
    """Each file holds its function's summary of `frame(600).filter(source=0)`."""
    data = frame(600)
    old = op.load(SAVED / f"version-1-{name}.summary")
    new = summarize(data.filter(source=1))
    (old + new).save(tmp_path / "total")
    whole = numbers(summarize(data).evaluate(interval=interval))
    for total in (op.load(tmp_path / "total"), new + old):
        assert numbers(total.evaluate(interval=interval)) == pytest.approx(whole, rel=1e-9)
    alone = summarize(data.filter(source=0)).evaluate(interval=interval)
    assert repr(old.evaluate(interval=interval)) == repr(alone)
    with pytest.raises(op.InputError, match="count twice"):
        old + summarize(data.filter(source=0))


def test_old_replicates_merge_with_new_ones():
    data = frame(600)
    total = op.load(SAVED / "version-1-segments.summary") + by_country(data.filter(source=1))
    bootstrap, normal = (
        numbers(total.evaluate(interval=kind, confidence=0.8)) for kind in ("bootstrap", "normal")
    )
    assert np.diff(bootstrap[:, 1:]).mean() == pytest.approx(np.diff(normal[:, 1:]).mean(), rel=0.2)
