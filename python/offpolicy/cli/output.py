"""Printing results."""

from __future__ import annotations

import csv
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..progress import progress_bar
from ..report import verdict, write_report
from ..tables import Tabular, printable
from .codes import UNRELIABLE
from .options import OutputOptions


@contextmanager
def reading() -> Iterator[None]:
    """Shows the rows read so far, on a terminal."""
    from ..sources.stream import on_progress

    with progress_bar("Rows read", None) as advance:
        token = on_progress.set(advance)
        try:
            yield
        finally:
            on_progress.reset(token)


def _json(value: Any) -> Any:
    """JSON has no infinity or NaN: they become null."""
    if isinstance(value, dict):
        return {str(key): _json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return "" if value != value else value
    return "'" + printable(value) if value.lstrip().startswith(("=", "+", "-", "@")) else printable(value)


def _document(result: Any, table: Tabular) -> dict[str, Any]:
    if hasattr(result, "can_rank"):
        return {"scores": table.records(), "can_rank": result.can_rank, "notes": table.notes()}
    extras = [{"reasons": own.reasons, "caveats": own.caveats} for own in result.estimates]
    found = result.diagnostics
    diagnostics = (
        {key: own.to_dict() for key, own in found.items()} if isinstance(found, dict) else found.to_dict()
    )
    return {
        "estimates": [record | extra for record, extra in zip(table.records(), extras, strict=True)],
        "diagnostics": diagnostics,
    }


def show(result: Any, output: OutputOptions, title: str, plots: Callable[[], Sequence[Any]] = tuple) -> int:
    """Prints the result, writes its report, and returns the exit code."""
    table: Tabular = result.summary() if hasattr(result, "can_rank") else result
    if output.format == "json":
        print(json.dumps(_json(_document(result, table)), indent=2, default=str))
    elif output.format == "csv":
        columns = table.columns()
        csv.writer(sys.stdout, lineterminator="\n").writerows(
            map(_cell, row) for row in (columns, *zip(*columns.values(), strict=True))
        )
    else:
        print(table.to_text(everything=True))
        if not isinstance(found := getattr(result, "diagnostics", {}), dict):
            print(
                f"Effective sample size {found.effective_sample_size:,.1f} of {found.units:,}; "
                f"mean weight {found.mean_weight:.4g}, largest {found.max_weight:.4g}."
            )
    if output.report is not None:
        write_report(result, output.report, title=title, plots=plots())
    is_reliable, sentence = verdict(result)
    if not is_reliable:
        print(
            f"warning: {sentence}",
            *(map(printable, table.notes()) if output.format != "table" else ()),
            sep="\n",
            file=sys.stderr,
        )
    return UNRELIABLE if output.strict and not is_reliable else 0
