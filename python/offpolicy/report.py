"""One self-contained HTML page of a result."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from importlib import resources
from typing import Any, Literal, NamedTuple

from .results import Audit, Comparison, Decision, Estimate, Evaluation, SamplePlan
from .results.decision import in_words
from .results.estimate import shared_notes, worded
from .storage import PathLike, write_atomically
from .study import Study
from .tables import Tabular, formatted

_MOST_ROWS = 500
_MOST_NAMED = 6
_MOST_WEIGHT_SETS = 8
#: In inches. Pictures are drawn again at the narrow width, so that their text can be read on a phone.
_NARROW = 4.2


class Headline(NamedTuple):
    sentence: str
    tone: Literal["good", "open", "bad"]
    is_reliable: bool


class Picture(NamedTuple):
    """PNG files in base 64."""

    wide: str
    narrow: str


class Section(NamedTuple):
    title: str
    lead: str | None = None
    pictures: Sequence[Picture] = ()
    rows: Sequence[dict[str, Any]] = ()
    notes: Sequence[str] = ()
    #: Whether its table starts folded away.
    is_detail: bool = False


def verdict(result: Any) -> tuple[bool, str]:
    """Whether the result can be relied on, and what it comes to in one sentence."""
    top = _headline(result)
    return top.is_reliable, top.sentence


def _headline(result: Any) -> Headline:
    match result:
        case Study():
            best = [row["estimator"] for row in result.summary().rows if row["au_cdf_tied"]]
            if not result.can_rank:
                return Headline("The true values are too noisy to rank these estimators.", "bad", False)
            return Headline(
                f"Best by AU-CDF: {', '.join(best)}.",
                "bad" if result.failures else "good",
                not result.failures,
            )
        case Audit():
            return Headline(result.heading, "good" if result.passed else "bad", result.passed)
        case SamplePlan():
            return Headline(result.heading, "good" if result.reliable else "bad", result.reliable)
        case Decision():
            sentence = " ".join([result.sentence, *result.warnings])
            tone: Any = "good" if result.has_winner and not result.warnings else "open"
            return Headline(sentence, tone, result.lifts.reliable)
    estimates: list[Estimate] = result.estimates
    if doubtful := sum(not estimate.reliable for estimate in estimates):
        return Headline(f"Unreliable: {doubtful:,} of {len(estimates):,} estimates.", "bad", False)
    if isinstance(result, Comparison):
        return _verdicts(result)
    if len(estimates) > 2:
        return Headline(f"The diagnostics support all {len(estimates):,} estimates.", "good", True)
    spans = [f"{each.label} is {each.span}" for each in estimates]
    return Headline(f"{'; '.join(spans)}.", "good", True)


def _verdicts(comparison: Comparison) -> Headline:
    lifts = comparison.lifts
    clauses = []
    for verdict in ("better", "worse"):
        labels = [lift.label for lift in lifts if lift.verdict == verdict]
        if labels:
            named = (
                "; ".join(labels)
                if len(labels) <= _MOST_NAMED
                else f"{len(labels):,} of {len(lifts):,} lifts"
            )
            clauses.append(f"{verdict} than the baseline ({named})")
    if not clauses:
        return Headline("This log cannot tell any policy from the baseline.", "open", True)
    is_all_better = all(lift.verdict == "better" for lift in lifts)
    return Headline(f"Shown {in_words(clauses)}.", "good" if is_all_better else "open", True)


def _picture(ax: Any) -> Picture:
    import matplotlib.pyplot as plt

    figure = ax.figure

    def encoded(dots_per_inch: int) -> str:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=dots_per_inch)
        return base64.b64encode(buffer.getvalue()).decode()

    wide = encoded(130)
    size = figure.get_size_inches()
    figure.set_size_inches(min(size[0], _NARROW), size[1])
    narrow = encoded(170)
    figure.set_size_inches(size)
    plt.close(figure)
    return Picture(wide, narrow)


def _without_the_usual(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Leaves out columns that say nothing, so that the table fits."""
    usual = {"metric": rows[0].get("metric"), "method": "calibrated", "reliable": True, "more_data": None}
    idle = {name for name, cell in usual.items() if all(row.get(name) == cell for row in rows)}
    return [{name: cell for name, cell in row.items() if name not in idle} for row in rows]


def _metric_sections(result: Evaluation, title: str, is_detail: bool = False) -> list[Section]:
    """One for each metric, with its own picture and axis."""
    metrics = list(dict.fromkeys(estimate.key.get("metric") for estimate in result.first(_MOST_ROWS)))
    sections = []
    for metric in metrics:
        part = result.select(metric=metric) if len(metrics) > 1 else result
        rows = _without_the_usual(part._shown(None)[0])
        heading = title if metric is None else f"{title}: {worded(metric)}"
        notes = shared_notes(part.first() if isinstance(part, Evaluation) else [part])
        sections.append(Section(heading, None, [_picture(part.plot())], rows, notes, is_detail))
    return sections


def _audit_section(audit: Audit) -> Section:
    return Section("Audit of the propensities", audit.heading, [_picture(audit.plot())], notes=audit.notes())


def _diagnostics_section(result: Any) -> list[Section]:
    weights = getattr(result, "diagnostics", {})
    named = weights if isinstance(weights, dict) else {"value": weights}
    by_name: dict[str, dict[str, Any]] = {}
    for label, diagnostics in list(named.items())[:_MOST_WEIGHT_SETS]:
        for record in diagnostics.records():
            name = record["diagnostic"].replace("_", " ")
            by_name.setdefault(name, {"diagnostic": name})[worded(label)] = record["value"]
    return [Section("Diagnostics", rows=list(by_name.values()), is_detail=True)] if by_name else []


def _sections(result: Any) -> list[Section]:
    if isinstance(result, Decision):
        rows = [
            {"policy": worded(name), "verdict": each.verdict, "reason": each.reason}
            for name, each in result.items()
        ]
        return [Section("Policies", rows=rows), *_metric_sections(result.lifts, "Lift")]
    if isinstance(result, Evaluation):
        return _metric_sections(
            result, "Lift" if isinstance(result, Comparison) else "Value", result.is_trend
        )
    if isinstance(result, Audit):
        return [_audit_section(result)._replace(lead=None)]
    table: Tabular = result.summary() if isinstance(result, Study) else result
    return [Section("Estimates", None, [_picture(result.plot())], table._shown(None)[0], table.notes())]


def write_report(
    result: Any,
    path: PathLike,
    *,
    title: str = "Off-policy evaluation",
    plots: Sequence[Any] = (),
    audit: Audit | None = None,
    segments: Sequence[Evaluation] = (),
) -> None:
    """Writes a page about a decision, comparison, evaluation, audit, plan, bounds or study.

    Args:
        plots: Further Matplotlib axes to show.
        audit: Of the same log. If it failed, the page says so at the top.
        segments: Evaluations or comparisons of the same log by segment or period.
    """
    import jinja2

    top = _headline(result)
    sections = _sections(result)
    for each in segments:
        sections += _metric_sections(each, "By period" if each.is_trend else "By segment", is_detail=True)
    if audit is not None:
        sections.append(_audit_section(audit))
    if plots:
        sections.append(Section("Further pictures", pictures=list(map(_picture, plots))))
    sections += _diagnostics_section(result.lifts if isinstance(result, Decision) else result)

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["formatted"] = formatted
    template = environment.from_string(
        resources.files(__package__).joinpath("report.html").read_text("utf-8")
    )
    warning = (
        None
        if audit is None or audit.passed
        else f"{audit.heading} Do not rely on these figures until that is mended."
    )
    page = template.render(title=title, top=top, warning=warning, sections=sections, most_rows=_MOST_ROWS)
    write_atomically(path, page.encode())
