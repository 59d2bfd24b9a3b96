"""Finding the header of a table that people have saved, below its titles and blank rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..source import plain_name


class Header(NamedTuple):
    """Of two candidates, the greater is the likelier."""

    #: Whether it names the anchor among other columns.
    is_anchored: bool
    has_several: bool
    minus_rows_above: int
    named: int

    @property
    def rows_above(self) -> int:
        return -self.minus_rows_above


def is_blank(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def find_header(rows: Sequence[Sequence[str]], anchor: str | None) -> Header | None:
    """The first row that names the anchor among other columns; else the first as wide as most rows."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    usual = widths.most_common(1)[0][0] if widths else 0
    candidates = []
    for number, row in enumerate(rows):
        named = sum(bool(cell.strip()) for cell in row)
        has_anchor = anchor is not None and plain_name(anchor) in map(plain_name, row)
        if named and (has_anchor or (len(row) == usual and 2 * named > usual)):
            candidates.append(Header(has_anchor and named > 1, named > 1, -number, named))
            if candidates[-1].is_anchored:
                break
    return max(candidates, default=None)


def column_names(row: Sequence[str]) -> list[str]:
    """A name that is blank or repeated gets its column's number, so that using it is an error."""
    names = [cell.strip() for cell in row]
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name} (column {number})"
        for number, name in enumerate(names, 1)
    ]
