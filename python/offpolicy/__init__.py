"""Off-policy evaluation: how another policy would have done, how sure we are, and what to trust."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from . import estimators, policies
from ._core import VERSION, get_threads
from .engine.labels import Period
from .errors import InputError, ReliabilityWarning
from .estimators import DM, DR, IPW, SNDR, SNIPW, DRos, Estimator, SwitchDR, Tuned
from .evaluation import evaluate
from .log import Log, Ratio
from .models import EstimatedPropensity, Model, Predictions
from .policies import Deterministic, EpsilonGreedy, PolicyTable, Softmax, Uniform
from .sources import Files
from .threads import set_threads

if TYPE_CHECKING:
    from . import convert, datasets, plot, report, risk, selection
    from .auditing import audit
    from .comparison import compare
    from .decision import decide
    from .loading import load
    from .planning import plan
    from .risk.distribution import distribution
    from .risk.forecast import forecast
    from .risk.statistics import IQR, CVaR, Entropy, Mean, Quantile, Variance
    from .study import Choice, Study, Task, ab_tasks, ieoe
    from .summary import Summary, summarize

__version__ = VERSION

# These load on first use, which keeps `import offpolicy` quick.
_LAZY = {
    "comparison": ("compare",),
    "auditing": ("audit",),
    "decision": ("decide",),
    "loading": ("load",),
    "planning": ("plan",),
    "risk.distribution": ("distribution",),
    "risk.forecast": ("forecast",),
    "risk.statistics": ("IQR", "CVaR", "Entropy", "Mean", "Quantile", "Variance"),
    "study": ("Choice", "Study", "Task", "ab_tasks", "ieoe"),
    "summary": ("Summary", "summarize"),
}
_LAZY_MODULES = ("convert", "datasets", "plot", "report", "risk", "selection")

__all__ = [
    "DM",
    "DR",
    "IPW",
    "IQR",
    "SNDR",
    "SNIPW",
    "CVaR",
    "Choice",
    "DRos",
    "Deterministic",
    "Entropy",
    "EpsilonGreedy",
    "EstimatedPropensity",
    "Estimator",
    "Files",
    "InputError",
    "Log",
    "Mean",
    "Model",
    "Period",
    "PolicyTable",
    "Predictions",
    "Quantile",
    "Ratio",
    "ReliabilityWarning",
    "Softmax",
    "Study",
    "Summary",
    "SwitchDR",
    "Task",
    "Tuned",
    "Uniform",
    "Variance",
    "ab_tasks",
    "audit",
    "compare",
    "convert",
    "datasets",
    "decide",
    "distribution",
    "estimators",
    "evaluate",
    "forecast",
    "get_threads",
    "ieoe",
    "load",
    "plan",
    "plot",
    "policies",
    "report",
    "risk",
    "selection",
    "set_threads",
    "summarize",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY_MODULES:
            return importlib.import_module(f"{__name__}.{name}")
        for module, names in _LAZY.items():
            if name in names:
                return globals().setdefault(
                    name, getattr(importlib.import_module(f"{__name__}.{module}"), name)
                )
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
