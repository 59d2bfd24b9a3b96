"""The public summary."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from .. import storage
from .._types import Array, Floats
from ..answer import answer
from ..errors import InputError
from ..inference.diagnostics import NO_OVERLAP
from ..inference.error_rate import ErrorRate
from ..intervals import method_named
from ..intervals.base import RESAMPLES
from ..results import Evaluation
from ..risk.binned import BinnedDistribution
from ..risk.doubts import diagnostics_of
from ..risk.grounds import Grounds
from ..tables import Tabular
from . import version1
from .contents import Contents
from .merge import merged

_NO_HISTOGRAM = (
    "This summary has no histogram of returns. That needs one policy and one reward, no segments, "
    "clusters or sample weights, and a declared range or summarize(edges=…)."
)


class Summary(Tabular):
    """Sums over some parts of a log. `summarize` makes one, and `+` adds two."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    @classmethod
    def load(cls, path: storage.PathLike) -> Summary:
        with storage.opening(path, "summary") as saved:
            return cls.from_saved(saved)

    @classmethod
    def from_saved(cls, saved: storage.Saved) -> Summary:
        return cls(version1.read_contents(saved) if saved.version == 1 else saved.content())

    def save(self, path: storage.PathLike) -> None:
        """Writes the file atomically."""
        storage.save(path, "summary", self._contents)

    @classmethod
    def merge(cls, summaries: Iterable[Summary], *, disjoint: bool = False) -> Summary:
        """Adds summaries of one set-up. `disjoint` declares that no episode or cluster spans two of them."""
        parts = list(summaries)
        if not parts or not all(isinstance(part, Summary) for part in parts):
            raise InputError("Give one or more Summary objects to merge.")
        return cls(reduce(lambda a, b: merged(a, b, disjoint), [part._contents for part in parts]))

    def __add__(self, other: Summary) -> Summary:
        return self.merge([self, other])

    def __radd__(self, other: int) -> Summary:
        return self if other == 0 else NotImplemented

    @property
    def rows(self) -> int:
        return int(self._contents.moments.rows.sum())

    @property
    def supports(self) -> list[str]:
        """The intervals that `evaluate` can give, and `"distribution"` if it holds a histogram."""
        contents = self._contents
        sample = contents.sample()
        supported = ["auto", "normal"]
        if all(sample.guarantee(weighting).may_be_asked for weighting in range(len(contents.ranges))):
            supported += ["guaranteed", "anytime"]
        if contents.resampled is not None:
            supported.append("bootstrap")
        if contents.histogram is not None:
            supported.append("distribution")
        return supported

    def evaluate(self, *, interval: str | None = "auto", confidence: float = 0.95) -> Evaluation:
        """The estimates that `evaluate` gives on all the parts together."""
        method = method_named(interval, RESAMPLES)
        return Evaluation.of(answer(self._contents.sample(), method, ErrorRate.of(confidence)))

    def histogram(self) -> tuple[Floats, tuple[Array, Array]]:
        """The edges, then the bins and cells in their saved form."""
        contents = self._contents
        if contents.edges is None or contents.histogram is None:
            raise InputError(_NO_HISTOGRAM)
        return contents.edges, (contents.histogram.bins, contents.histogram.cells)

    def distribution(self) -> BinnedDistribution:
        if (histogram := self._contents.histogram) is None:
            raise InputError(_NO_HISTOGRAM)
        sample = self._contents.sample()
        calibrations = self._contents.calibrations
        diagnostics = diagnostics_of(sample, calibrations[0].checks if calibrations else ())
        if not diagnostics.effective_sample_size:
            raise InputError(NO_OVERLAP)
        if sample.moments.weight_exponent([sample.request.weightings[0].mean_return]).item():
            raise InputError("These weights are too large or too small for a histogram. Use the log itself.")
        return BinnedDistribution(histogram, Grounds.of(sample), diagnostics)

    def records(self) -> list[dict[str, Any]]:
        contents = self._contents
        estimators = dict.fromkeys(str(quantity.key["estimator"]) for quantity in contents.request.quantities)
        facts = {
            "rows": f"{self.rows:,}",
            "parts": len(contents.parts),
            "policy": contents.setup["policy"],
            "segments": len(contents.segments or [None]),
            "estimators": ", ".join(estimators),
            "supports": ", ".join(self.supports),
        }
        return [{"property": name, "value": str(value)} for name, value in facts.items()]

    def plot(self, ax: Any = None) -> Any:
        return self.evaluate().plot(ax)
