"""What each of Vowpal Wabbit's formats is read into: a row for each decision, or for each slot of one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from ....errors import InputError

CB = "contextual-bandit"
CCB = "CCB"
SLATES = "slates"
CONTINUOUS = "continuous"


class Decision(NamedTuple):
    """What cannot be read is `None`, so that the usual checks refuse or skip the row."""

    #: Where the event starts, counted from 1.
    line: int
    reward: float | None = None
    propensity: float | None = None
    #: From 0, or a continuous action's value.
    action: float | None = None
    #: How many actions there were to choose from.
    n_actions: int | None = None
    slot: int = 0
    sample_weight: float | None = 1.0
    #: What is wrong with the line, as a clause.
    fault: str | None = None


SCHEMA = pl.Schema(
    {
        "line": pl.Int64,
        "reward": pl.Float64,
        "propensity": pl.Float64,
        "action": pl.Float64,
        "n_actions": pl.Int64,
        "slot": pl.Int64,
        "sample_weight": pl.Float64,
        "fault": pl.String,
    }
)


class Decisions(NamedTuple):
    kind: str
    #: With the columns of `SCHEMA`.
    frame: pl.DataFrame


class Slot(NamedTuple):
    """The outcome in one slot of a CCB or slates event."""

    action: int
    probability: float
    cost: float = 0.0
    #: The actions that may fill it, if not all.
    allowed: Sequence[int] | None = None


def frame_of(decisions: Iterable[Decision]) -> pl.DataFrame:
    rows = iter(decisions)
    chunks = iter(lambda: list(islice(rows, 1 << 16)), [])
    return pl.concat([SCHEMA.to_frame(), *(pl.DataFrame(chunk, SCHEMA, orient="row") for chunk in chunks)])


def ccb_decisions(line: int, slots: Sequence[Slot], actions: int) -> Iterator[Decision]:
    """An action that fills one slot is not offered to the later ones."""
    taken: set[int] = set()
    for number, slot in enumerate(slots):
        offered = set(slot.allowed or range(actions)) - taken
        taken.add(slot.action)
        yield Decision(line, 0.0 - slot.cost, slot.probability, slot.action, len(offered) or None, number)


def slate_decisions(
    line: int, cost: float, slots: Sequence[Slot], owners: Sequence[int]
) -> Iterator[Decision]:
    """`owners` gives each action's slot. The slate's one reward follows its last slot."""
    for number, slot in enumerate(slots):
        reward = 0.0 - cost if number == len(slots) - 1 else 0.0
        yield Decision(line, reward, slot.probability, slot.action, owners.count(number) or None, number)


def other_kind(path: str, line: int, kind: str) -> InputError:
    return InputError(
        f"Line {line} of {path!r} has a {kind} label. Only contextual-bandit, CCB, slates and continuous "
        "labels say how an action was chosen, and a log must keep to one of them."
    )
