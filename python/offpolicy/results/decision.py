"""Whether to ship each policy, and which one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import suggestion
from ..storage import stored
from ..tables import Tabular
from .comparison import Comparison
from .estimate import Lift, shared_notes, worded

SHIP = "ship"
DO_NOT_SHIP = "do not ship"
CANNOT_TELL = "cannot tell"


def in_words(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


@stored
@dataclass(repr=False)
class Ruling(Tabular):
    """One policy's relative lifts on the goal and on each guardrail, and what follows from them.

    Attributes:
        lifts: By metric. The goal comes first, and each guardrail's `margin` is its tolerated harm.
    """

    policy: Any
    goal: str
    lifts: dict[str, Lift]

    @property
    def _guardrails(self) -> dict[str, Lift]:
        return {metric: lift for metric, lift in self.lifts.items() if metric != self.goal}

    @property
    def verdict(self) -> str:
        """`"ship"`, `"do not ship"` or `"cannot tell"`."""
        goal = self.lifts[self.goal]
        guardrails = self._guardrails.values()
        if goal.verdict == "worse" or any(lift.is_beyond_margin for lift in guardrails):
            return DO_NOT_SHIP
        return (
            SHIP if goal.verdict == "better" and all(lift.not_worse for lift in guardrails) else CANNOT_TELL
        )

    @property
    def reason(self) -> str:
        """The verdict's grounds, in a sentence."""
        goal = self.lifts[self.goal]
        name = worded(self.goal)
        if self.verdict == SHIP:
            kept = (
                f", and keeps {in_words(list(map(worded, self._guardrails)))} within bounds"
                if self._guardrails
                else ""
            )
            return f"It moves {name} by {goal.span}{kept}."
        if self.verdict == DO_NOT_SHIP:
            faults = [f"makes {name} worse, by {goal.span}"] if goal.verdict == "worse" else []
            faults += [
                f"moves {worded(metric)} by {lift.span}, beyond the {_tolerated(lift)} tolerated"
                for metric, lift in self._guardrails.items()
                if lift.is_beyond_margin
            ]
            return f"It {', and '.join(faults)}."
        if doubtful := [lift for lift in self.lifts.values() if not lift.is_decisive]:
            return f"The estimate is unreliable. {doubtful[0].reasons[0]}"
        doubts = [] if goal.verdict == "better" else [f"whether {name} is better, at {goal.span}"]
        doubts += [
            f"whether {worded(metric)} stays within the {_tolerated(lift)} tolerated, at {lift.span}"
            for metric, lift in self._guardrails.items()
            if not lift.not_worse
        ]
        return f"The log leaves open {', and '.join(doubts)}."

    def records(self) -> list[dict[str, Any]]:
        return [{"policy": self.policy, "verdict": self.verdict, "reason": self.reason}]


def _tolerated(lift: Lift) -> str:
    return f"{100 * lift.margin:g}%"


@stored
@dataclass(repr=False, eq=False)
class Decision(Tabular, Mapping[Any, Ruling]):
    """A `Ruling` for each policy: those to ship first, and within a verdict, by their estimate on the goal.

    Attributes:
        winner: Of the policies to ship, the one with the best estimate on the goal; `None` if there is none.
        tied: The others that the winner cannot be told from on the goal, unless they are not to be shipped.
        lifts: All the relative lifts behind the rulings.
    """

    _rulings: dict[Any, Ruling]
    winner: Any
    tied: list[Any]
    lifts: Comparison

    def __getitem__(self, policy: Any) -> Ruling:
        if policy not in self._rulings:
            raise KeyError(f"There is no policy {policy!r}. {suggestion(policy, self._rulings)}")
        return self._rulings[policy]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rulings)

    def __len__(self) -> int:
        return len(self._rulings)

    @property
    def has_winner(self) -> bool:
        return any(ruling.verdict == SHIP for ruling in self.values())

    @property
    def sentence(self) -> str:
        """The decision."""
        if not self.has_winner:
            if unsettled := [worded(name) for name, ruling in self.items() if ruling.verdict == CANNOT_TELL]:
                return f"Ship nothing yet: this log cannot settle {in_words(unsettled)}."
            return "Ship nothing: each policy is worse on the goal, or breaks a guardrail."
        ruling = self[self.winner]
        goal = ruling.lifts[ruling.goal]
        sentence = f"Ship {worded(self.winner)}: it moves {worded(ruling.goal)} by {goal.span}"
        if len(ruling.lifts) > 1:
            sentence += " and keeps every guardrail"
        if self.tied:
            sentence += f", though it cannot be told from {in_words(list(map(worded, self.tied)))}"
        return f"{sentence}."

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "policy": name,
                "verdict": ruling.verdict,
                "is_winner": self.has_winner and name == self.winner,
                "reason": ruling.reason,
            }
            for name, ruling in self.items()
        ]

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        rows = [
            {"policy": worded(name), "verdict": ruling.verdict}
            | {f"{worded(metric)} lift": lift.span for metric, lift in ruling.lifts.items()}
            for name, ruling in self.items()
        ]
        return rows[:most], len(rows)

    @property
    def heading(self) -> str:
        return self.sentence

    def notes(self) -> list[str]:
        reasons = [
            f"{worded(name)}: {ruling.reason}" for name, ruling in self.items() if ruling.verdict != SHIP
        ]
        return [*reasons, *shared_notes(self.lifts.first())]
