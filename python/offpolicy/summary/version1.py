"""Reading summaries of format version 1. This is the only code that knows its packed arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields

from .. import _core
from .._types import Array, Floats
from ..describe import digest
from ..engine.shape import Formula, Operation, Shape
from ..identity.summaries import Part
from ..inference.arithmetic import Bound, Quotient, Tested
from ..inference.ranges import Origin, ReturnRange
from ..inference.request import Quantity, Request, Weighting
from ..inference.skipped import Skipped
from ..intervals.bootstrap import Resampled, terms_of
from ..storage import Saved, codec
from .contents import Contents

_MEAN = "total.mantissa total.exponent mean"
_PRODUCTS = "ee ed de dd"
_TERM = (
    "weighted.total.mantissa weighted.total.exponent weighted.mean "
    "products.ee products.ed products.de products.dd peak_influence peak_share"
)
_OPERAND_COUNTS = dict.fromkeys(("constant", "units"), 0) | dict.fromkeys(
    ("abs", "exp", "log1p", "sqrt", "cos"), 1
)


def read_contents(saved: Saved) -> Contents:
    header = saved.header
    arrays = saved.version_1_arrays()
    request = _request(header["design"], header["shape"]["formulas"])
    moments = _moments(header["shape"], arrays["moments"])
    estimates = digest_of_estimates(moments, request) if len(header["parts"]) == 1 else None
    histogram = None
    if "edges" in arrays:
        bins = _records(arrays["bins"].ravel(), "least greatest rows mass mean spread")
        histogram = _core.Histogram(bins, _records(arrays["cells"].ravel(), "bin weight count mean"))
    return Contents(
        setup=header["setup"],
        request=request,
        segments=header["segments"] and list(map(_label, header["segments"])),
        parts=[Part(sums, {}, estimates=estimates) for sums in header["parts"]],
        skipped=Skipped.in_total(header["skipped_rows"]),
        is_grouped=header["is_grouped"],
        is_disjoint=header["is_disjoint"],
        ranges=[
            _range(span, weighting)
            for span, weighting in zip(header["ranges"], request.weightings, strict=True)
        ],
        moments=moments,
        sketch=_core.Sketch(_records(arrays["sketches"].ravel(), "segment term value weight count")),
        resampled=_resampled(arrays, request, moments) if "replicates" in arrays else None,
        edges=arrays.get("edges"),
        histogram=histogram,
        calibrations=None,
        absences=[],
    )


def _records(numbers: Floats, fields: str) -> Array:
    """Names the numbers along the last axis, which holds one record after another."""
    return np.ascontiguousarray(numbers).view([(name, "f8") for name in fields.split()])


def term_records(numbers: Floats) -> Array:
    terms = _records(numbers, _TERM)
    return np.asarray(repack_fields(terms[[name for name in _TERM.split() if name != "peak_influence"]]))


def _moments(shape: dict[str, Any], lines: Floats) -> _core.Moments:
    """A segment's line holds 2 counts, 9 numbers a term, 4 a pair, 2 for each extreme, and then the tails."""
    kept = Shape(
        terms=len(shape["terms"]),
        pairs=tuple(map(tuple, shape["pairs"])),
        extremes=tuple(shape["watched"]),
        tails=tuple(shape["tails"]),
        tail_length=shape["kept"],
    )
    lengths = [2, 9 * kept.terms, 4 * len(kept.pairs), 2 * len(kept.extremes)]
    counts, terms, pairs, extremes, tails = np.hsplit(lines, np.cumsum(lengths))
    return _core.Moments(
        shape=kept,
        counts=_records(counts, "units rows"),
        terms=term_records(terms),
        pairs=_records(pairs, _PRODUCTS),
        extremes=_records(extremes, "least greatest"),
        tails=tails,
    )


def digest_of_sums(moments: _core.Moments, segments: list[Any] | None) -> str:
    sums = moments.parts()
    blocks = [np.ascontiguousarray(sums[name]) for name in ("counts", "terms", "pairs", "extremes", "tails")]
    lines = np.hstack([block.view(np.float64).reshape(len(block), -1) for block in blocks])
    return digest(lines.tobytes(), repr(segments).encode())


def digest_of_estimates(moments: _core.Moments, request: Request) -> str:
    """The versions keep different sums, but a part has the same estimates in both, but for rounding."""
    estimates = moments.estimates(request.formulas)
    numbers = np.hstack([estimates.value, estimates.standard_error]).ravel()
    return digest(moments.rows.tobytes(), " ".join(f"{number + 0.0:.9g}" for number in numbers).encode())


def _resampled(arrays: dict[str, Floats], request: Request, moments: _core.Moments) -> Resampled:
    terms = terms_of(request.formulas)
    sums = moments.parts()["terms"][:, terms]
    originals = np.stack([sums[f"weighted.{name}"] for name in _MEAN.split()], axis=-1)
    replicates = _core.Replicates(
        terms, _records(originals, _MEAN), _records(arrays["replicates"], "share mean")
    )
    _, count, *_ = arrays["replicates"].shape
    return Resampled(count, replicates, _records(arrays["power_sums"], "squares cubes fourths")[..., 0])


def _request(design: dict[str, Any], formulas: list[Any]) -> Request:
    def bound(tree: Any) -> Bound:
        if isinstance(tree, int):
            return Tested(design["leaves"][tree]["weighting"])
        _, numerator, denominator = tree
        return Quotient(bound(numerator), bound(denominator))

    quantities = [
        Quantity(
            key=cell["key"],
            formula=_formula(terms, steps),
            weightings=cell["weightings"],
            bound=bound(cell["tree"]),
            bias=cell["bias"],
            is_value=cell["is_value"],
            tuned=cell["tuned"],
        )
        for cell, (terms, _, steps) in zip(design["cells"], formulas, strict=True)
    ]
    weightings = [
        Weighting(
            key=entry["key"],
            mean_weight=entry["weight_term"],
            mean_return=entry["return_term"],
            return_extremes=entry["return_watch"],
            weight_tail=entry["tail"],
            step_terms=dict(entry["steps"]),
            cap=entry["cap"],
            is_exact=entry["is_exact"],
            is_estimated=entry["is_estimated"],
            floor=entry["floor"],
            declared_range=entry["declared_range"] and tuple(entry["declared_range"]),
        )
        for entry in design["weightings"]
    ]
    return Request(quantities, weightings, False, design["is_pooled"], design["largest_unit"])


def _formula(terms: list[int], steps: list[Any]) -> Formula:
    """Every step had three operands, and a mean named its place among the formula's terms."""

    def operation(name: str, first: int, second: int, _: int, number: float) -> Operation:
        operands = (terms[first],) if name == "mean" else (first, second)[: _OPERAND_COUNTS.get(name, 2)]
        return Operation(name, operands, number)

    return Formula(tuple(operation(*step) for step in steps))


def _range(span: list[Any], weighting: Weighting) -> ReturnRange:
    low, high, is_firm = span
    if not is_firm:
        return ReturnRange(low, high, Origin.SEEN)
    return ReturnRange(low, high, Origin.DECLARED if weighting.declared_range else Origin.ZEROS_AND_ONES)


def _label(label: Any) -> Any:
    if isinstance(label, dict):
        return codec.decode(label, [])
    return tuple(map(_label, label)) if isinstance(label, list) else label
