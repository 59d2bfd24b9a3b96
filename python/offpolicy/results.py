"""Estimates, and collections of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice, product, starmap
from typing import TYPE_CHECKING, Any, Protocol

from .errors import suggestion
from .tables import SHOWN_ROWS, Tabular, printable

if TYPE_CHECKING:
    from .inference.diagnostics import Diagnostics


def key_columns(key: dict[str, Any]) -> dict[str, Any]:
    """Labels as a frame can hold them, with a column for each part of a tuple."""
    columns: dict[str, Any] = {}
    for name, label in key.items():
        if isinstance(label, tuple):
            columns |= {f"{name}_{n}": _plain(part) for n, part in enumerate(label, 1)}
        else:
            columns[name] = _plain(label)
    return columns


def _plain(label: Any) -> Any:
    return label if isinstance(label, (str, int, float, date)) else str(label)


@dataclass(repr=False)
class Estimate(Tabular):
    """A value with its interval.

    Attributes:
        key: What was estimated: the estimator, and the policy, metric or segment where there are several.
        low, high: The interval; NaN if none was asked for.
        method: `"normal"`, `"bootstrap"` (BCa), `"percentile"`, `"guaranteed"`, `"anytime"`,
            `"approximate"` (the betting test on an assumption that was not declared) or `"cressie-read"`.
        standard_error: By the delta method; NaN where it does not apply.
        reasons: Why it is unreliable, if it is.
        caveats: What its interval leaves out.
        tuned: The thresholds that were picked from the data.
    """

    key: dict[str, Any]
    value: float
    low: float
    high: float
    method: str | None
    standard_error: float
    reasons: tuple[str, ...]
    caveats: tuple[str, ...]
    tuned: dict[str, float]
    diagnostics: Diagnostics

    @property
    def reliable(self) -> bool:
        return not self.reasons

    @property
    def label(self) -> str:
        return ", ".join(map(printable, self.key.values()))

    def record(self) -> dict[str, Any]:
        return {
            **key_columns(self.key),
            "value": self.value,
            "low": self.low,
            "high": self.high,
            "method": self.method,
            "reliable": self.reliable,
            **self.tuned,
        }

    def records(self) -> list[dict[str, Any]]:
        return [self.record()]

    def notes(self) -> list[str]:
        return [*self.reasons, *self.caveats]

    def plot(self, ax: Any = None) -> Any:
        from .drawing import intervals

        return intervals([self], ax)


def shared_notes(estimates: Sequence[Estimate]) -> list[str]:
    """Each note once, with the estimates that it is about."""
    about: dict[str, list[str]] = {}
    for estimate in estimates:
        assumed = [note for note in estimate.diagnostics.caveats if "normal interval" not in note]
        for note in (*estimate.notes(), *assumed):
            about.setdefault(note, []).append(estimate.label)
    # What the normal interval assumes is said once, for the worst case.
    normal = [
        own.diagnostics for own in estimates if own.method == "normal" and own.diagnostics.weight_cap is None
    ]
    if normal:
        about[max(normal, key=lambda own: own.unseen_mass).caveats[0]] = [own.label for own in estimates]
    lines = [
        note
        if len(labels) == len(estimates)
        else f"{'; '.join(labels[:4])}{'; …' * (len(labels) > 4)}: {note}"
        for note, labels in about.items()
    ]
    return (
        lines if len(lines) <= 8 else [*lines[:8], f"… and {len(lines) - 8} more notes: see each estimate."]
    )


class Grid(Protocol):
    keys: list[dict[str, Any]]
    segments: list[Any] | None

    def estimate(self, segment: int, index: int) -> Estimate: ...

    def diagnostics(
        self, segments: Sequence[int], cells: Sequence[int]
    ) -> dict[tuple[Any, ...], Diagnostics]: ...

    def columns(self, segments: Sequence[int], cells: Sequence[int]) -> dict[str, list[Any]]:
        """The columns of `Evaluation.records` that differ between segments."""
        return {}


class Evaluation(Tabular, Mapping[Any, Any]):
    """Estimates by label.

    Index by estimator and, where there are several, by policy, metric and segment, in any order:
    `result["SNIPW"]`, `result["SNIPW", "new", "DE"]`. With every label given, you get an `Estimate`;
    with fewer, a smaller `Evaluation`.
    """

    def __init__(
        self,
        grid: Grid,
        cells: Sequence[int] | None = None,
        segments: Sequence[int] | None = None,
        axes: Sequence[str] | None = None,
    ) -> None:
        self._grid = grid
        self._cells = range(len(grid.keys)) if cells is None else cells
        self._segments = range(len(grid.segments or [0])) if segments is None else segments
        self._axes = [*grid.keys[0], *["segment"] * (grid.segments is not None)] if axes is None else axes

    def _labels(self, axis: str) -> dict[Any, list[int]]:
        found: dict[Any, list[int]] = {}
        for place in self._segments if axis == "segment" else self._cells:
            found.setdefault(
                (self._grid.segments or [])[place] if axis == "segment" else self._grid.keys[place][axis], []
            ).append(place)
        return found

    def select(self, **labels: Any) -> Any:
        """Indexes by named axes, such as `select(policy="a", segment=3)`, for labels that two axes share."""
        cells, segments = self._cells, self._segments
        for axis, label in labels.items():
            known = self._labels(axis) if axis in self._axes else {}
            if label not in known:
                raise KeyError(f"There is no {axis} {label!r}. {suggestion(label, known)}")
            cells, segments = (
                (cells, known[label])
                if axis == "segment"
                else ([cell for cell in cells if cell in known[label]], segments)
            )
        axes = [axis for axis in self._axes if axis not in labels]
        return (
            type(self)(self._grid, cells, segments, axes) if axes else self._estimate(segments[0], cells[0])
        )

    def __getitem__(self, label: Any) -> Any:
        for axis in self._axes:
            if label in self._labels(axis):
                return self.select(**{axis: label})
        if isinstance(label, tuple) and len(label) > 1:
            return self[label[0]][label[1:] if len(label) > 2 else label[1]]
        for axis in self._axes:
            if printed := [own for own in self._labels(axis) if str(own) == label]:
                return self.select(**{axis: printed[0]})
        raise KeyError(f"There is no {' or '.join(self._axes)} {label!r}. {suggestion(label, self)}")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels(self._axes[0]))

    def __len__(self) -> int:
        return len(self._labels(self._axes[0]))

    def _estimate(self, segment: int, cell: int) -> Estimate:
        return self._grid.estimate(segment, cell)

    def _each(self) -> Iterator[Estimate]:
        return starmap(self._estimate, product(self._segments, self._cells))

    @property
    def estimates(self) -> list[Estimate]:
        return list(self._each())

    @property
    def reliable(self) -> bool:
        return all(estimate.reliable for estimate in self._each())

    @property
    def diagnostics(self) -> Any:
        """The weights' `Diagnostics`; a dictionary of them for several policies, metrics or segments."""
        found = self._grid.diagnostics(self._segments, self._cells)
        if len(found) == 1 or (() in found and len(self._segments) == 1):
            return found.get(()) or next(iter(found.values()))
        return {key[0] if len(key) == 1 else key: own for key, own in found.items()}

    def records(self) -> list[dict[str, Any]]:
        return [{**estimate.record(), "standard_error": estimate.standard_error} for estimate in self._each()]

    def columns(self) -> dict[str, Any]:
        # Thousands of segments would spend their time building an `Estimate` for each row.
        first = Tabular.columns(type(self)(self._grid, self._cells, self._segments[:1], self._axes))
        if len(self._segments) == 1:
            return first
        varying = self._grid.columns(self._segments, self._cells)
        return {name: varying.get(name) or own * len(self._segments) for name, own in first.items()}

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        return [estimate.record() for estimate in islice(self._each(), most)], len(self._cells) * len(
            self._segments
        )

    def notes(self) -> list[str]:
        return shared_notes(list(islice(self._each(), SHOWN_ROWS)))

    def plot(self, ax: Any = None) -> Any:
        from .drawing import intervals

        return intervals(list(islice(self._each(), SHOWN_ROWS)), ax)
