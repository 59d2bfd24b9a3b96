"""Numbers and ids as people write them. Each function reads a cell by itself, whatever stands beside it."""

from __future__ import annotations

import polars as pl

#: What programs write where a number is missing.
MISSING_MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None", "\\N")
TRUTHS = {"true": "1", "false": "0"}
ANSWERS = {"yes": "1", "no": "0"}
OTHER_MARK = {".": ",", ",": "."}

_SIGN = "[+−-]?"
_LEADING_GROUP = r"[1-9]\d{0,2}"
_SPACES = " \u00a0\u202f'’"
#: From here on spreadsheets round a number when they write it with an exponent.
_LEAST_ROUNDED = 1e11
_WITH_EXPONENT = r"^-?\d([.,]\d+)?[eE]\+\d+$"
_MAY_BE_RESPELLED = r"^$|^\s|\s$|[.,]0+$|[eE]\+|^(?i:true|false)$"


def is_unclear(cell: pl.Expr, mark: str) -> pl.Expr:
    """Whether the mark could be either the decimal one or the thousands', as in 1,234."""
    return cell.str.contains(rf"^{_SIGN}{_LEADING_GROUP}[{mark}]\d{{3}}\s*%?$")


def proves(cell: pl.Expr, mark: str) -> pl.Expr:
    """Whether the cell is a number only if this is the decimal mark."""
    other = OTHER_MARK[mark]
    whole_part = rf"(\d*|{_LEADING_GROUP}([{other}{_SPACES}]\d{{3}})+)"
    fraction = rf"{whole_part}[{mark}]\d+([eE][+-]?\d+)?"
    millions = rf"{_LEADING_GROUP}([{other}]\d{{3}}){{2,}}"
    return cell.str.contains(rf"^{_SIGN}({fraction}|{millions})\s*%?$") & ~is_unclear(cell, mark)


def number(cell: pl.Expr, mark: str | None) -> pl.Expr:
    """A float, or null for what is no number. With no known decimal `mark`, a comma makes no number."""
    cell = cell.str.strip_chars().str.to_lowercase().str.replace("−", "-", literal=True)
    cell = cell.replace(TRUTHS | ANSWERS)
    thousands = f"[{OTHER_MARK.get(mark or '', '')}{_SPACES}]"
    is_grouped = cell.str.contains(
        rf"^{_SIGN}{_LEADING_GROUP}({thousands}\d{{3}})+([{mark or '.'}]\d+)?\s*%?$"
    )
    digits = pl.when(is_grouped).then(cell.str.replace_all(thousands, "")).otherwise(cell)
    if mark == ",":
        digits = digits.str.replace(",", ".", literal=True)
    scale = pl.when(cell.str.ends_with("%")).then(100).otherwise(1)
    return digits.str.strip_suffix("%").str.strip_chars().cast(pl.Float64, strict=False) / scale


def plain_numbers(text: pl.Series, mark: str | None) -> pl.Series:
    """The quick part of `number`: null for all but digits with a sign, the mark and an exponent."""
    if mark != ",":
        return text.cast(pl.Float64, strict=False)
    cell = pl.first()
    with_point = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return apply(text, pl.when(~cell.str.contains(".", literal=True)).then(with_point))


def composed(text: pl.Series) -> pl.Series:
    """With one spelling for each accented letter (Unicode's NFC)."""
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    return text if is_ascii else text.str.normalize("NFC")


def plain_ids(text: pl.Series, points_may_group: bool = False) -> pl.Series:
    """Ids without the differences that a text file cannot mean: padding, 5.0 for 5, and TRUE for true.

    An empty id is null, as is a long one that has an exponent in place of its last digits.
    """
    if text.cast(pl.Int64, strict=False).null_count() == text.null_count():
        return text
    text = composed(text)
    rows = text.str.contains(_MAY_BE_RESPELLED).arg_true()
    if rows.is_empty():
        return text
    cell = pl.first()
    value = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    in_full = pl.when(value.abs() < _LEAST_ROUNDED).then(value.cast(pl.Int64, strict=False).cast(pl.String))
    plain = (
        pl.when(cell.str.contains(_WITH_EXPONENT) & (value == value.floor()))
        .then(in_full)
        .when(cell.str.to_lowercase().is_in(list(TRUTHS)))
        .then(cell.str.to_lowercase())
        # Three zeros may be thousands, and then 1,000 must not become 1.
        .when(is_unclear(cell, ",.") if points_may_group else is_unclear(cell, ","))
        .then(cell)
        .when(cell != "")
        .then(cell.str.replace(r"^(-?\d+)[.,]0+$", "$1"))
    )
    spelled = text.gather(rows)
    distinct = spelled.unique()
    # A space before a quote keeps a CSV reader from taking it for one.
    unpadded = distinct.str.replace(r'^\s+"(.*)"\s*$', "$1").str.strip_chars()
    respelled = spelled.replace_strict(distinct, apply(unpadded, plain))
    return text.clone().scatter(rows, respelled)


def apply(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """The value of an expression in `pl.first()`."""
    return cells.to_frame("cell").select(expression).to_series()
