"""Results that 0.1.0 and 0.2.0 pickled, rebuilt from their stored numbers.

Every class and function that a pickle names is replaced by an inert stand-in, so none of its code runs.
"""

from __future__ import annotations

import datetime
import io
import pickle
from dataclasses import fields
from typing import Any

import numpy as np

from . import storage
from .errors import InputError
from .inference.arithmetic import Ends
from .inference.diagnostics import judge_weights
from .inference.guarantee import IMPLIED_RANGE, NOT_FIRM
from .inference.skipped import Skipped
from .inference.verdicts import own_reasons
from .intervals.base import bias_caveats
from .intervals.bootstrap import NOT_CORRECTED
from .results import Comparison, Diagnostics, Estimate, Evaluation, Lift
from .results.diagnostics import WeightNumbers, WeightSet, WeightTable
from .results.estimate import Stakes
from .results.notes import note
from .results.table import EstimateList, EstimateTable, LiftTable
from .risk import statistics
from .risk.band import Band, Bounds
from .risk.cdf import StepCDF
from .study import Study
from .study.table import Table
from .summary.version1 import term_records
from .tables import Tabular

_METHODS = (None, "normal", "bootstrap", "percentile", "guaranteed", "anytime", "approximate", "cressie-read")
#: These have the fields that they had.
_UNCHANGED = {
    kind.__name__: kind
    for kind in (
        *(Estimate, Diagnostics, Bounds, Band, Study, Table),
        *(statistics.Mean, statistics.Variance, statistics.Entropy, statistics.Quantile),
        *(statistics.IQR, statistics.CVaR, statistics.ProbabilityBelow),
    )
}
_LABELS = {
    kind.__name__: kind
    for kind in (
        range,
        datetime.date,
        datetime.datetime,
        datetime.time,
        datetime.timedelta,
        datetime.timezone,
    )
}


class _StandIn:
    """Keeps what a pickle would have called its class with, and then set on it."""

    module: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> _StandIn:
        stand_in = super().__new__(cls)
        stand_in.arguments = arguments
        return stand_in

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type(name, (_StandIn,), {"module": module})


def migrated(path: storage.PathLike, content: bytes) -> Any:
    """A result, or the lists and dictionaries that hold several."""
    with storage.blaming(path, "result", pickle.UnpicklingError):
        rebuilt = _rebuilt(_InertUnpickler(io.BytesIO(content)).load())
        if not isinstance(rebuilt, Tabular | dict | list | tuple):
            raise ValueError("it is a pickle of something else")
        return rebuilt


def _rebuilt(old: Any) -> Any:
    if isinstance(old, dict):
        return {_rebuilt(key): _rebuilt(value) for key, value in old.items()}
    if isinstance(old, list | tuple):
        return type(old)(map(_rebuilt, old))
    if isinstance(old, type):
        return old.__name__
    if not isinstance(old, _StandIn):
        return old
    name = type(old).__name__
    if old.module.startswith("numpy"):
        return _numbers(name, old)
    if old.module in ("builtins", "datetime") and name in _LABELS:
        return _LABELS[name](*_rebuilt(old.arguments))
    if old.module.startswith("offpolicy."):
        return _result(name, old)
    # A label or a statistic of the user's is kept as text, as in a saved file.
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in _rebuilt(old.state or {}).items())})"


def _numbers(name: str, old: _StandIn) -> Any:
    """NumPy pickles an array in one of two ways, and a scalar in a third."""
    if name == "dtype":
        return np.dtype(old.state[1] + old.arguments[0])
    if name == "scalar":
        dtype, data = _rebuilt(old.arguments)
        return np.frombuffer(data, dtype).item()
    if name == "_frombuffer":
        data, dtype, shape, order, *_ = _rebuilt(old.arguments)
    else:
        _, shape, dtype, is_fortran, data = _rebuilt(old.state)
        order = "F" if is_fortran else "C"
    return np.frombuffer(data, dtype).reshape(shape, order=order).copy()


def _result(name: str, old: _StandIn) -> Any:
    if name == "Cdf":
        return StepCDF(*_rebuilt(old.arguments))
    state = _rebuilt(old.state or {})
    if name == "Study":
        tasks = len(state["truths"])
        state |= {"log_shares": np.ones(tasks), "logs": np.zeros(tasks, np.intp)}
    if kind := _UNCHANGED.get(name):
        return kind(**{field.name: state[field.name] for field in fields(kind) if field.name in state})
    match name:
        case "Evaluation" | "Comparison":
            table = Evaluation if name == "Evaluation" else Comparison
            return table(state["_grid"], state["_cells"], state["_segments"], state["_axes"])
        case "Lift":
            return Lift(growth=state.pop("_growth"), **state)
        case "_Listed":
            return EstimateList(state["lifts"])
        case "Outcome":
            return _estimate_table(state)
        case "Assessment":
            return _weight_table(state)
        case "Design" | "Cell" | "Weighting" | "Leaf":
            return state
        case "StepCDF":
            return state["core"]
        case "Spectral" | "Functional":
            return f"{name}({state.get('distortion') or state['function']})"
    raise InputError(
        f"A pickled {name} opens only in the version that wrote it. A summary's own file opens in all."
    )


def _weight_table(old: dict[str, Any]) -> WeightTable:
    terms = term_records(old["_terms"])[..., 0]
    squared_shares = terms["products.dd"]
    effective = np.divide(1, squared_shares, out=np.zeros_like(squared_shares), where=squared_shares > 0)
    sets = [
        WeightSet(
            key=weighting["key"],
            cap=weighting["cap"],
            is_estimated=weighting["is_estimated"],
            largest=old["_tails"][:, place],
            effective_by_step={step: effective[:, term] for step, term in weighting["steps"]},
        )
        for place, weighting in enumerate(old["weightings"])
    ]
    skipped = Skipped.in_total(old["skipped_rows"])
    numbers = WeightNumbers(
        sets=sets,
        skipped_rows=old["skipped_rows"],
        skipped_shares=skipped.shares(None, old["rows"]) if skipped.rows else None,
        units=old["units"].ravel(),
        rows=old["rows"],
        mean=old["mean"],
        mean_error=old["error"],
        effective=old["effective"],
        tail_index=old["tail"],
        largest_share=term_records(old["_returns"])["peak_share"][..., 0],
    )
    return judge_weights(numbers)


def _lift_table(growth: Any) -> LiftTable:
    unknown = np.full(growth.shape, np.nan)
    return LiftTable([Stakes()] * growth.shape[1], unknown, unknown, growth, np.zeros(growth.shape, bool))


def _estimate_table(old: dict[str, Any]) -> EstimateTable:
    cells = old["design"]["cells"]
    value, low, high, standard_error = old["numbers"]
    method = np.array(_METHODS, object)[old["method"]]
    possible = Ends(*np.moveaxis(old["_limits"], -1, 0))
    has_range = [weighting["declared_range"] is not None for weighting in old["design"]["weightings"]]
    is_declared = [all(has_range[place] for place in cell["weightings"]) for cell in cells]

    def among(*labels: str) -> Any:
        return np.isin(old["method"], list(map(_METHODS.index, labels)))

    caveats = note(NOT_CORRECTED, among("percentile")) + note(NOT_FIRM, among("approximate"))
    caveats += note(IMPLIED_RANGE, among("guaranteed", "anytime") & ~np.array(is_declared))
    biases = bias_caveats([cell["bias"] for cell in cells])
    caveats += [bias.where(among("normal", "bootstrap", "percentile")) for bias in biases]
    return EstimateTable(
        keys=old["keys"],
        segments=old["segments"],
        value=value,
        low=low,
        high=high,
        standard_error=standard_error,
        method=method,
        reliable=old["reliable"],
        reasons=own_reasons(value, Ends(low, high), possible, is_declared),
        caveats=caveats,
        weights=old["weights"],
        weight_sets=[cell["weightings"] for cell in cells],
        tuned=[cell["tuned"] for cell in cells],
        lifts=None if old["growth"] is None else _lift_table(old["growth"]),
        is_trend=False,
        shares={},
        rests_on_weights=[True] * len(cells),
    )
