"""Numbering ids of any type, and logs with very many segments."""

import uuid
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from offpolicy.sources.ids import Index, factorize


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


@pytest.mark.parametrize("slip", ["Tea", "tea.", "ｔｅａ"])
def test_a_misspelt_action_in_a_policy_table_is_refused(slip):
    def value(slots, **options):
        data = {"r": [1, 1], "item": ["tea", "tea"], "slot": [1, 2]}
        log = op.Log(data, reward="r", propensity=1, action="item", **options)
        items = [slip, "tea", "tea"][: len(slots)]
        shares = [1 / slots.count(slot) for slot in slots]
        table = op.PolicyTable({"item": items, "slot": slots, "probability": shares})
        return op.evaluate(log, table, op.IPW(), interval=None)["IPW"].value

    with pytest.raises(op.InputError, match=f"{slip}.*tea.*Spell them alike"):
        value([1, 2])
    assert value([1, 2], actions=["tea", slip]) == 0.5
    assert value([1, 2, 1]) == 0.75
