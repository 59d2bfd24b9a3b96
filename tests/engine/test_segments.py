"""Segments and their labels."""

import datetime

import numpy as np
import offpolicy as op
import pandas as pd
import pytest
from logs import frame, log_of
from numpy.testing import assert_allclose
from offpolicy.tables import Tabular

DATA = frame()

PANDAS = DATA.to_pandas()


def test_segments_keep_their_labels():
    days = pd.Series(pd.Timestamp("2027-01-01") + pd.to_timedelta(PANDAS["source"], "D"))

    def by(*columns):
        return op.evaluate(log_of(PANDAS), "t", op.IPW(), by=list(columns))

    assert list(by(pd.cut(PANDAS["x"], [-9, 0, 9]))["IPW"]) == ["(-9, 0]", "(0, 9]"]
    assert list(by(days.dt.to_period("D"))["IPW"]) == ["2027-01-01", "2027-01-02"]
    assert by(days.dt.date)["IPW", "2027-01-02"].key["segment"] == datetime.date(2027, 1, 2)
    assert by(days.dt.date, "country").to_polars().row(0)[1:3] == (datetime.date(2027, 1, 1), "DE")


@pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")
def test_thousands_of_segments_match_numpy(rng):
    """Long enough to be copied into segment order, in two chunks, from columns of three types."""
    rows, segments = 1_300_000, rng.integers(5000, size=1_300_000) * 3
    rewards, target = rng.integers(3, size=rows), rng.random((rows, 2))[:, 0]
    log = op.Log(reward=rewards, propensity=np.full(rows, 0.5, np.float32))
    table = op.evaluate(log, target, op.IPW(), by=segments, interval="normal").to_polars()
    count, total, squares = (
        np.bincount(segments, (2 * target * rewards) ** power)[::3] for power in range(3)
    )
    assert table["segment"].to_list() == list(range(0, 15_000, 3))
    assert_allclose(table["value"], total / count, 1e-12)
    assert_allclose(table["standard_error"] ** 2, (squares - total**2 / count) / count / (count - 1), 1e-10)


@pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")
def test_each_segment_gets_the_interval_that_it_would_get_alone(rng):
    """Later passes read only the segments that need them."""
    segments = np.repeat(np.arange(12), np.geomspace(20, 20_000, 12).astype(int))
    rewards, target = rng.random(len(segments)) ** 4, rng.random(len(segments))

    def evaluate(rows, **options):
        log = op.Log(reward=rewards[rows], propensity=0.5, reward_range=(0, 1))
        return op.evaluate(log, target[rows], op.SNIPW(), **options)["SNIPW"]

    together = evaluate(slice(None), by=segments)
    assert {own.method for own in together.estimates} == {"calibrated", "guaranteed"}
    for segment in range(12):
        own, alone = together[segment], evaluate(segments == segment)
        assert own.method == alone.method and (own.low, own.high) == pytest.approx((alone.low, alone.high))


@pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")
def test_a_frame_of_segments_holds_each_estimates_record(rng):
    data = {
        "r": rng.random(900),
        "t": rng.random(900),
        "a": rng.integers(3, size=900),
        "b": rng.choice(["x", "y"], 900),
    }
    log = op.Log(data, reward="r", propensity=0.5)
    result = op.evaluate(
        log, {"new": "t", ("old", 1): 0.5}, [op.SNIPW(), op.IPW(clip=op.Tuned((1, 2)))], by=["a", "b"]
    )
    for part in (result, result["IPW"], result["new"], result[1, "x"]):
        assert list(part.columns().items()) == list(Tabular.columns(part).items())
