"""How results show themselves. Users' text stays text in each form."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from typing import Any

from . import storage

SHOWN_ROWS = 40


def printable(value: Any) -> str:
    """Text without the control characters that a terminal would obey."""
    text = str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def formatted(value: Any) -> str:
    if isinstance(value, float):
        return "–" if value != value else f"{value:.6g}"
    return "–" if value is None else printable(value)


class Tabular(ABC):
    """A result that prints as a table, converts to frames, plots and saves itself."""

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """The table, a dictionary for each row."""

    @property
    def heading(self) -> str | None:
        """A sentence to print above the table."""
        return None

    def notes(self) -> list[str]:
        """What a reader of the table should also know."""
        return []

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        """The rows to print, and how many there are in all."""
        records = self.records()
        return records[:most], len(records)

    def _text(self, everything: bool = False) -> tuple[list[list[str]], list[str]]:
        records, count = self._shown(None if everything else SHOWN_ROWS)
        names = list(dict.fromkeys(name for record in records for name in record))
        rows = [
            list(map(printable, names)),
            *([formatted(record.get(name)) for name in names] for record in records),
        ]
        notes = list(map(printable, self.notes()))
        if count > len(records):
            notes.insert(0, f"… and {count - len(records):,} more rows: see to_polars().")
        return rows, notes

    def to_text(self, everything: bool = False) -> str:
        """The table as it prints; with `everything`, however long it is."""
        rows, notes = self._text(everything)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if rows[0] else []
        return "\n".join([*filter(None, [self.heading]), *lines, *notes])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        rows, notes = self._text()
        lines = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(["th"] + ["td"] * len(rows), rows, strict=False)
        ]
        heading = f"<p><b>{html.escape(self.heading)}</b></p>" if self.heading else ""
        return f"{heading}<table><tr>{'</tr><tr>'.join(lines)}</tr></table>" + "".join(
            f"<p>{html.escape(note)}</p>" for note in notes
        )

    def columns(self) -> dict[str, Any]:
        records = self.records()
        return {
            name: [record.get(name) for record in records]
            for name in dict.fromkeys(name for record in records for name in record)
        }

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(self.columns(), strict=False)

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def plot(self, ax: Any = None) -> Any:
        """Draws on the Matplotlib axes, or on new ones, and returns them."""
        return draw(self, ax)

    def save(self, path: storage.PathLike) -> None:
        """Writes a file that `load` opens, in this version or any later one."""
        storage.save(path, "result", self)


def draw(picture: Any, ax: Any) -> Any:
    """The one door from results to `drawing`, which imports them and Matplotlib."""
    from . import drawing

    return drawing.draw(picture, ax)
