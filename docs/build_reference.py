"""Writes api.md from the docstrings."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import offpolicy as op
from offpolicy._cached import cached_property
from offpolicy.results import Comparison, Diagnostics, Estimate, Evaluation, Lift
from offpolicy.risk.binned import BinnedDistribution, Bracket

PAGE = Path(__file__).with_name("api.md")
MODULES = (op, op.estimators, op.policies, op.risk, op.datasets, op.convert, op.selection, op.plot, op.report)
RESULTS = (Evaluation, Estimate, Diagnostics, Comparison, Lift, BinnedDistribution, Bracket)
#: Users get these from other calls.
NOT_CONSTRUCTED = (
    *RESULTS,
    op.Study,
    op.Summary,
    op.risk.Distribution,
    op.risk.Band,
    op.risk.Bounds,
    op.estimators.Scores,
)


def signature(item: Any) -> str:
    if (
        not callable(item)
        or item in NOT_CONSTRUCTED
        or (inspect.isclass(item) and issubclass(item, Exception))
    ):
        return ""
    given = inspect.signature(item).parameters.values()
    plain = inspect.Signature([own.replace(annotation=own.empty) for own in given if own.name != "self"])
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(plain))


def prose(item: Any) -> str:
    text = re.sub(r"^(Args|Attributes):\n", "", inspect.cleandoc(item.__doc__ or ""), flags=re.MULTILINE)
    return re.sub(r"^    ([\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE).replace("\n        ", "\n  ")


def entry(name: str, item: Any) -> Iterator[str]:
    yield f"### `{name}{signature(item)}`\n\n{prose(item)}\n"
    if item in (*NOT_CONSTRUCTED, op.risk.StepCDF, op.datasets.ClassificationBandit):
        for member, _ in inspect.getmembers(item):
            own = inspect.getattr_static(item, member)
            own = getattr(item, member) if isinstance(own, classmethod) else own
            is_ours = inspect.isroutine(own) or isinstance(own, property | cached_property)
            if is_ours and member[0] != "_" and own.__doc__ and "offpolicy" in _home(item, member):
                yield _member(member, own)
        yield ""


def _home(kind: type, member: str) -> str:
    return next(base.__module__ for base in kind.__mro__ if member in vars(base)).replace(
        "offpolicy.tables", ""
    )


def _member(name: str, item: Any) -> str:
    return f"- `.{name}{signature(item)}`: " + prose(item).replace("\n\n", "\n").replace("\n", "\n  ")


def page() -> str:
    lines = ["# API reference\n\n`python docs/build_reference.py` writes this page from the docstrings.\n"]
    seen = set()
    for module in MODULES:
        lines.append(f"## `{module.__name__}`\n\n{prose(module)}\n")
        own = [
            name for name, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            if (
                name[0] != "_"
                and callable(item := getattr(module, name))
                and item not in seen
                and item.__doc__
            ):
                seen.add(item)
                lines += entry(name, item)
    lines.append(
        "## Results\n\nEach prints as a table, and has `to_polars()`, `to_pandas()`, "
        "`plot(ax=None)` and `save(path)`.\n"
    )
    lines += (line for kind in RESULTS for line in entry(kind.__name__, kind))
    return "\n".join(lines).strip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
