"""Vowpal Wabbit's text format: `label 'tag | features`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import polars as pl

from ....errors import InputError
from ...frames import batches_of
from ..lines import Text
from .decisions import (
    CB,
    CCB,
    CONTINUOUS,
    SCHEMA,
    SLATES,
    Decision,
    Decisions,
    Slot,
    ccb_decisions,
    frame_of,
    other_kind,
    slate_decisions,
)

_LABEL = pl.col("label")
_PREFIXES = {"ccb": CCB, "slates": SLATES, "ca": CONTINUOUS}
_LOST_LABEL = "whose label Vowpal Wabbit would drop: put a space before the bar, and no tab after the label"
_UNREADABLE = "whose labels cannot be read"


def _labels(text: Text) -> pl.DataFrame:
    """For each line that is not blank: its number, its block, and its label as Vowpal Wabbit cuts it out."""
    line = pl.col("line")
    lines = text.scan().select(head=line.str.splitn("|", 2).struct[0], is_blank=line.str.strip_chars() == "")
    heads = pl.concat(list(batches_of(lines)) or [lines.clear().collect()])
    head = pl.col("head")
    # What precedes a tab is dropped. So is a last word that touches the bar or starts with a quote: the tag.
    label = head.str.replace(r"^[^\t]*\t", "").str.replace(r"(^| )('[^ ]* *|[^ ]+)$", "").str.strip_chars()
    return (
        heads.lazy()
        .select(
            "head",
            "is_blank",
            line=pl.int_range(1, pl.len() + 1),
            block=pl.col("is_blank").cum_sum(),
        )
        .filter(~pl.col("is_blank"))
        .with_columns(label=label)
        .select(
            "line",
            "block",
            "label",
            is_lost=~_LABEL.str.contains(":") & head.str.contains(r"(^|\s)[\d.]+:[-+\d.eE]+:[\d.]"),
            is_shared=head.str.contains(r"^\s*shared(\s|$)"),
        )
        .collect()
    )


def read_text(text: Text, layout: str) -> Decisions | None:
    """`layout` is the format's name. `None` for a file of blank lines."""
    labels = _labels(text)
    if labels.is_empty():
        return None
    labelled = labels.filter(_LABEL != "")
    prefixes = labelled["label"].str.extract(r"^(ccb|slates|ca)(\s|$)").fill_null("")
    kinds = prefixes.replace_strict(_PREFIXES, default=CB, return_dtype=pl.String)
    kind = kinds[0] if len(kinds) else CB
    for row in (kinds != kind).arg_true().head(1):
        raise other_kind(text.path, labelled["line"][row], kinds[row])
    if kind == CB:
        frame = _bandit_decisions(labels, layout, text.path)
    elif kind == CONTINUOUS:
        frame = _whole(_with_outcome(labels).filter("is_labelled"))
    else:
        frame = frame_of(_slot_decisions(labels, kind))
    return Decisions(kind, frame)


def _with_outcome(labels: pl.DataFrame) -> pl.DataFrame:
    """Of several `action:cost` entries, the one that was taken is the first that has a probability."""
    entry = _LABEL.str.extract(r"(?:^| )([^ :]+:[^ :]*:[^ ]*[1-9][^ ]*)").fill_null(
        _LABEL.str.extract(r"([^ ]*:[^ ]*)")
    )
    action, cost, probability = (pl.col("entry").struct[place] for place in range(3))
    return (
        labels.lazy()
        .with_columns(entry=entry.str.splitn(":", 3))
        .with_columns(
            is_labelled=action.is_not_null() | pl.col("is_lost"),
            action=action.cast(pl.Float64, strict=False),
            reward=0.0 - cost.cast(pl.Float64, strict=False),
            propensity=probability.cast(pl.Float64, strict=False),
            fault=pl.when("is_lost").then(pl.lit(_LOST_LABEL)),
        )
        .drop("entry")
        .collect()
    )


def _whole(decisions: pl.DataFrame) -> pl.DataFrame:
    """With all the columns of a `Decision`."""
    defaults = {
        name: pl.lit(value) for name, value in Decision._field_defaults.items() if name not in decisions
    }
    return decisions.with_columns(**defaults).select(SCHEMA.names()).cast(SCHEMA)


def _bandit_decisions(labels: pl.DataFrame, layout: str, path: str) -> pl.DataFrame:
    """A line or block with no cost is an example to predict, and no decision."""
    lines = _with_outcome(labels.filter(~pl.col("is_shared")))
    _refuse_other_labels(lines, path)
    has_shared = labels["is_shared"].any()
    if layout == "vw-blocks" or (layout == "vw" and (has_shared or _has_blocks(lines, path))):
        return _whole(_block_decisions(lines))
    action = pl.col("action")
    numbered = pl.when(action >= 1, action == action.floor()).then(action - 1)
    return _whole(lines.filter("is_labelled").with_columns(action=numbered))


def _refuse_other_labels(lines: pl.DataFrame, path: str) -> None:
    if lines["propensity"].count() or lines["is_lost"].any():
        return
    for line, label in lines.filter(_LABEL != "").select("line", "label").head(1).iter_rows():
        if ":" in label:
            raise other_kind(path, line, "cost-sensitive")
        raise other_kind(path, line, "multilabel" if "," in label else "simple or multiclass")


def _has_blocks(lines: pl.DataFrame, path: str) -> bool:
    """Whether a decision is a block with a line for each action. Vowpal Wabbit is told by a flag."""
    blocks = lines.group_by("block", maintain_order=True).agg(
        pl.col("line").first(),
        lines=pl.len(),
        labels=pl.col("is_labelled").sum(),
        has_zero=(pl.col("action") == 0).any(),
    )
    labels = pl.col("labels")
    # A block has one label, while a line by itself numbers its action from 1.
    as_lines = blocks.filter(labels > 1)["line"]
    as_blocks = blocks.filter(pl.col("has_zero") | ((labels == 1) & (pl.col("lines") > 1)))["line"]
    if len(as_lines) and len(as_blocks):
        raise InputError(
            f"{path!r} could hold a decision in each line (see line {as_lines[0]}) or in each block "
            f"(see line {as_blocks[0]}). Say which with format='vw-lines' or 'vw-blocks' (--input-format)."
        )
    return len(as_blocks) > 0


def _block_decisions(lines: pl.DataFrame) -> pl.DataFrame:
    """The action is the labelled line's place in its block, whatever number the label has."""
    starts = pl.col("block").is_first_distinct()
    row = pl.int_range(pl.len())
    places = lines.select(pl.exclude("action"), action=row - pl.when(starts).then(row).forward_fill())
    sizes = lines.group_by("block").agg(n_actions=pl.len(), labels=pl.col("is_labelled").sum())
    decisions = places.filter("is_labelled").unique("block", keep="first", maintain_order=True)
    is_single = pl.col("labels") == 1
    return decisions.join(sizes, on="block", maintain_order="left").with_columns(
        reward=pl.when(is_single).then("reward"),
        fault=pl.when(is_single).then("fault").otherwise(pl.lit("whose block has several labels")),
    )


class _Line(NamedTuple):
    number: int
    block: int
    label: str
    is_lost: bool


def _slot_decisions(labels: pl.DataFrame, kind: str) -> Iterator[Decision]:
    lines = map(_Line._make, labels.select("line", "block", "label", "is_lost").iter_rows())
    for _, members in groupby(lines, lambda line: line.block):
        block = list(members)
        start = block[0].number
        if any(line.is_lost for line in block):
            yield Decision(start, fault=_LOST_LABEL)
            continue
        try:
            # The words after "ccb slot" and its like.
            words: dict[str, list[list[str]]] = {"shared": [], "action": [], "slot": []}
            for line in block:
                _, role, *rest = line.label.split()
                words[role].append(rest)
            read = _ccb_event if kind == CCB else _slate_event
            yield from read(start, words["shared"], words["action"], words["slot"])
        except (ValueError, LookupError):
            yield Decision(start, fault=_UNREADABLE)


def _ccb_event(
    line: int, shared: list[list[str]], actions: list[list[str]], slots: list[list[str]]
) -> list[Decision]:
    """`ccb slot action:cost:probability,action:probability… allowed,…`"""

    def outcome(words: list[str]) -> Slot:
        (chosen,) = (word for word in words if ":" in word)
        action, cost, probability = chosen.split(",")[0].split(":")
        allowed = [int(entry) for word in words if ":" not in word for entry in word.split(",")]
        return Slot(int(action), float(probability), float(cost), allowed)

    if len(shared) > 1:
        raise ValueError("Two events have no blank line between them.")
    if not any(":" in word for words in slots for word in words):
        return []
    return list(ccb_decisions(line, list(map(outcome, slots)), len(actions)))


def _slate_event(
    line: int, shared: list[list[str]], actions: list[list[str]], slots: list[list[str]]
) -> list[Decision]:
    """`slates shared cost`, `slates action slot` and `slates slot action:probability,…`"""

    def outcome(words: list[str]) -> Slot:
        action, probability = re.split("[:,]", words[0])[:2]
        return Slot(int(action), float(probability))

    if not any(shared) and not any(slots):
        return []
    ((cost,),) = shared
    owners = [int(slot) for (slot,) in actions]
    return list(slate_decisions(line, float(cost), list(map(outcome, slots)), owners))
