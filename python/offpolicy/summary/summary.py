"""The public summary."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .._types import Flags, Floats
from ..engine.plan import EXPONENT
from ..errors import InputError
from ..inference.diagnostics import NO_OVERLAP, Assessment
from ..inference.outcome import RESAMPLES, check_options, conclude
from ..inference.passes import TESTS
from ..inference.ranges import ReturnRange
from ..results import Evaluation
from ..risk.binned import BinnedDistribution
from ..risk.guarantees import Declared
from ..storage import PathLike
from ..tables import Tabular
from .contents import Contents
from .merge import merged


class _SavedPasses:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.arrays = contents, contents.arrays

    def power_sums(self, cells: Sequence[int], segments: Flags | None = None) -> None:
        return None

    def weight_spread(self, centres: Floats) -> None:
        return None

    def bootstrap(self, resamples: int) -> tuple[list[int], Floats, Floats]:
        if "replicates" not in self.arrays:
            raise InputError("This summary has no bootstrap replicates. Make it with summarize(resamples=…).")
        return self.contents.shape.estimated_terms, self.arrays["replicates"], self.arrays["power_sums"]

    def range(self, weighting: int) -> ReturnRange:
        return self.contents.ranges[weighting]

    def sketches(self, wanted: Flags) -> Floats:
        segments, tests = self.arrays["sketches"][:, :2].astype(np.intp).T
        return self.arrays["sketches"][wanted[segments, tests // TESTS]]  # type: ignore[no-any-return]

    def cressie_read(self, delta: float) -> Floats:
        raise InputError("A summary does not keep the sums for the Cressie–Read interval.")


class Summary(Tabular):
    """Sums over some parts of a log. `summarize` makes one, and `+` adds two."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    @classmethod
    def load(cls, path: PathLike) -> Summary:
        return cls(Contents.load(path))

    def save(self, path: PathLike) -> None:
        """Writes the file atomically."""
        self._contents.save(path)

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
        own = self._contents
        is_firm = all(span.is_firm for span in own.ranges) and all(
            weighting.is_exact for weighting in own.design.weightings
        )
        return [
            "auto",
            "normal",
            *["guaranteed", "anytime"] * is_firm,
            *["bootstrap"] * ("replicates" in own.arrays),
            *["distribution"] * ("edges" in own.arrays),
        ]

    def _assessment(self) -> Assessment:
        own = self._contents
        return Assessment(own.design.weightings, own.moments, own.shape.kept, own.skipped_rows)

    def evaluate(self, *, interval: str | None = "auto", confidence: float = 0.95) -> Evaluation:
        """The estimates that `evaluate` gives on all the parts together."""
        own, delta = self._contents, check_options(interval, confidence, RESAMPLES)
        return Evaluation(
            conclude(
                own.design,
                own.segments,
                own.moments,
                self._assessment(),
                _SavedPasses(own),
                interval,
                delta,
                own.setup["resamples"] or RESAMPLES,
            )
        )

    def histogram(self) -> tuple[Floats, tuple[Floats, Floats]]:
        """The edges, then the bins and cells in their saved form."""
        arrays = self._contents.arrays
        if "edges" not in arrays:
            raise InputError(
                "This summary has no histogram of returns. That needs one policy and one reward, "
                "no segments, "
                "clusters or sample weights, and a declared range or summarize(edges=…)."
            )
        return arrays["edges"], (arrays["bins"], arrays["cells"])

    def distribution(self) -> BinnedDistribution:
        histogram, weights = self.histogram()[1], self._assessment()
        if not weights.effective[0, 0]:
            raise InputError(NO_OVERLAP)
        weighting, span = self._contents.design.weightings[0], self._contents.ranges[0]
        if self._contents.moments.terms[0, weighting.return_term, EXPONENT]:
            raise InputError("These weights are too large or too small for a histogram. Use the log itself.")
        ends = span[:2] if span.is_firm else (-math.inf, math.inf)
        declared = Declared(
            ends,
            weighting.cap,
            bool(weights.centred[0, 0]),
            None,
            weighting.is_exact,
            is_firm=not weights.voids_guarantee[0, 0],
            is_implied=span.is_firm and weighting.declared_range is None,
        )
        return BinnedDistribution(histogram, declared, weights.diagnostics(0, 0))

    def records(self) -> list[dict[str, Any]]:
        own = self._contents
        facts = {
            "rows": f"{self.rows:,}",
            "parts": len(own.parts),
            "policy": own.setup["policy"],
            "segments": len(own.segments or [0]),
        }
        facts |= {
            "estimators": ", ".join(dict.fromkeys(str(cell.key["estimator"]) for cell in own.design.cells)),
            "supports": ", ".join(self.supports),
        }
        return [{"property": name, "value": str(value)} for name, value in facts.items()]

    def plot(self, ax: Any = None) -> Any:
        return self.evaluate().plot(ax)
