"""The kinds of cell that a column of text holds, anywhere in the log."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import polars as pl

from .text import ANSWERS, MISSING_MARKS, TRUTHS, is_unclear, number, proves


@dataclass(frozen=True)
class Spelling:
    """An example of each kind of cell, or `None` if there is no such cell. Empty cells count as none."""

    #: NA and its like.
    missing: str | None = None
    truth: str | None = None
    #: Yes or no.
    answer: str | None = None
    #: A number that proves the decimal point, and one that proves the decimal comma.
    point: str | None = None
    comma: str | None = None
    #: Like 1.234, and like 1,234.
    unclear_point: str | None = None
    unclear_comma: str | None = None
    #: A whole number with more digits than a float holds.
    long: str | None = None
    whole: str | None = None
    word: str | None = None

    @classmethod
    def of(cls, text: pl.Series) -> Spelling:
        cell = pl.col("cell")
        tests = {
            "missing": cell.is_in(MISSING_MARKS),
            "truth": cell.str.to_lowercase().is_in(list(TRUTHS)),
            "answer": cell.str.to_lowercase().is_in(list(ANSWERS)),
            "point": proves(cell, "."),
            "comma": proves(cell, ","),
            "unclear_point": is_unclear(cell, "."),
            "unclear_comma": is_unclear(cell, ","),
            "long": cell.str.contains(r"^-?\d{16,}$"),
            "whole": number(cell, None).is_not_null(),
            "word": cell != "",
        }
        examples = {}
        cells = text.drop_nulls().unique(maintain_order=True).str.strip_chars().to_frame("cell")
        for kind, test in tests.items():
            passes = cells.select(test).to_series()
            if passes.any():
                examples[kind] = cells.filter(passes).item(0, 0)
                cells = cells.filter(~passes)
        return cls(**examples)

    def __or__(self, other: Spelling) -> Spelling:
        return Spelling(**{kind: cell or getattr(other, kind) for kind, cell in asdict(self).items()})

    @property
    def fraction(self) -> str | None:
        """A number that has a point or a comma."""
        return self.point or self.comma or self.unclear_point or self.unclear_comma

    @property
    def has_numbers(self) -> bool:
        return bool(self.fraction or self.whole or self.long)

    @property
    def is_numeric(self) -> bool:
        """Whether each cell is a number, a truth value or missing. With no numbers, NA may be Namibia."""
        return not self.word and (self.has_numbers or not self.missing)

    @property
    def is_boolean(self) -> bool:
        return bool(self.truth) and not (self.has_numbers or self.answer or self.word)
