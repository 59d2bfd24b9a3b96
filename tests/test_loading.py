"""Every result is saved and opened whole."""

import datetime
import pickle

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, PREDICTIONS, frame, log_of

DATA = frame(400).with_columns(day=pl.date(2027, 1, 1 + pl.col("source")))
LOG = log_of(DATA, reward_range=(0, 1))
CAUTIOUS = op.risk.Spectral(np.sqrt)


def study():
    return op.ieoe(op.Task(LOG, "t", 0.5), [op.IPW(op.Choice(1, 2)), op.SNIPW()], seeds=3, rng=0)


RESULTS = {
    "evaluation": lambda: op.evaluate(
        LOG, POLICY, [op.IPW(), op.SwitchDR(PREDICTIONS)], by=["day", "country"]
    ),
    "unreliable": lambda: op.evaluate(log_of(DATA[:40], episode="episode"), {("a", 1): "t", 2.5: 0.5}),
    "no interval": lambda: op.evaluate(LOG, "t", interval=None),
    "selection": lambda: op.evaluate(LOG, "t", by="country")["DE"],
    "estimate": lambda: op.evaluate(LOG, "t")["IPW"],
    "diagnostics": lambda: op.evaluate(LOG, "t").diagnostics,
    "comparison": lambda: op.compare(LOG, {"new": "t", "flat": 0.25}, relative=True),
    "lift": lambda: op.compare(LOG, ["t"])["t"],
    "risk lifts": lambda: op.compare(LOG, ["t"], statistic=op.Variance(), rng=0),
    "bounds": lambda: op.distribution(LOG, "t").bounds([op.CVaR(0.2), CAUTIOUS]),
    "band": lambda: op.distribution(LOG, "t").band(),
    "steps": lambda: op.distribution(LOG, "t").band().worst,
    "summary": lambda: op.summarize(LOG, "t", resamples=50),
    "binned": lambda: op.summarize(LOG, "t").distribution(),
    "study": study,
    "scores": lambda: study().summary(),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_comes_back_as_it_was(name, tmp_path):
    result = RESULTS[name]()
    result.save(tmp_path / "saved")
    for copy in (op.load(tmp_path / "saved"), pickle.loads(pickle.dumps(result))):
        assert type(copy) is type(result)
        assert copy.to_text(everything=True) == result.to_text(everything=True)
        assert copy.to_polars().equals(result.to_polars())


def test_labels_and_statistics_still_index(tmp_path):
    RESULTS["evaluation"]().save(tmp_path / "evaluation")
    segment = (datetime.date(2027, 1, 2), "FR")
    assert op.load(tmp_path / "evaluation")["IPW"][segment].key["segment"] == segment
    bounds = RESULTS["bounds"]()
    bounds.save(tmp_path / "bounds")
    for statistic in bounds:
        assert op.load(tmp_path / "bounds")[statistic].low == bounds[statistic].low


def test_a_distribution_says_what_to_save_instead(tmp_path):
    with pytest.raises(op.InputError, match="Save its bounds or band"):
        op.distribution(LOG, "t").save(tmp_path / "saved")


@pytest.mark.parametrize("content", [b"", b"reward,p\n1,0.5\n", b"\x80\x04garbage"])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(op.InputError, match="is damaged, or is no offpolicy"):
        op.load(tmp_path / "other")
