"""One self-contained HTML page of a result."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from importlib import resources
from typing import Any

from .results import Estimate
from .storage import PathLike, write_atomically
from .tables import Tabular, formatted

_MOST_ROWS = 500


def _picture(ax: Any) -> str:
    import matplotlib.pyplot as plt

    buffer = io.BytesIO()
    ax.figure.savefig(buffer, format="png", dpi=130)
    plt.close(ax.figure)
    return base64.b64encode(buffer.getvalue()).decode()


def verdict(result: Any) -> tuple[bool, str]:
    """Whether the result can be relied on, and a sentence that says so."""
    if hasattr(result, "can_rank"):
        best = [row["estimator"] for row in result.summary().rows if row["au_cdf_tied"]]
        sentence = (
            f"Best by AU-CDF: {', '.join(best)}."
            if result.can_rank
            else "The true values are too noisy to rank these estimators."
        )
        return result.can_rank and not result.failures, sentence
    estimates: list[Estimate] = result.estimates
    doubtful = sum(not estimate.reliable for estimate in estimates)
    sentence = (
        f"Unreliable: {doubtful:,} of {len(estimates):,} estimates."
        if doubtful
        else "Reliable: the diagnostics support every estimate."
    )
    if hasattr(result, "ranking") and len(estimates) <= 8:
        sentence = " ".join([*(f"{lift.label}: {lift.verdict}." for lift in result.estimates), sentence])
    return not doubtful, sentence


def write_report(
    result: Any, path: PathLike, *, title: str = "Off-policy evaluation", plots: Sequence[Any] = ()
) -> None:
    """Writes the verdict, table, diagnostics and plots of an evaluation, comparison, bounds or study.

    `plots` are further Matplotlib axes to show.
    """
    import jinja2

    table: Tabular = result.summary() if hasattr(result, "can_rank") else result
    records = table._shown(None)[0]
    weights = getattr(result, "diagnostics", {})
    named = weights if isinstance(weights, dict) else {"value": weights}
    columns = {
        name: {row["diagnostic"]: row["value"] for row in each.records()}
        for name, each in list(named.items())[:8]
    }
    diagnostics = [
        {
            "diagnostic": key.replace("_", " "),
            **{str(name): column.get(key) for name, column in columns.items()},
        }
        for key in next(iter(columns.values()), ())
    ]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["formatted"] = formatted
    template = environment.from_string(
        resources.files(__package__).joinpath("report.html").read_text("utf-8")
    )
    is_reliable, sentence = verdict(result)
    page = template.render(
        title=title,
        is_reliable=is_reliable,
        verdict=sentence,
        notes=table.notes(),
        records=records[:_MOST_ROWS],
        left_out=max(len(records) - _MOST_ROWS, 0),
        diagnostics=diagnostics,
        pictures=[_picture(ax) for ax in (result.plot(), *plots)],
    )
    write_atomically(path, page.encode())
