"""What `by=` takes besides columns: periods and Polars expressions."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Column, Values
from ..errors import InputError, number_in
from ..sources import Batch, Field
from ..sources.field import DerivedField
from ..sources.values import adopt_column, is_text, to_series
from .inputs import Input

_DURATION = re.compile(r"(\d+(ns|us|ms|s|mo|m|h|d|w|q|y))+")
_WHOLE_DAYS = re.compile(r"(\d+(mo|d|w|q|y))+")


@dataclass(frozen=True, eq=False)
class Period:
    """For `by=`: the period in which each row lies, labelled by its start. A result then plots as a trend.

    Args:
        column: Dates, times or numbers.
        every: For dates and times, a length such as `"6h"`, `"1d"`, `"1w"` (from Monday) or `"1mo"`.
            For numbers, a number.
    """

    column: Column
    every: str | float

    def __post_init__(self) -> None:
        if not isinstance(self.every, str):
            number_in("every", self.every, 0, math.inf, "()")
        elif not _DURATION.fullmatch(self.every) or not re.search("[1-9]", self.every):
            raise InputError(f"every must be a length such as '6h', '1d', '1w' or '1mo', not {self.every!r}.")


class PeriodField(DerivedField):
    __slots__ = ()


def _period_field(period: Period) -> PeriodField:
    field = Field(period.column, "period")
    every = period.every

    def starts(batch: Batch) -> Values:
        if not isinstance(every, str):
            # In floats, 0.3 / 0.1 is a little under 3.
            periods = np.floor(np.round(batch.numbers(field, per_episode=True) / every, 9))
            return periods * every if every == int(every) else np.round(periods * every, 12)
        begun = _times(batch, field).dt.truncate(every)
        return begun.dt.date() if _WHOLE_DAYS.fullmatch(every) else begun

    return PeriodField(f"Period({field.name!r}, {every!r})", "by", (field,), Input(starts), starts)


def _parsed_times(text: Any) -> Any:
    """Null where a cell is no time. One with an offset counts in UTC."""
    import polars as pl

    from ..sources.times import parse_times

    local, zoned = parse_times(text.cast(pl.String))
    return (local.fill_null(zoned) // 1000).cast(pl.Int64).cast(pl.Datetime("us"))


def _times(batch: Batch, field: Field) -> Any:
    import polars as pl

    values = to_series(batch.raw(field, per_episode=True))
    if is_text(values):
        times = _parsed_times(values)
        problem = "must be a date whose day and month cannot be mixed up, such as 2027-01-31"
        batch.require(times.is_not_null().to_numpy() | batch.lacks(field, per_episode=True), field, problem)
        return times
    if values.dtype not in (pl.Date, pl.Datetime, pl.Null):
        raise InputError(
            f"The {field} holds {values.dtype}, not dates. For numbers, give Period a number as every."
        )
    return values.cast(pl.Datetime("us", getattr(values.dtype, "time_zone", None)))


def _typed(batch: Batch, field: Field) -> Any:
    """A text file's column as the numbers, truth values or dates that it spells."""
    values = to_series(batch.raw(field, per_episode=True))
    if not (is_text(values) and batch.dialect.is_untyped(field)):
        return values
    spelling = batch.dialect.spelling(field)
    if spelling.is_numeric and not (spelling.fraction or spelling.truth or spelling.answer):
        whole = values.cast(str).str.strip_chars().cast(int, strict=False)
        if whole.null_count() == np.count_nonzero(batch.lacks(field, per_episode=True)):
            return whole
    if spelling.is_numeric:
        numbers = to_series(np.asarray(batch.numbers(field, per_episode=True), np.float64)).fill_nan(None)
        return numbers.cast(bool) if spelling.is_boolean else numbers
    is_dated = (
        spelling.word is not None and not _parsed_times(to_series(np.array([spelling.word]))).has_nulls()
    )
    return _times(batch, field) if is_dated else values


def _expression_field(expression: Any, is_one_batch: bool) -> DerivedField:
    import polars as pl

    fields = tuple(Field(name, "by") for name in dict.fromkeys(expression.meta.root_names()))
    if not fields or expression.meta.has_multiple_outputs() or expression.meta.is_scalar():
        raise InputError(
            f"by must give one label for each row, from named columns, and {expression} does not."
        )
    if not is_one_batch and not expression.meta.is_row_separable():
        raise InputError(
            f"by={expression} needs other rows than its own, and this log is read in batches. "
            "Give fixed breaks, or add it to the log as a column."
        )

    def labels(batch: Batch) -> Values:
        try:
            frame = pl.DataFrame({str(field.column): _typed(batch, field) for field in fields})
            return adopt_column(frame.select(expression).to_series())
        except pl.exceptions.PolarsError as error:
            raise InputError(f"by={expression} fails: {str(error).splitlines()[0]}") from None

    # In memory, an expression may look at other rows.
    return DerivedField(str(expression), "by", fields, Input(labels), None if is_one_batch else labels)


def _is_expression(spec: Any) -> bool:
    return type(spec).__module__.startswith("polars") and hasattr(spec, "meta")


def label_fields(by: Any, is_one_batch: bool) -> tuple[Field, ...]:
    """`is_one_batch` says that the log is held whole, so that an expression may look at all its rows."""
    specs = list(by) if isinstance(by, list | tuple) else [by]
    if not any(isinstance(spec, Period | np.ndarray) or _is_expression(spec) for spec in specs):
        return Field.each(by, "by", split=True)

    def field(spec: Any) -> Field:
        if isinstance(spec, Period):
            return _period_field(spec)
        return _expression_field(spec, is_one_batch) if _is_expression(spec) else Field(spec, "by")

    return tuple(map(field, specs))
