"""Summarising one part of a log."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Floats
from ..describe import describe, digest
from ..errors import InputError, whole_number
from ..estimators.base import named
from ..evaluation import DEFAULT_ESTIMATORS, Estimators, design_values, first_pass
from ..inference.design import Designer
from ..inference.outcome import MOST_RESAMPLES
from ..inference.passes import LogPasses
from ..log import Log
from ..risk.episodes import Weighted
from ..risk.streamed import read_histogram, sampled_edges
from .contents import Contents, plain
from .summary import Summary

_EQUAL_BINS = 2048


def summarize(
    log: Log,
    policy: Any,
    estimators: Estimators = DEFAULT_ESTIMATORS,
    *,
    max_weight: float | None = None,
    by: Any = None,
    resamples: int = 0,
    edges: Summary | str | None = "declared",
    disjoint: bool = False,
    rng: Any = None,
) -> Summary:
    """Reduces one part of a log, such as a day, to a `Summary` that can be saved and added to others.

    Args:
        resamples: Bootstrap replicates to keep; none by default.
        edges: For the histogram of returns. `"declared"` cuts the declared range evenly, where there is one.
            `"data"` takes them from this part, and a summary lends its own. `None` keeps no histogram.
        disjoint: Declares that no episode or cluster of this part has rows in another.

    The other arguments are those of `evaluate`.
    """
    whole_number("resamples", resamples, 0, MOST_RESAMPLES)
    if isinstance(log, Log) and log.structure.episode and log.structure.horizon is None:
        raise InputError(
            "A summary of episodes needs horizon= in the Log, so that all parts keep the same sums."
        )
    designer = design_values(log, policy, estimators, max_weight=max_weight, by=by, rng=rng)
    if designer.reader.is_adaptive:
        raise InputError(
            "One of these estimators takes a threshold, weights or normalisers from the whole log, "
            "so its parts "
            "cannot be summarised apart. Give fixed values, or call evaluate on all the files."
        )
    segments, moments, weights = first_pass(designer)
    design, passes = designer.design, LogPasses(designer, moments, is_part=True)
    arrays = {
        "moments": moments.lines,
        "sketches": passes.sketches(np.ones((len(moments.lines), len(design.leaves)), bool)),
    }
    if resamples:
        _, arrays["replicates"], arrays["power_sums"] = passes.bootstrap(resamples)
    arrays |= _histogram(designer, policy, max_weight, edges)
    setup = {
        "policy": describe(policy),
        "estimators": describe(named(estimators)),
        "metrics": {name: [reward.field.column for reward in parts] for name, parts in log.metrics.items()},
        "segments": [field.column for field in designer.reader.segments.fields]
        if designer.reader.segments
        else None,
        "units": [field.column for field in log.structure.unit_keys],
        "sample weights": log.sample_weight is not None,
        "discount": log.discount,
        "horizon": designer.reader.longest,
        "ranges": [own.declared_range for own in design.weightings],
        "weight caps": [own.cap for own in design.weightings],
        "kind of weights": [own.is_exact for own in design.weightings],
        "max_cluster_size": log.max_cluster_size,
        "resamples": resamples,
        "histogram edges": digest(arrays["edges"].tobytes()) if "edges" in arrays else None,
    }
    shape = designer.plan.shape
    contents = Contents(
        setup=plain(setup),
        design=design,
        # Which operation fed each sum no longer matters.
        shape=replace(
            shape,
            terms=[(0, None)] * len(shape.terms),
            watched=[0] * len(shape.watched),
            tails=[0] * len(shape.tails),
        ),
        segments=segments,
        parts=[digest(moments.lines.tobytes(), repr(segments).encode())],
        skipped_rows=weights.skipped_rows,
        is_grouped=bool(log.structure.unit_keys),
        is_disjoint=bool(disjoint),
        ranges=[passes.range(index) for index in range(len(design.weightings))],
        arrays=arrays,
    )
    return Summary(contents)


def _histogram(
    designer: Designer, policy: Any, max_weight: float | None, edges: Summary | str | None
) -> dict[str, Floats]:
    design, declared = designer.design, designer.design.weightings[0].declared_range
    if not isinstance(edges, Summary) and edges not in ("declared", "data", None):
        raise InputError(f"edges must be 'declared', 'data', a Summary or None, not {edges!r}.")
    is_possible = (
        len(design.weightings) == 1
        and designer.reader.segments is None
        and not design.is_pooled
        and not isinstance(policy, dict)
    )
    if edges is None or (
        edges == "declared" and not (is_possible and declared and math.isfinite(declared[1] - declared[0]))
    ):
        return {}
    if not is_possible:
        raise InputError(
            "A histogram needs one policy and one reward, with no segments, clusters or sample weights."
        )
    weighted = Weighted(
        designer.reader.log, policy, max_weight, None, designer.reader.seed, may_be_empty=True
    )
    if isinstance(edges, Summary):
        cuts = edges.histogram()[0]
    else:
        cuts = (
            sampled_edges(weighted)
            if edges == "data" or declared is None
            else np.linspace(*declared, _EQUAL_BINS + 1)
        )
    bins, cells = read_histogram(weighted, cuts, exponent=0.0)
    return {"edges": cuts, "bins": bins, "cells": cells}
