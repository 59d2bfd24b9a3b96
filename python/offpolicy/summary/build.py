"""Summarising one part of a log."""

from __future__ import annotations

import json
import math
import operator
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats
from ..describe import digest
from ..engine.plan import checker
from ..engine.side_work import SideWork
from ..errors import InputError, whole_number
from ..estimators.base import named
from ..evaluation import DEFAULT_ESTIMATORS, Estimators, draft_values
from ..identity.summaries import Part, setup_of
from ..inference.draft import Draft
from ..inference.sample import read_sample
from ..intervals.base import MOST_RESAMPLES, Options
from ..intervals.betting import read_sketch, sketch_in_first_pass
from ..intervals.bootstrap import Bootstrap
from ..intervals.default import Default
from ..log import Log
from ..risk.returns.streamed import read_histogram, sampled_edges
from ..risk.sparse import histogram_of
from ..risk.weighted import WeightedEpisodes, episode_reader
from ..sources.field import DerivedField, Field
from .contents import Contents
from .summary import Summary
from .version1 import digest_of_estimates, digest_of_sums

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
    name: str | None = None,
    part: str | None = None,
    rng: Any = None,
) -> Summary:
    """Reduces one part of a log, such as a day, to a `Summary` that can be saved and added to others.

    Args:
        resamples: Bootstrap replicates to keep; none by default.
        edges: For the histogram of returns. `"declared"` cuts the declared range evenly, where there is one.
            `"data"` takes them from this part, and a summary lends its own. `None` keeps no histogram.
        disjoint: Declares that no episode or cluster of this part has rows in another.
        name: Stands for your own functions and models, which are then not compared when summaries merge.
        part: Names this part, as by its date. Named parts are told apart by their names alone.

    The other arguments are those of `evaluate`.
    """
    whole_number("resamples", resamples, 0, MOST_RESAMPLES)
    if isinstance(log, Log) and log.structure.episode and log.structure.horizon is None:
        raise InputError(
            "A summary of episodes needs horizon= in the Log, so that all parts keep the same sums."
        )
    if not isinstance(edges, Summary) and edges not in ("declared", "data", None):
        raise InputError(f"edges must be 'declared', 'data', a Summary or None, not {edges!r}.")
    draft = draft_values(log, policy, estimators, max_weight=max_weight, by=by, rng=rng)
    if draft.needs_whole_log:
        raise InputError(
            "One of these estimators takes a threshold, weights or normalisers from the whole log, so its "
            "parts cannot be summarised apart. Give fixed values, or call evaluate on all the files."
        )
    draft.is_part = True
    setup = setup_of(log, policy, named(estimators), name)
    reader = draft.reader
    bootstrap = Bootstrap(Options(resamples))
    kept = Default().prepare(draft)
    if resamples:
        kept |= bootstrap.prepare(draft)
    keeps_histogram = _keeps_histogram(draft, policy, edges)
    cuts = _known_edges(draft, edges) if keeps_histogram else None
    binning = None if cuts is None else reader.add_to_next_pass(_binning(draft, cuts))
    sample = read_sample(draft, kept | sketch_in_first_pass(draft))
    assert sample.log is not None
    sums = digest_of_sums(sample.moments, sample.segments)
    this_part = Part.of(sums, log, sample.log.program.fields, part)
    this_part = this_part._replace(estimates=digest_of_estimates(sample.moments, sample.request))

    histogram = None if binning is None else reader.result_of(binning)
    if keeps_histogram and binning is None:
        weighted = WeightedEpisodes(log, policy, max_weight, rng=reader.seed, may_be_empty=True)
        cuts = sampled_edges(weighted)
        histogram = read_histogram(weighted, cuts, exponent=0.0)

    weightings = sample.request.weightings
    setup |= {
        "metrics": {name: [reward.field.column for reward in parts] for name, parts in log.metrics.items()},
        "segments": None if reader.segments is None else list(map(_label_of, reader.segments.fields)),
        "units": [field.column for field in log.structure.unit_keys],
        "sample weights": log.sample_weight is not None,
        "discount": log.discount,
        "horizon": reader.longest,
        "ranges": [weighting.declared_range for weighting in weightings],
        "weight caps": [weighting.cap for weighting in weightings],
        "kind of weights": [weighting.is_exact for weighting in weightings],
        "max_cluster_size": log.max_cluster_size,
        "resamples": resamples,
        "histogram edges": None if cuts is None else digest(cuts.tobytes()),
    }
    contents = Contents(
        # As it will be after saving, so that it compares equal.
        setup=json.loads(json.dumps(setup)),
        request=sample.request,
        segments=sample.segments,
        parts=[this_part],
        skipped=sample.skipped,
        is_grouped=bool(log.structure.unit_keys),
        is_disjoint=bool(disjoint),
        ranges=sample.ranges,
        moments=sample.moments,
        sketch=read_sketch(sample, sample.log),
        resampled=bootstrap.resample(sample, this_part.seed) if resamples else None,
        edges=cuts,
        histogram=histogram,
        calibrations=sample.kept["calibrations"],
        absences=sample.absences,
    )
    return Summary(contents)


def _label_of(field: Field) -> str | None:
    return field.name if isinstance(field, DerivedField) else field.column


def _keeps_histogram(draft: Draft, policy: Any, edges: Summary | str | None) -> bool:
    request = draft.request()
    is_possible = (
        len(request.weightings) == 1
        and draft.reader.segments is None
        and not request.is_pooled
        and not isinstance(policy, dict)
    )
    if edges == "declared":
        low, high = request.weightings[0].declared_range or (-math.inf, math.inf)
        return is_possible and math.isfinite(high - low)
    if edges is not None and not is_possible:
        raise InputError(
            "A histogram needs one policy and one reward, with no segments, clusters or sample weights."
        )
    return edges is not None


def _known_edges(draft: Draft, edges: Summary | str | None) -> Floats | None:
    """`None` if they come from the data."""
    if isinstance(edges, Summary):
        lent, _ = edges.histogram()
        return lent
    declared = draft.weightings[0].declared_range
    return None if edges == "data" or declared is None else np.linspace(*declared, _EQUAL_BINS + 1)


def _binning(draft: Draft, edges: Floats) -> SideWork[_core.Histogram]:
    scores = draft.reweighted[0].scores
    cap = scores.target.cap
    episodes_of = episode_reader(scores, exponent=0.0)
    fields = checker([scores.returns, scores.weight]).fields
    return SideWork(fields, lambda batch, _: histogram_of(episodes_of(batch), edges, cap), operator.add)
