"""What the calls return. All of it is plain data, which prints, converts and saves without its log."""

from .audit import Audit, Finding
from .comparison import Comparison
from .decision import Decision, Ruling
from .diagnostics import Diagnostics
from .estimate import Estimate, Lift
from .evaluation import Evaluation
from .sample_plan import SamplePlan

__all__ = [
    "Audit",
    "Comparison",
    "Decision",
    "Diagnostics",
    "Estimate",
    "Evaluation",
    "Finding",
    "Lift",
    "Ruling",
    "SamplePlan",
]
