"""Vowpal Wabbit's logs. Their labels are read once and kept in memory; their features are not read."""

from __future__ import annotations

import polars as pl

from ....errors import InputError
from ..lines import Text
from ..table import Table
from .decisions import CCB, CONTINUOUS, SLATES, Decisions
from .events import read_events
from .text import read_text

#: An event's id is its file's number times this, plus its line.
_STRIDE = 1 << 40


def open_vowpal(text: Text, format: str, number: int) -> Table | None:
    """`number` is the file's, among the log's. `None` for a file with no decisions."""
    decisions = read_events(text) if format == "dsjson" else read_text(text, format)
    if decisions is None or decisions.frame.is_empty():
        return None
    return VowpalTable(text.path, decisions, number, format)


class VowpalTable(Table):
    def __init__(self, path: str, decisions: Decisions, number: int, format: str) -> None:
        self.kind, self._decisions = decisions
        is_continuous = self.kind == CONTINUOUS
        columns = {
            "reward": pl.col("reward"),
            "density" if is_continuous else "propensity": pl.col("propensity"),
            "action": pl.col("action") if is_continuous else pl.col("action").cast(pl.Int64, strict=False),
        }
        if self._decisions["n_actions"].count():
            columns["n_actions"] = pl.col("n_actions")
        if self.kind in (CCB, SLATES):
            columns["event"] = pl.col("line") + number * _STRIDE
            columns["slot"] = pl.col("slot")
        if format == "dsjson":
            columns["sample_weight"] = pl.col("sample_weight")
        super().__init__(path, self._decisions.lazy().select(**columns))

    @property
    def drops_events(self) -> bool:
        return (self._decisions["sample_weight"] != 1).any()

    def place(self, row: int) -> str:
        line, fault = self._decisions.select("line", "fault").row(row)
        where = f"line {line}" if fault is None else f"line {line}, {fault}"
        return f"row {row} ({where}) of {self.path}"


def roles_of(tables: list[Table]) -> dict[str, str]:
    """The arguments of `Log` that these tables fill. Empty, if they are of another format."""
    logs = [table for table in tables if isinstance(table, VowpalTable)]
    if not logs:
        return {}
    first = logs[0]
    for table in logs:
        if table.kind != first.kind:
            raise InputError(
                f"{first.path!r} has {first.kind} labels, but {table.path!r} has {table.kind} ones."
            )
    roles: dict[str, str] = {
        name: name for name in ("reward", "propensity", "density", "action") if name in first.names
    }
    if "event" in first.names:
        roles |= {"episode": "event", "step": "slot"}
    # Sample weights cost the guarantee, so they are used only if some events were dropped.
    if any(table.drops_events for table in logs):
        roles["sample_weight"] = "sample_weight"
    return roles
