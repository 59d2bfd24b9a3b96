"""A table as a pandas frame, for estimators that pick their columns by name."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ..errors import InputError
from ..policies.pandas_frames import categorical_names, fitted_names, matched_names, pandas
from ..sources.values import to_series
from . import parts
from .features import MISSING
from .table import Categories, Table


def _selects_by_name(part: Any) -> bool:
    def is_named(columns: Any) -> bool:
        if isinstance(columns, slice):
            return isinstance(columns.start, str) or isinstance(columns.stop, str)
        if callable(columns):
            return type(columns).__name__ == "make_column_selector"
        return any(isinstance(column, str) for column in np.atleast_1d(columns).tolist())

    transformers = None if parts.is_frozen(part) else getattr(part, "transformers", None)
    return any(is_named(entry[-1]) for entry in transformers or ())


def takes_names(estimator: Any) -> bool:
    return any(_selects_by_name(part) or parts.is_frozen(part) for part in parts.within(estimator))


class FrameEncoder:
    """Numbers and dates keep their type, and text, positions and actions are categorical."""

    def __init__(self, estimator: Any, table: Table) -> None:
        self.width = table.width
        # XGBoost refuses a category that it was not fitted on, but takes a missing one.
        self._hides_new_labels = parts.uses_library(estimator, "xgboost")
        #: The categories of numbers that go as plain numbers.
        self._plain: set[str] = set()
        names = [name for name, _ in self._columns(table[:0])]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"Two of the model's columns are both named {repeated[0]!r}.")
        #: Our name for each column that a frozen estimator was fitted on.
        self._wanted: dict[str, str] = {}
        if (frozen := _frozen_inside(estimator)) is not None:
            self._wanted = matched_names(fitted_names(frozen) or [], names, "The FrozenEstimator", "the log")
            self._plain = set(names) - {self._wanted[name] for name in categorical_names(frozen)}
        self.description = f"the frame of {', '.join(names[:20])}{', …' if len(names) > 20 else ''}"

    def _columns(self, table: Table) -> list[tuple[str, Any]]:
        columns: list[tuple[str, Any]] = []
        for feature in table.features:
            if isinstance(feature, Categories):
                columns.append((feature.name, self._categorical(feature)))
            elif feature.values.shape[1] == 1:
                columns.append((feature.name, feature.values[:, 0]))
            else:
                columns += [
                    (f"{feature.name}_{place}", values) for place, values in enumerate(feature.values.T)
                ]
        return columns

    def _categorical(self, feature: Categories) -> Any:
        labels = to_series(feature.labels)
        codes = feature.codes
        if self._hides_new_labels:
            labels = labels[: feature.known]
            codes = feature.known_codes()
        values = pandas().Categorical.from_codes(codes, labels.to_numpy())
        if feature.name in self._plain and labels.dtype.is_numeric():
            return np.asarray(values)
        return values.remove_categories(MISSING) if MISSING in values.categories else values

    def transform(self, table: Table) -> Any:
        columns = dict(self._columns(table))
        wanted = {name: columns[ours] for name, ours in self._wanted.items()}
        return pandas().DataFrame(wanted or columns, index=range(len(table)))


def _frozen_inside(estimator: Any) -> Any:
    """The fitted estimator, if any, that the frame would reach as it is."""
    if any(map(_selects_by_name, parts.within(estimator))):
        return None
    frozen = next(filter(parts.is_frozen, parts.within(estimator)), None)
    if frozen is not None and fitted_names(frozen) is None:
        raise InputError(
            "A FrozenEstimator must have been fitted on a frame, so that its columns can be matched by "
            "name. Otherwise pass its predictions."
        )
    return frozen
