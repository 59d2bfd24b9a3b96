"""Cross-fitting: folds by unit, and a bounded sample to fit on."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array, Floats, Indices
from ..engine.expr import Expr
from ..engine.plan import checker, values
from ..errors import InputError, whole_number
from ..log import Log
from ..policies import Policy
from ..reader import Reader
from ..sources import Batch, Field
from ..sources.source import Piece
from ..sources.steps import ROW_AS_EPISODE
from ..sources.values import to_series


@dataclass(frozen=True)
class Folds:
    """Gives all the rows of a unit one fold, and so all the copies of it in a resample."""

    count: int
    seed: int
    keys: tuple[Field, ...]
    #: Each row's fold, for a log in memory; −1 for a row that a resample leaves out.
    known: Indices | None = None
    #: The rows in each episode, where no key tells episodes apart.
    steps: int | None = None

    def lots(self, batch: Batch) -> Array:
        """A random word for each row's unit, the same in any batch."""
        if not self.keys or self.keys[0].column == ROW_AS_EPISODE.column:
            # Nothing but its place tells this unit from the others, so every pass must give it that place.
            batch.origin.order_matters = True
        ids = [batch.keys(key, per_episode=True) for key in self.keys]
        ids = ids or [batch.positions // (self.steps or 1)]
        hashes = [to_series(column).hash(self.seed + place).to_numpy() for place, column in enumerate(ids)]
        return np.asarray(np.bitwise_xor.reduce(hashes))

    def of(self, batch: Batch) -> Indices:
        return (
            self.known
            if self.known is not None
            else (self.lots(batch) % np.uint64(self.count)).astype(np.intp)
        )

    def split(self, batch: Batch) -> Iterator[tuple[int, Indices]]:
        folds = self.of(batch)
        return ((fold, rows) for fold in range(self.count) if len(rows := np.flatnonzero(folds == fold)))


def _loggers_fields(log: Log) -> list[Field]:
    logger = [log.propensity.probability(log)] if isinstance(log.propensity, Policy) else []
    return checker([*log.checked_inputs, *logger]).fields


class Training:
    """The rows that models are fitted on, checked, with their folds."""

    def __init__(
        self, reader: Reader, inputs: Sequence[Expr], fields: Sequence[Field], folds: int, max_rows: int
    ) -> None:
        log = reader.log
        checks = checker([*inputs, *([] if log.sample_weight is None else [log.sample_weight])])
        self.seed = reader.seed
        self.counts = None
        self.folds = Folds(whole_number("folds", folds, 1, 1000), reader.seed, log.structure.unit_keys)
        self._sample_weight = log.sample_weight
        fields = [*fields, *checks.fields, *log.structure.fields]
        max_rows = whole_number("max_rows", max_rows, 1)
        if (whole := reader.whole(fields)) is not None and whole.rows:
            self._from_memory(reader, whole, max_rows)
        else:
            self._from_stream(reader, fields, max_rows)
        self.layout = log.structure.layout(self.batch)
        checks.summarize(self.batch, self.layout)

    def _from_memory(self, reader: Reader, whole: Batch, max_rows: int) -> None:
        layout = reader.log.structure.layout(whole)
        if layout.unit_count < self.folds.count:
            raise InputError(
                f"{self.folds.count} folds need as many independent units; the log has {layout.unit_count}."
            )
        units = layout.unit_of_rows()
        ranks = np.random.default_rng(self.seed).permutation(layout.unit_count)[units]
        counts = None if reader.counts is None else reader.counts[units].astype(np.intp)
        folds = (
            ranks % self.folds.count if counts is None else np.where(counts > 0, ranks % self.folds.count, -1)
        )
        self.folds = Folds(self.folds.count, self.seed, self.folds.keys, folds)
        share = max_rows / np.count_nonzero(folds >= 0)
        kept = np.flatnonzero((folds >= 0) & (ranks < max(share * layout.unit_count, self.folds.count)))
        self.batch = whole if len(kept) == whole.rows else whole.take(kept)
        self.row_folds = folds[kept]
        self.counts = None if counts is None else counts[kept]

    def _from_stream(self, reader: Reader, fields: Sequence[Field], max_rows: int) -> None:
        source = reader.log.source
        folds = self.folds
        share = max_rows / reader.reduce(fields[:1], lambda batch, _: batch.rows, operator.add, grouped=False)
        columns = list(source.select(fields))

        def sample(batch: Batch, _: object) -> list[Piece]:
            return [Piece.of(batch.take(np.flatnonzero(folds.lots(batch) <= share * 2.0**64)), columns)]

        # Asking now for what later passes read spares a log of episodes a second copy on disk.
        later = _loggers_fields(reader.log) if reader.log.structure.unit_keys else []
        self.batch = source.assemble(reader.reduce([*fields, *later], sample, operator.add))
        if not self.batch.rows:
            raise InputError(
                "The sample for fitting is empty: the log has too few units. Raise Model's max_rows."
            )
        self.row_folds = folds.of(self.batch)

    def rows_for(self, fold: int) -> Indices:
        """The rows that fit this fold's model: those of the other folds, or all if there is just one."""
        return np.flatnonzero((self.row_folds != fold) | (self.folds.count == 1))

    def counts_of(self, rows: Indices) -> Indices | None:
        return None if self.counts is None else self.counts[rows]

    def column(self, expr: Expr) -> Floats:
        """A step-wise expression's values, in stored order."""
        out = np.empty(self.batch.rows)
        out[self.layout.stored()] = values(expr, self.batch, self.layout)
        return out

    def weights(self, emphasis: Expr | None = None) -> Floats | None:
        """Each row's weight in a fit, with mean 1 so that regularisation keeps its strength."""
        weights = None if emphasis is None else self.column(emphasis)
        if self._sample_weight is not None:
            shares = np.empty(self.batch.rows)
            shares[self.layout.stored()] = np.repeat(
                values(self._sample_weight, self.batch, self.layout), self.layout.lengths
            )
            weights = shares if weights is None else weights * shares
        return weights if weights is None or not weights.any() else weights / weights.mean()
