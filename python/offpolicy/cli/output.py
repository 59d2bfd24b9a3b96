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
from ..results import Audit, Decision, Evaluation, SamplePlan
from ..study import Study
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


def _estimates_document(result: Any) -> dict[str, Any]:
    extras = [{"reasons": each.reasons, "caveats": each.caveats} for each in result.estimates]
    weights = result.diagnostics
    return {
        "estimates": [record | extra for record, extra in zip(result.records(), extras, strict=True)],
        "diagnostics": {key: each.to_dict() for key, each in weights.items()}
        if isinstance(weights, dict)
        else weights.to_dict(),
    }


def _document(result: Any) -> dict[str, Any]:
    match result:
        case Study():
            table = result.summary()
            return {"scores": table.records(), "can_rank": result.can_rank, "notes": table.notes()}
        case Decision():
            outcome = {"decision": result.sentence, "winner": result.winner, "tied": result.tied}
            return outcome | {"policies": result.records()} | _estimates_document(result.lifts)
        case Audit():
            return {
                "passed": result.passed,
                "findings": result.records(),
                "tests": result.tests,
                "skipped": result.skipped,
            }
        case SamplePlan():
            exploration = [each._asdict() for each in result.exploration]
            return {
                "units": result.units,
                "rows": result.rows,
                "exploration": exploration,
                "notes": result.notes(),
            }
    return _estimates_document(result)


def show(
    result: Any,
    output: OutputOptions,
    title: str,
    plots: Callable[[], Sequence[Any]] = tuple,
    audit: Audit | None = None,
    segments: Sequence[Evaluation] = (),
) -> int:
    """Prints the result, writes its report, and returns the exit code."""
    table: Tabular = result.summary() if isinstance(result, Study) else result
    if output.format == "json":
        document = _document(result) | ({} if audit is None else {"audit": _document(audit)})
        print(json.dumps(_json(document), indent=2, default=str))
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
        if not isinstance(weights := getattr(result, "diagnostics", {}), dict):
            print(
                f"Effective sample size {weights.effective_sample_size:,.1f} of {weights.units:,}; "
                f"mean weight {weights.mean_weight:.4g}, largest {weights.max_weight:.4g}."
            )
    if output.report is not None:
        write_report(result, output.report, title=title, plots=plots(), audit=audit, segments=segments)
    doubts = result.warnings if isinstance(result, Decision) and output.format != "table" else []
    for doubt in doubts:
        print(f"warning: {printable(doubt)}", file=sys.stderr)
    is_sound = audit is None or audit.passed
    if audit is not None and not is_sound:
        print(
            f"warning: {audit.heading}",
            *(finding.sentence for finding in audit.findings),
            sep="\n",
            file=sys.stderr,
        )
    is_reliable, sentence = verdict(result.lifts if isinstance(result, Decision) else result)
    if not is_reliable and not isinstance(result, Audit):
        print(
            f"warning: {sentence}",
            *(map(printable, table.notes()) if output.format != "table" else ()),
            sep="\n",
            file=sys.stderr,
        )
    return UNRELIABLE if output.strict and not (is_reliable and is_sound) else 0
