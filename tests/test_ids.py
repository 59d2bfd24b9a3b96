"""Numbering ids of any type, and logs with very many segments."""

import uuid
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from numpy.testing import assert_allclose
from offpolicy.sources.ids import Index, factorize
from offpolicy.tables import Tabular


def by_dictionary(ids):
    codes, firsts = {}, {}
    for row, own in enumerate(ids):
        firsts.setdefault(own, row)
    return [codes.setdefault(own, len(codes)) for own in ids], list(firsts.values())


SPELLINGS = {
    "close numbers": lambda numbers: numbers - 7,
    "far numbers": lambda numbers: (numbers - 7) << 40,
    "short text": lambda numbers: pl.Series(numbers).cast(str),
    "text that differs in the middle": lambda numbers: (
        "é-prefix-" + pl.Series(numbers).cast(str) + "-the-suffix"
    ),
    "text of every length": lambda numbers: pl.Series(
        ["a" * (own % 40) + "b" * (own // 40 % 9) for own in numbers]
    ),
    "a slice of two chunks": lambda numbers: (text := "user-00" + pl.Series(numbers).cast(str))[5:].append(
        text[:99]
    ),
    "text with nulls": lambda numbers: pl.Series([[None, "", "a"][own % 3] for own in numbers]),
    "categories": lambda numbers: pl.Series(numbers).cast(str).cast(pl.Categorical),
}


@pytest.mark.parametrize("distinct, is_sorted", [(3, False), (100_000, False), (100_000, True)])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ids_are_numbered_in_order_of_appearance(spelling, distinct, is_sorted, rng):
    numbers = rng.integers(distinct, size=300_000)
    ids = SPELLINGS[spelling](np.sort(numbers) if is_sorted else numbers)
    codes, firsts = factorize([ids])
    assert (codes.tolist(), firsts.tolist()) == by_dictionary(np.asarray(ids).tolist())


def test_unknown_and_negative_numbers_have_no_place():
    assert Index([4, 0, 2]).find(np.array([0, -1, 2, 3, 4, 5, 2**62, -(2**63)])).tolist() == [
        1,
        -1,
        2,
        -1,
        0,
        -1,
        -1,
        -1,
    ]


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda number: uuid.UUID(int=number),
        lambda number: 2**100 + number,
        lambda number: Decimal(number) / 4,
        lambda number: date(2027, 1, 1) + timedelta(number),
        lambda number: bytes([number]),
        lambda number: number if number % 2 else str(number),
    ],
)
def test_objects_are_ids_like_numbers(spell, rng):
    rewards, numbers, chosen = rng.random(2000), rng.integers(100, size=2000), rng.integers(2, size=2000)

    def found(spell):
        users, logged, own = (
            np.array(list(map(spell, ids.tolist())), object) for ids in (numbers, numbers % 2, chosen)
        )
        log = op.Log(reward=rewards, propensity=0.5, cluster=users, action=logged)
        estimate = op.evaluate(log, op.Deterministic(own))["IPW"]
        return estimate.value, estimate.standard_error

    assert found(spell) == found(int)


def test_other_objects_are_refused():
    with pytest.raises(op.InputError, match="cluster must hold numbers, text, dates or UUIDs, not <object"):
        op.evaluate(op.Log(reward=[1, 0], propensity=0.5, cluster=[object(), object()]), 0.5)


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
    assert {own.method for own in together.estimates} == {"normal", "guaranteed"}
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
