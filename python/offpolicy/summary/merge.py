"""Adding two summaries."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .. import _core
from .._types import Floats
from ..errors import InputError
from ..inference.passes import TESTS
from ..inference.ranges import ReturnRange
from .contents import Contents


def _refuse_mismatch(first: Contents, second: Contents, disjoint: bool) -> None:
    for name, own in first.setup.items():
        if own != second.setup.get(name):
            raise InputError(
                f"These summaries have different set-ups. Their {name}: {own} and {second.setup.get(name)}."
            )
    if first.shape != second.shape:
        raise InputError("These summaries keep different sums: their logs were declared differently.")
    if set(first.parts) & set(second.parts):
        raise InputError("The same rows are in both summaries, and would count twice.")
    if first.is_grouped and not (disjoint or (first.is_disjoint and second.is_disjoint)):
        raise InputError(
            "An episode or cluster may have rows in both summaries, as users recur across days, "
            "and would count "
            "as two. If none does, say so with disjoint=True (--disjoint). "
            "Otherwise evaluate the files together."
        )


def merged(first: Contents, second: Contents, disjoint: bool) -> Contents:
    _refuse_mismatch(first, second, disjoint)
    try:
        labels = sorted({*(first.segments or [0]), *(second.segments or [0])})
    except TypeError:
        raise InputError("These summaries' segments have labels of different types.") from None
    a, b = (_aligned(own, {label: place for place, label in enumerate(labels)}) for own in (first, second))
    core = first.shape.compile()
    arrays: dict[str, Floats] = {"moments": core.merge(a["moments"], b["moments"]).reshape(len(labels), -1)}

    # A sketch measures from the ends of the range, so it survives only where both sides used the same one.
    ranges = [
        own if own == other else _hull(own, other)
        for own, other in zip(first.ranges, second.ranges, strict=True)
    ]
    kept = np.repeat(
        [first.ranges[leaf.weighting] == second.ranges[leaf.weighting] for leaf in first.design.leaves], TESTS
    )
    kept &= np.isin(np.arange(len(kept)), a["sketches"][:, 1]) & np.isin(
        np.arange(len(kept)), b["sketches"][:, 1]
    )
    sketches = np.concatenate([a["sketches"], b["sketches"]])
    arrays["sketches"] = _core.merge_sketches(sketches[kept[sketches[:, 1].astype(np.intp)]]).reshape(-1, 5)

    if "replicates" in a:
        sides = [(own["moments"], own["replicates"]) for own in (a, b)]
        arrays["replicates"] = core.merge_replicates(sides[0], sides[1], first.shape.estimated_terms).reshape(
            a["replicates"].shape
        )
        share = (a["moments"][:, 0] / arrays["moments"][:, 0])[:, None, None]
        arrays["power_sums"] = a["power_sums"] * share ** [2, 3, 4] + b["power_sums"] * (1 - share) ** [
            2,
            3,
            4,
        ]
    if "edges" in a:
        arrays["bins"], arrays["cells"] = _core.merge_histograms(
            (a["bins"], a["cells"]), (b["bins"], b["cells"])
        )
        arrays["edges"] = a["edges"]
    return replace(
        first,
        segments=first.segments and labels,
        parts=first.parts + second.parts,
        skipped_rows=first.skipped_rows + second.skipped_rows,
        is_disjoint=first.is_disjoint and second.is_disjoint,
        ranges=ranges,
        arrays=arrays,
    )


def _hull(first: ReturnRange, second: ReturnRange) -> ReturnRange:
    return ReturnRange(min(first.low, second.low), max(first.high, second.high), is_firm=False)


def _aligned(contents: Contents, places: dict[object, int]) -> dict[str, Floats]:
    """Its arrays, with an empty line for each segment that only the other summary has."""
    own, arrays = np.array([places[label] for label in contents.segments or [0]]), dict(contents.arrays)
    for name in {"moments", "replicates", "power_sums"} & arrays.keys():
        arrays[name] = np.zeros((len(places), *contents.arrays[name].shape[1:]))
        arrays[name][own] = contents.arrays[name]
    arrays["sketches"] = np.column_stack(
        [own[arrays["sketches"][:, 0].astype(np.intp)], arrays["sketches"][:, 1:]]
    )
    return arrays
