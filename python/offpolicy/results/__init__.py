"""What the calls return. All of it is plain data, which prints, converts and saves without its log."""

from .comparison import Comparison
from .diagnostics import Diagnostics
from .estimate import Estimate, Lift
from .evaluation import Evaluation

__all__ = ["Comparison", "Diagnostics", "Estimate", "Evaluation", "Lift"]
