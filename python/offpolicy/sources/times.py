"""Dates and times as people write them."""

from __future__ import annotations

from datetime import UTC, datetime
from itertools import product

import polars as pl

from .text import apply

# No cell fits two of these forms with two meanings. 01/02/2027 could have either, so it fits none.
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y")
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H%M%S%.f", "%H%M")
_LOCAL_FORMS = [*_DAYS, *(f"{day}{gap}{time}" for day, gap, time in product(_DAYS, " T", _TIMES))]
_ZONED_FORMS = [f"%Y-%m-%d{gap}{time}%#z" for gap, time in product(" T", _TIMES[:2])]
#: An earlier year had two digits, and so could be the day.
_YEAR_1000 = int(datetime(1000, 1, 1, tzinfo=UTC).timestamp()) * 10**6


def _microseconds(text: pl.Series, form: str) -> pl.Series:
    # Nanoseconds would end in the year 2262.
    times = text.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False, cache=False)
    return apply(times.to_physical(), pl.when(pl.first() >= _YEAR_1000).then(pl.first()))


def _parse(text: pl.Series, forms: list[str]) -> pl.Series:
    """Nanoseconds since 1970, with null for a cell that fits none of the forms."""
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    rows = text.str.contains("[0-9]{4}").arg_true()
    if rows.is_empty():
        return times.cast(pl.Int128)
    # To save time, begin with the form of the first cell.
    first = text.gather(rows[:1])
    likely = next((form for form in forms if not _microseconds(first, form).has_nulls()), None)
    for form in sorted(forms, key=lambda form: form != likely):
        parsed = _microseconds(text.gather(rows), form)
        times.scatter(rows, parsed)
        rows = rows.filter(parsed.is_null())
        if rows.is_empty():
            break
    beyond = pl.first().str.extract(r"\.\d{6}(\d{1,3})").str.pad_end(3, "0").cast(pl.Int128).fill_null(0)
    return apply(text, pl.lit(times).cast(pl.Int128) * 1000 + beyond)


def parse_times(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Nanoseconds since 1970 for the cells that have no offset from UTC, and for those that have one."""
    text = text.str.strip_chars()
    cell = pl.first()
    has_offset = cell.str.contains(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$")
    local = apply(text, pl.when(~has_offset).then(cell))
    zoned = apply(text, pl.when(has_offset).then(cell)).str.replace("UTC", "Z", literal=True)
    return _parse(local, _LOCAL_FORMS), _parse(zoned, _ZONED_FORMS)
