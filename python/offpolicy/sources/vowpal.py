"""Vowpal Wabbit's contextual-bandit logs, as lazy frames.

Both forms give `reward`, `propensity`, `action` (from 0) and `n_actions` where the log says it.
What cannot be parsed becomes null, so that the usual checks name the row.
"""

from __future__ import annotations

from typing import Any

import polars as pl

_LINE = pl.col("line")


def _lines(path: str) -> pl.LazyFrame:
    lines = (
        pl.scan_lines(path, glob=False).select(_LINE.str.strip_suffix("\r").str.split("\r")).explode("line")
    )
    return lines.select(_LINE.str.strip_chars(" \t\ufeff"))


def scan_text(path: str) -> pl.LazyFrame:
    """`action:cost:probability | features`, a line for each decision or a block of lines for each."""
    lines = _lines(path)
    label = _LINE.str.extract(r"^([^|]*)")
    parts = label.str.extract_groups(r"(?<action>[^\s:]+):(?<cost>[^\s:]*):?(?<probability>[^\s:]*)")
    labelled = label.str.contains(":", literal=True)
    number = {
        name: parts.struct.field(name).cast(pl.Float64, strict=False) for name in ("cost", "probability")
    }
    decision = {"reward": 0.0 - number["cost"], "propensity": number["probability"]}
    head = lines.head(10_000).filter(_LINE != "").select(labelled.mean()).collect().item()
    # In the multi-line form at most one line in two has a label.
    if head is None or head > 0.5:
        action = parts.struct.field("action").cast(pl.Int64, strict=False) - 1
        return lines.filter(_LINE != "").select(**decision, action=action)
    actions = lines.with_columns(block=(_LINE == "").cum_sum()).filter(
        _LINE != "", ~label.str.contains(r"^shared\b")
    )
    once = pl.col("labelled").sum() == 1
    return (
        actions.select("block", **decision, labelled=labelled)
        .group_by("block", maintain_order=True)
        .agg(
            *(pl.when(once).then(pl.col(name).filter("labelled").first()) for name in decision),
            action=pl.col("labelled").arg_max().cast(pl.Int64),
            n_actions=pl.len().cast(pl.Int64),
        )
        .drop("block")
    )


def scan_dsjson(path: str) -> pl.LazyFrame:
    """One JSON event a line. Adds `sample_weight`, which undoes the dropping of events."""
    fields: dict[str, Any] = {
        **dict.fromkeys(
            ("_label_cost", "_label_probability", "_label_Action", "pdrop", "RewardValue"), pl.Float64
        ),
        "_skipLearn": pl.Boolean,
        "a": pl.List(pl.Int64),
    }
    events = _lines(path).filter(_LINE != "", ~_LINE.str.starts_with("["))
    events = events.select(_LINE.str.json_decode(pl.Struct(fields))).unnest("line")
    return events.filter(pl.col("RewardValue").is_null(), ~pl.col("_skipLearn").fill_null(False)).select(
        reward=0.0 - pl.col("_label_cost"),
        propensity=pl.col("_label_probability"),
        action=pl.col("_label_Action").cast(pl.Int64, strict=False) - 1,
        n_actions=pl.col("a").list.len().cast(pl.Int64),
        sample_weight=1 / (1 - pl.col("pdrop").fill_null(0)),
    )
