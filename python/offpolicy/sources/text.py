"""Numbers and dates as people write them."""

from __future__ import annotations

from contextlib import suppress

import polars as pl

from ..errors import InputError

_NAMED_MONTHS = ("%d %B %Y", "%d-%B-%Y", "%B %d, %Y")
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def _grouped(mark: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d+)?$"


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    cells = cells.str.strip_chars()
    proven = [
        mark
        for mark in ".,"
        if (
            cells.str.contains(rf"^[+-]?[\d.,]*\d[{mark}]\d+([eE][+-]?\d+)?%?$")
            & ~cells.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$")
            & (cells.str.count_matches(mark, literal=True) == 1)
        ).any()
    ]
    return proven[0] if len(proven) == 1 else None


def parse_numbers(text: pl.Series, decimal: str | None) -> pl.Series:
    """Floats, with null for what is no number. `decimal` is the file's mark, where it is known."""
    if decimal != ",":
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            return numbers
    text = text.str.strip_chars().str.to_lowercase().str.replace("−", "-", literal=True).replace(_WORDS)
    decimal = decimal or decimal_mark(text)
    if decimal is None and len(unclear := text.filter(text.str.contains(_grouped(",")))):
        raise InputError(
            f"Column {text.name!r} holds {unclear[0]!r}, where the comma could mark decimals or thousands. "
            "Say which with Files(path, decimal=',') or decimal='.' (--decimal on the command line)."
        )
    thousands = ". \u00a0\u202f'" if decimal == "," else ", \u00a0\u202f'"
    cell = pl.first()
    cell = (
        pl.when(cell.str.contains(_grouped(thousands)))
        .then(cell.str.replace_all(f"[{thousands}]", ""))
        .otherwise(cell)
    )
    cell = cell.str.replace(",", ".", literal=True) if decimal == "," else cell
    number = cell.str.strip_suffix("%").str.strip_chars().cast(pl.Float64, strict=False)
    return (
        text.to_frame().select(number / pl.when(cell.str.ends_with("%")).then(100).otherwise(1)).to_series()
    )


def parse_times(text: pl.Series) -> pl.Series:
    """Nanoseconds since 1970, with null for what is no date. 01/02/2027 could be either, so it is none."""
    text = text.cast(pl.String).str.strip_chars()
    # Polars infers the forms with the year first, and with dots and the day first.
    is_inferred = text.head(1).str.contains(r"^(\d{4}[-/.]|\d\d?\.\d\d?\.\d{4})").any()
    forms = [None] if is_inferred else [day + time for day in _NAMED_MONTHS for time in ("", " %R", " %T")]
    for form in forms:
        with suppress(pl.exceptions.ComputeError):
            times = text.str.to_datetime(form, time_unit="ns", time_zone="UTC", strict=False)
            if times[0] is not None:
                return times.to_physical()
    return text.cast(pl.Int64, strict=False)
