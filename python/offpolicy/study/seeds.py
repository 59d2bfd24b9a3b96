"""Running seeds. A seed's resample, folds and hyperparameters depend on that seed alone."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Codes, Floats, Indices
from ..engine.layout import Layout
from ..engine.plan import checker, values
from ..errors import InputError, within_limit
from ..estimators import Estimator, Scores
from ..estimators.base import fitted
from ..estimators.fit import Predicted
from ..estimators.target import Target
from ..intervals.bootstrap import terms_of
from ..log import Log
from ..policies import as_policy
from ..reader import Reader
from ..sources import Batch, Field, MemorySource
from ..sources.source import Piece
from .spaces import Sampler, draw, fits_models, varies

#: Seeds of a streamed log are drawn together, up to about this many units in all.
UNITS_AT_ONCE = 1 << 22
UNDEFINED = "The estimate is undefined: no drawn unit has weight, or the weights overflow."


@dataclass
class Trial:
    """One estimator in one seed."""

    estimate: float = math.nan
    #: Hyperparameters, drawn or tuned, and the reward model's quality.
    details: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None


class Resample(NamedTuple):
    """What one seed is run on."""

    log: Log
    policy: Any
    #: How often each of the log's units is drawn.
    counts: Codes


def _scores(log: Log, policy: Any, rng: Any = None, counts: Codes | None = None) -> Scores:
    return Scores(Target(Reader(log, rng, counts=counts), as_policy(log, policy)), log.rewards[0])


class Problem:
    """A task's log and policy, checked once. A log that fits is brought into memory."""

    def __init__(self, log: Log, policy: Any, sample_size: int | None, root: int) -> None:
        if log.skips_bad_rows:
            raise InputError("ieoe does not skip bad rows. Clean the log first.")
        self.log = log
        self.policy = policy
        self.root = root
        log.refresh()
        s = _scores(log, policy)
        program = checker([*log.checked_inputs, s.returns, s.target.policy.ratio(log, lambda: s.reward)])

        def measure(batch: Batch, layout: Layout) -> dict[int, int]:
            program.summarize(batch, layout)
            return {batch.part: layout.unit_count}

        self.part_units = s.reader.reduce(program.fields, measure, operator.or_)
        self.units = sum(self.part_units.values())
        self.size = sample_size or self.units
        self.is_streamed = s.reader.whole(program.fields) is None
        if self.is_streamed and sample_size is None:
            raise InputError(
                "This log is too large to resample whole. Pass sample_size, or load it as a frame."
            )
        within_limit(
            "sample_size",
            self.size,
            2**31 if not self.is_streamed else 8 * UNITS_AT_ONCE,
            "Draw fewer units.",
        )
        self.fields = [*program.fields, *log.fields]

    @property
    def log_share(self) -> float:
        """The variance that the log's own luck adds to an estimate, over that of one seed."""
        return self.size / self.units

    def is_fixed(self, estimator: Estimator) -> bool:
        """Whether it is the same function of the same scores in every seed."""
        if self.is_streamed or any(
            varies(part) or fits_models(part) for part in (estimator, self.log.propensity)
        ):
            return False
        return not fitted(estimator, _scores(self.log, self.policy)).needs_whole_log

    def resample_fixed(self, estimators: Sequence[Estimator], seeds: Indices) -> Floats:
        """(seeds, estimators), with the whole loop in Rust."""
        s = _scores(self.log, self.policy)
        plan = s.reader.plan()
        formulas = [plan.formula(estimator.formula(s), with_error=False) for estimator in estimators]
        program = plan.program()
        terms = terms_of(formulas)

        def resample(batch: Batch, layout: Layout) -> _core.Replicates:
            moments = program.summarize(batch, layout)
            ids = seeds.astype(np.uint64)
            size = _core.Size.exactly(self.size)
            return program.core.resample(
                program.inputs(batch, layout), moments, terms, [self.root], ids, size
            )

        replicates = s.reader.reduce(program.fields, resample, operator.add)
        return np.column_stack([replicates.values(formula, 0, self.size) for formula in formulas])

    def resamples(self, seeds: Sequence[int], fields: Sequence[Field]) -> list[Resample]:
        if not self.is_streamed:
            return [
                Resample(self.log, self.policy, _core.draw_counts(self.units, self.size, self.root, seed))
                for seed in seeds
            ]
        source = self.log.source
        root = self.root
        shares = np.array(list(self.part_units.values())) / self.units
        quotas = [
            dict(
                zip(
                    self.part_units,
                    np.random.default_rng([root, seed]).multinomial(self.size, shares),
                    strict=True,
                )
            )
            for seed in seeds
        ]
        columns = list(source.select(fields))

        def take(batch: Batch, layout: Layout) -> list[list[tuple[Piece, Codes]]]:
            def one(seed: int, quota: int) -> tuple[Piece, Codes]:
                units, counts = np.unique(
                    np.random.default_rng([root, seed, batch.part]).integers(layout.unit_count, size=quota),
                    return_counts=True,
                )
                return Piece.of(batch.take(layout.choose(units).stored()), columns), counts.astype(np.uint32)

            return [[one(seed, quota[batch.part]) for seed, quota in zip(seeds, quotas, strict=True)]]

        drawn = []
        for parts in zip(*Reader(self.log).reduce(fields, take, operator.add), strict=True):
            memory = MemorySource(source.assemble([piece for piece, _ in parts]), columns)
            memory.untyped = source.untyped
            drawn.append(
                Resample(
                    self.log.replaced(source=memory),
                    self.policy,
                    np.concatenate([counts for _, counts in parts]),
                )
            )
        return drawn


def run_seed(
    log: Log,
    counts: Codes,
    policy: Any,
    estimators: Sequence[Estimator],
    sampler: Sampler,
    seed: Sequence[int],
) -> list[Trial]:
    shared: dict[str, Any] = {}
    log = log.replaced(propensity=draw(log.propensity, sampler, seed, shared, "propensity"))
    s = _scores(log, policy, seed, counts)
    trials = []
    for space in estimators:
        trial = Trial(details=dict(shared))
        try:
            fit = draw(space, sampler, seed, trial.details).fit_to(s)
            trial.estimate = s.reader.measure([fit.formula]).value.item()
            trial.details |= {name: picks.item() for name, picks in fit.choices.items()}
            trial.details |= _model_quality(s, fit.predicted)
            trial.failure = None if math.isfinite(trial.estimate) else UNDEFINED
        except Exception as error:  # Any model or estimator of the user's may fail in any way.
            trial.failure = f"{type(error).__name__}: {error}"
        trials.append(trial)
    return trials


def _model_quality(s: Scores, predicted: Predicted | None) -> dict[str, float]:
    """Out of fold, on the resample. Episodes' models predict returns that were not seen."""
    if predicted is None or s.is_episodic:
        return {}
    logged = predicted.logged
    if logged not in s.reader.fitted:
        fields = checker([s.reward, logged]).fields
        rewards, predictions = s.reader.reduce(
            fields,
            lambda batch, layout: np.array([values(expr, batch, layout) for expr in (s.reward, logged)]),
            operator.add,
        )
        quality = {"model_rmse": float(np.sqrt(np.mean((rewards - predictions) ** 2)))}
        hits = predictions[rewards == 1]
        misses = np.sort(predictions[rewards == 0])
        if len(hits) and len(misses) and len(hits) + len(misses) == len(rewards):
            beaten = np.searchsorted(misses, hits, "left") + np.searchsorted(misses, hits, "right")
            quality["model_auc"] = float(beaten.mean() / (2 * len(misses)))
        s.reader.fitted[logged] = quality
    return s.reader.fitted[logged]  # type: ignore[no-any-return]
