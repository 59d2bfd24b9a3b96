"""Dates and times as people write them."""

from __future__ import annotations

from itertools import product

import polars as pl

from .text import apply

# No cell fits two of these forms with two meanings. 01/02/2027 could have either, so it fits none.
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y")
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H%M%S%.f", "%H%M")
_LOCAL_FORMS = [*_DAYS, *(f"{day}{gap}{time}" for day, gap, time in product(_DAYS, " T", _TIMES))]
_ZONED_FORMS = [f"%Y-%m-%d{gap}{time}%#z" for gap, time in product(" T", _TIMES[:2])]


def _microseconds(cell: pl.Expr, form: str) -> pl.Expr:
    # Nanoseconds would end in the year 2262.
    time = cell.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False, cache=False)
    # A year of two digits could be the day.
    return pl.when(time.dt.year() >= 1000).then(time.to_physical())


def _parse(text: pl.Series, forms: list[str]) -> pl.Series:
    """Nanoseconds since 1970, with null for a cell that fits none of the forms."""
    cell = pl.first()
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    rows = text.str.contains(r"\d{4}").arg_true()
    if rows.is_empty():
        return times.cast(pl.Int128)
    # To save time, begin with the form of the first cell.
    fits = (
        text.gather(rows[:1]).to_frame("cell").select(_microseconds(cell, form).alias(form) for form in forms)
    )
    for form in sorted(forms, key=lambda form: fits[form].has_nulls()):
        parsed = apply(text.gather(rows), _microseconds(cell, form))
        times.scatter(rows, parsed)
        rows = rows.filter(parsed.is_null())
        if rows.is_empty():
            break
    beyond = cell.str.extract(r"\.\d{6}(\d{1,3})").str.pad_end(3, "0").cast(pl.Int128).fill_null(0)
    return apply(text, pl.lit(times).cast(pl.Int128) * 1000 + beyond)


def parse_times(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Nanoseconds since 1970 for the cells that have no offset from UTC, and for those that have one."""
    text = text.str.strip_chars()
    cell = pl.first()
    has_offset = cell.str.contains(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$")
    local = apply(text, pl.when(~has_offset).then(cell))
    zoned = apply(text, pl.when(has_offset).then(cell)).str.replace("UTC", "Z", literal=True)
    return _parse(local, _LOCAL_FORMS), _parse(zoned, _ZONED_FORMS)
