"""Printing results."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..progress import progress_bar
from ..report import verdict, write_report
from ..tables import Tabular, printable
from .codes import UNRELIABLE
from .options import OutputOptions

#: What a terminal would obey, apart from the tabs and line breaks that a quoted cell may hold.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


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
    text = _CONTROLS.sub(lambda match: printable(match[0]), value)
    return "'" + text if value.lstrip().startswith(("=", "+", "-", "@")) else text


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
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A label must reach the next program as it is, whatever the terminal can show.
            sys.stdout.reconfigure(encoding="utf-8")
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
