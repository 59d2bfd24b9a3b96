"""Estimates by label."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product, starmap
from typing import Any, Self

from .._cached import cached_property
from ..errors import suggestion
from ..storage import stored
from ..tables import SHOWN_ROWS, Tabular
from .estimate import Estimate, shared_notes
from .table import Grid


@stored
@dataclass(repr=False, eq=False)
class Evaluation(Tabular, Mapping[Any, Any]):
    """Estimates by label.

    Index by estimator and, where there are several, by policy, metric and segment, in any order:
    `result["SNIPW"]`, `result["SNIPW", "new", "DE"]`. With every label given, you get an `Estimate`;
    with fewer, a smaller `Evaluation`.
    """

    _grid: Grid
    # The part of the grid that is still selected, and the labels that tell its estimates apart.
    _quantities: Sequence[int]
    _segments: Sequence[int]
    _axes: Sequence[str]

    @classmethod
    def of(cls, grid: Grid) -> Self:
        axes = list(grid.keys[0])
        if grid.segments is None:
            return cls(grid, range(len(grid.keys)), [0], axes)
        return cls(grid, range(len(grid.keys)), range(len(grid.segments)), [*axes, "segment"])

    @cached_property
    def _places(self) -> dict[str, dict[Any, list[int]]]:
        """By axis and label: the segments, or the quantities, that have it."""
        places: dict[str, dict[Any, list[int]]] = {axis: {} for axis in self._axes}
        for axis in self._axes:
            if axis == "segment":
                labels = self._grid.segments or []
                places[axis] = {labels[segment]: [segment] for segment in self._segments}
                continue
            for quantity in self._quantities:
                places[axis].setdefault(self._grid.keys[quantity][axis], []).append(quantity)
        return places

    def select(self, **labels: Any) -> Any:
        """Indexes by named axes, such as `select(policy="a", segment=3)`, for labels that two axes share."""
        quantities = self._quantities
        segments = self._segments
        for axis, label in labels.items():
            known = self._places.get(axis, {})
            if label not in known:
                raise KeyError(f"There is no {axis} {label!r}. {suggestion(label, known)}")
            if axis == "segment":
                segments = known[label]
            else:
                quantities = [quantity for quantity in quantities if quantity in known[label]]
        axes = [axis for axis in self._axes if axis not in labels]
        if not axes:
            return self._grid.estimate(segments[0], quantities[0])
        return type(self)(self._grid, quantities, segments, axes)

    def __getitem__(self, label: Any) -> Any:
        for axis, known in self._places.items():
            if label in known:
                return self.select(**{axis: label})
        if isinstance(label, tuple) and len(label) > 1:
            return self[label[0]][label[1:] if len(label) > 2 else label[1]]
        for axis, known in self._places.items():
            if printed_alike := [other for other in known if str(other) == label]:
                return self.select(**{axis: printed_alike[0]})
        raise KeyError(f"There is no {' or '.join(self._axes)} {label!r}. {suggestion(label, self)}")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places[self._axes[0]])

    def __len__(self) -> int:
        return len(self._places[self._axes[0]])

    def _each(self) -> Iterator[Estimate]:
        return starmap(self._grid.estimate, product(self._segments, self._quantities))

    def first(self, count: int | None = SHOWN_ROWS) -> list[Estimate]:
        return list(islice(self._each(), count))

    @property
    def estimates(self) -> list[Estimate]:
        return list(self._each())

    @property
    def is_trend(self) -> bool:
        """Whether it holds several periods."""
        return self._grid.is_trend and len(self._segments) > 1

    @property
    def reliable(self) -> bool:
        return all(estimate.reliable for estimate in self._each())

    @property
    def diagnostics(self) -> Any:
        """The weights' `Diagnostics`; a dictionary of them for several policies, metrics or segments."""
        by_labels = self._grid.diagnostics(self._segments, self._quantities)
        if len(by_labels) == 1 or (() in by_labels and len(self._segments) == 1):
            return by_labels.get(()) or next(iter(by_labels.values()))
        return {key[0] if len(key) == 1 else key: diagnostics for key, diagnostics in by_labels.items()}

    def records(self) -> list[dict[str, Any]]:
        return [{**estimate.record(), "standard_error": estimate.standard_error} for estimate in self._each()]

    def columns(self) -> dict[str, Any]:
        # Thousands of segments would spend their time building an `Estimate` for each row.
        first = Tabular.columns(replace(self, _segments=self._segments[:1]))
        if len(self._segments) == 1:
            return first
        varying = self._grid.columns(self._segments, self._quantities)
        return {name: varying.get(name) or column * len(self._segments) for name, column in first.items()}

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        return [estimate.row() for estimate in self.first(most)], len(self._quantities) * len(self._segments)

    def notes(self) -> list[str]:
        return shared_notes(self.first())
