"""Reading a source's text by the role of its column, with one rule for the whole log.

Most cells mean one thing wherever they stand. The others, such as 1,234 and NA, are settled by the rest of
their own column, which is surveyed once. No other column has a say.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable
from functools import reduce
from typing import NoReturn

import polars as pl

from ..errors import InputError
from .field import Field
from .spelling import Spelling
from .text import MISSING_MARKS, OTHER_MARK, TRUTHS, apply, composed, number, plain_ids, plain_numbers, proves
from .values import flattened

_MARK_NAMES = {".": "point", ",": "comma"}
_NAME_THE_MARK = "Say which with Files(path, decimal=',') or decimal='.' (--decimal on the command line)."
#: A proof of the decimal mark is looked for among this many cells before the others are searched.
_FIRST_CELLS = 64


class Dialect:
    """How one source's text is read.

    Args:
        cells: Reads all of a column, in pieces. `None` on a cluster's worker, which takes no decimal commas.
        untyped: Whether a column's text stands for values of any type, as in a CSV file.
        decimal: The decimal mark, if the user named it.
        points_may_group: Whether 1.234 needs a proof that it is no thousand.
    """

    def __init__(
        self,
        cells: Callable[[Field], Iterable[pl.Series]] | None,
        untyped: Callable[[Field], bool] | None = None,
        decimal: str | None = None,
        points_may_group: bool = False,
    ) -> None:
        self._cells = cells
        self._untyped = untyped
        self._decimal = decimal
        self._points_may_group = points_may_group
        self._spellings: dict[str | Field, Spelling] = {}
        self._marks: dict[str | Field, str] = {}

    def forget(self, kept: Container[str | None]) -> None:
        """Forgets what it has learnt, but for the `kept` columns."""
        self._spellings = {key: value for key, value in list(self._spellings.items()) if key in kept}
        self._marks = {key: value for key, value in list(self._marks.items()) if key in kept}

    def is_untyped(self, field: Field) -> bool:
        return self._untyped is not None and field.column is not None and self._untyped(field)

    def spelling(self, field: Field) -> Spelling:
        assert self._cells is not None
        if (spelling := self._spellings.get(field.column or field)) is None:
            pieces = self._cells(field) if field.column is not None else [field.array]
            spellings = (Spelling.of(flattened(piece).cast(pl.String)) for piece in pieces)
            spelling = self._spellings[field.column or field] = reduce(operator.or_, spellings, Spelling())
        return spelling

    def numbers(self, field: Field, text: pl.Series) -> pl.Series:
        """Floats, with null for what is no number."""
        mark = self._decimal_mark(field, text)
        numbers = plain_numbers(text, mark)
        if numbers.null_count() == text.null_count():
            return numbers
        rows = (numbers.is_null() & text.is_not_null()).arg_true()
        others = text.gather(rows).str.strip_chars()
        if mark is not None:
            for cell in others.filter(apply(others, proves(pl.first(), OTHER_MARK[mark]))).head(1):
                _refuse_two_marks(field, mark, cell)
        return numbers.scatter(rows, apply(others, number(pl.first(), mark)))

    def _decimal_mark(self, field: Field, text: pl.Series) -> str | None:
        """Any one proof will do, because `numbers` refuses a column that also proves the other mark."""
        if self._decimal is not None or self._cells is None:
            return self._decimal
        mark = self._marks.get(field.column or field)
        if mark is None and _has_marks(text):
            mark = _proven_mark(text.head(_FIRST_CELLS)) or _proven_mark(text)
            if mark is None and text.str.contains(r"^\D*\d{1,3}[.,]\d{3}\D*$").any():
                mark = self._surveyed_mark(field)
        return None if mark is None else self._marks.setdefault(field.column or field, mark)

    def _surveyed_mark(self, field: Field) -> str:
        spelling = self.spelling(field)
        if spelling.point or spelling.comma:
            return "." if spelling.point else ","
        for mark, cell in ((",", spelling.unclear_comma), (".", spelling.unclear_point)):
            if cell and (mark == "," or self._points_may_group):
                raise InputError(
                    f"The {field} holds {cell!r}, where the {_MARK_NAMES[mark]} could mark decimals or "
                    f"thousands. {_NAME_THE_MARK}"
                )
        return "."

    def plain_ids(self, field: Field, text: pl.Series) -> pl.Series:
        """One spelling for each id."""
        if self.is_untyped(field):
            return plain_ids(text.cast(pl.String), self._points_may_group)
        if text.dtype == pl.String:
            return composed(text)
        # Categories are quicker to number than text, so they stay unless their spelling changes.
        labels = text.unique().cast(pl.String)
        return text if composed(labels).equals(labels) else composed(text.cast(pl.String))

    def ids(self, field: Field, text: pl.Series) -> pl.Series:
        """The same, with null for NA and its like in a column of numbers."""
        ids = self.plain_ids(field, text)
        if self.is_untyped(field) and (is_marked := ids.is_in(MISSING_MARKS)).any():
            spelling = self.spelling(field)
            if not spelling.word and (spelling.has_numbers or spelling.truth):
                return ids.clone().scatter(is_marked.arg_true(), None)
        return ids

    def is_boolean(self, field: Field, first: pl.Series) -> bool:
        """Whether the column holds only true and false. Its `first` cells can show that it does not."""
        if not self.is_untyped(field):
            return False
        cells = (cell.strip() for cell in flattened(first).cast(pl.String) if cell)
        may_be = all(cell.lower() in TRUTHS or cell in ("", *MISSING_MARKS) for cell in cells)
        return may_be and self.spelling(field).is_boolean


def _has_marks(text: pl.Series) -> bool:
    is_short = text.str.len_bytes().max() in (None, 0, 1)
    return not is_short and any(cells.str.contains_any([".", ","]).any() for cells in (text.head(1), text))


def _proven_mark(text: pl.Series) -> str | None:
    cell = pl.first().str.strip_chars()
    proofs = text.to_frame("cell").select(proves(cell, mark).any().alias(mark) for mark in OTHER_MARK)
    return next((mark for mark in OTHER_MARK if proofs[mark].item()), None)


def _refuse_two_marks(field: Field, mark: str, cell: str) -> NoReturn:
    raise InputError(
        f"The {field} has decimal {_MARK_NAMES[mark]}s, but also holds {cell!r}. "
        "Write all its numbers with one decimal mark."
    )
