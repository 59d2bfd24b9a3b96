"""Vowpal Wabbit's JSON formats, plain and Decision Service: an event in each line."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..lines import Text
from .decisions import (
    CB,
    CCB,
    CONTINUOUS,
    SLATES,
    Decision,
    Decisions,
    Slot,
    ccb_decisions,
    frame_of,
    other_kind,
    slate_decisions,
)

Event = dict[str, Any]

_LABEL_PREFIX = "_label_"


def read_events(text: Text) -> Decisions | None:
    """`None` for a file of blank lines."""
    kinds: list[str] = []

    def decisions() -> Iterator[Decision]:
        for line, content in enumerate(text.lines(), 1):
            content = content.strip()
            # A line that starts with a bracket is a checkpoint.
            if not content or content.startswith("["):
                continue
            try:
                event = json.loads(content)
                kind = _kind(event)
                rows = _decisions(kind, event, line) if kind in _READERS else []
            except json.JSONDecodeError:
                yield Decision(line, fault="which is not JSON")
                continue
            except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
                yield Decision(line, fault="whose labels cannot be read")
                continue
            if kind is not None and (kind not in _READERS or kinds not in ([], [kind])):
                raise other_kind(text.path, line, kind)
            kinds[:] = [kind] if kind else kinds
            yield from rows

    frame = frame_of(decisions())
    return Decisions(kinds[0] if kinds else CB, frame) if text.has_content else None


def _features(event: Event) -> Event:
    """The Decision Service keeps an example's features under `c`."""
    inner = event.get("c")
    return inner if isinstance(inner, dict) and "_multi" not in event else event


def _label(example: Event) -> Event:
    """Its `cost`, `probability` and `action`, from any of the three ways to write them."""
    label = example.get("_label")
    if isinstance(label, str):
        entries = [entry.split(":") for entry in label.split() if ":" in entry]
        taken = next((entry for entry in entries if len(entry) > 2), entries[0] if entries else [])
        return dict(zip(("action", "cost", "probability"), taken, strict=False)) or {"label": label}
    if isinstance(label, dict):
        return {key.lower(): value for key, value in label.items()}
    if label is not None:
        return {"label": label}
    prefixed = (key for key in example if key.startswith(_LABEL_PREFIX))
    return {key.removeprefix(_LABEL_PREFIX).lower(): example[key] for key in prefixed}


def _labelled_actions(event: Event) -> list[tuple[int, Event]]:
    actions = _features(event).get("_multi", ())
    return [(place, label) for place, action in enumerate(actions) if (label := _label(action))]


def _kind(event: Event) -> str | None:
    """`None` for an event that is no decision."""
    if event.get("_skipLearn") or "RewardValue" in event:
        return None
    if "_label_ca" in event:
        return CONTINUOUS
    features = _features(event)
    if "_outcomes" in event or "_slots" in features:
        if not event.get("_outcomes") and not any("_a" in slot for slot in features["_slots"]):
            return None
        return SLATES if any("_slot_id" in action for action in features.get("_multi", ())) else CCB
    label = _label(event)
    if "label" in label:
        return "simple or multiclass"
    return CB if label or ("p" in event and "a" in event) or _labelled_actions(event) else None


def _decisions(kind: str, event: Event, line: int) -> list[Decision]:
    """The logger dropped events with probability `pdrop`, so one that it kept stands for more."""
    decisions = list(_READERS[kind](event, line))
    if dropped := event.get("pdrop"):
        return [decision._replace(sample_weight=1 / (1 - dropped)) for decision in decisions]
    return decisions


def _bandit(event: Event, line: int) -> Iterator[Decision]:
    label = _label(event)
    place = event.get("_labelIndex")
    if not label:
        ((place, label),) = _labelled_actions(event)
    action = int(label["action"]) - 1 if place is None else int(place)
    actions = event["a"] if isinstance(event.get("a"), list) else _features(event).get("_multi")
    if actions == []:
        yield Decision(line, fault="which lists no actions")
    else:
        count = None if actions is None else len(actions)
        yield Decision(line, 0.0 - float(label["cost"]), float(label["probability"]), action, count)


def _continuous(event: Event, line: int) -> Iterator[Decision]:
    label = event["_label_ca"]
    yield Decision(line, 0.0 - float(label["cost"]), float(label["pdf_value"]), float(label["action"]))


def _slot(outcome: Event) -> Slot:
    """The chosen action comes first, or alone."""
    action, probability = (
        value[0] if isinstance(value, list) else value for value in (outcome["_a"], outcome["_p"])
    )
    return Slot(int(action), float(probability))


def _ccb(event: Event, line: int) -> Iterator[Decision]:
    features = _features(event)
    outcomes = event.get("_outcomes") or features["_slots"]
    slots = [
        _slot(outcome)._replace(cost=float(outcome["_label_cost"]), allowed=slot.get("_inc"))
        for outcome, slot in zip(outcomes, features.get("_slots") or outcomes, strict=True)
    ]
    return ccb_decisions(line, slots, len(features.get("_multi", ())))


def _slate(event: Event, line: int) -> Iterator[Decision]:
    owners = [action["_slot_id"] for action in _features(event)["_multi"]]
    return slate_decisions(line, float(event["_label_cost"]), list(map(_slot, event["_outcomes"])), owners)


_READERS = {CB: _bandit, CCB: _ccb, SLATES: _slate, CONTINUOUS: _continuous}
