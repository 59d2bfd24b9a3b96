"""A finished study."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import storage
from .._types import Flags, Floats, Indices
from ..errors import InputError, number_in, one_of
from ..inference.error_rate import ErrorRate
from ..tables import Tabular, draw
from . import scores
from .pictures import ErrorCdfs, ErrorDensities, ErrorsAgainst
from .seeds import Problem, Trial
from .table import Table
from .tasks import Task

_QUALITY = ("model_rmse", "model_auc")
#: The truth is too noisy to rank by once its variance is this share of the best mean squared error.
_NOISY_TRUTH = 0.25
#: The noise of a log is measured by this many shifts, of this many seeds.
_SHIFTS = 100
_MOST_SHIFTED_SEEDS = 1000


def _squared(gaps: Floats) -> Floats:
    """A failed seed's error is infinite."""
    with np.errstate(over="ignore"):
        return np.where(np.isfinite(gaps), gaps * gaps, np.inf)


def _deviations(gaps: Floats) -> Floats:
    """From each estimator's mean; 0 for a failed seed."""
    is_finite = np.isfinite(gaps)
    means = np.sum(gaps, 0, where=is_finite) / np.maximum(is_finite.sum(0), 1)
    return np.where(is_finite, gaps - means, 0)


@storage.stored
@dataclass(repr=False, eq=False)
class Study(Tabular):
    """Each estimator's error in each seed.

    `to_polars()` is the tidy table; a failed seed's error is infinite.
    """

    estimators: list[str]
    task_names: list[str]
    truths: Floats
    truth_errors: Floats
    seeds: Indices
    #: Each seed's task.
    tasks: Indices
    #: (seeds, estimators).
    estimates: Floats
    done: Flags
    #: By (seed's row, estimator's column).
    details: dict[tuple[int, int], dict[str, Any]]
    failures: dict[tuple[int, int], str]
    root: int
    setup: str
    #: For each task, `Problem.log_share`. Format version 1 did not keep it, so there it counts as 1.
    log_shares: Floats
    #: For each task, the first one that has the same log.
    logs: Indices

    @classmethod
    def empty(
        cls,
        estimators: list[str],
        tasks: Sequence[Task],
        problems: Sequence[Problem],
        seeds: Indices,
        chosen: Indices,
        root: int,
        setup: str,
    ) -> Study:
        names = [task.name or f"task {index}" for index, task in enumerate(tasks)]
        truths, errors = np.array([(task.true_value, task.truth_error) for task in tasks], np.float64).T
        estimates = np.full((len(seeds), len(estimators)), np.nan)
        return cls(
            estimators,
            names,
            truths,
            errors,
            seeds,
            chosen,
            estimates,
            np.zeros(len(seeds), bool),
            {},
            {},
            root,
            setup,
            np.array([problem.log_share for problem in problems]),
            np.array(
                [next(first for first, other in enumerate(tasks) if other.log is task.log) for task in tasks]
            ),
        )

    def record_fixed(self, rows: Indices, columns: list[int], estimates: Floats, cause: str) -> None:
        self.estimates[rows[:, None], columns] = estimates
        self.failures |= {
            (int(rows[row]), columns[column]): cause for row, column in np.argwhere(~np.isfinite(estimates))
        }

    def record(self, rows: Indices, columns: list[int], trials: list[list[Trial]]) -> None:
        for row, in_seed in zip(rows.tolist(), trials, strict=True):
            for column, trial in zip(columns, in_seed, strict=True):
                self.estimates[row, column] = trial.estimate if trial.failure is None else math.nan
                self.details[row, column] = trial.details
                self.failures |= {} if trial.failure is None else {(row, column): trial.failure}
        self.done[rows] = True

    def resume(self, earlier: Study) -> None:
        if earlier.setup != self.setup or not np.isin(earlier.seeds[earlier.done], self.seeds).all():
            raise InputError(
                "The checkpoint is of another study (tasks, estimators, sample_size, rng or seeds). "
                "Give another path."
            )
        places = {seed: row for row, seed in enumerate(self.seeds.tolist())}
        rows = {old: places[int(earlier.seeds[old])] for old in np.flatnonzero(earlier.done).tolist()}
        self.estimates[list(rows.values())] = earlier.estimates[list(rows)]
        self.done[list(rows.values())] = True
        self.details |= {
            (rows[row], column): entry for (row, column), entry in earlier.details.items() if row in rows
        }
        self.failures |= {
            (rows[row], column): entry for (row, column), entry in earlier.failures.items() if row in rows
        }

    def save(self, path: storage.PathLike) -> None:
        """Writes the file atomically, without pickle."""
        storage.save(path, "study", self)

    @classmethod
    def load(cls, path: storage.PathLike) -> Study:
        with storage.opening(path, "study") as saved:
            return cls.from_saved(saved)

    @classmethod
    def from_saved(cls, saved: storage.Saved) -> Study:
        if saved.version > 1:
            study: Study = saved.content()
            return study
        # Version 1 kept every array as floats.
        fields: dict[str, Any] = saved.version_1_arrays()
        for name, kind in (("seeds", np.intp), ("tasks", np.intp), ("done", bool)):
            fields[name] = fields[name].astype(kind)
        for name in ("details", "failures"):
            fields[name] = {(row, column): entry for row, column, entry in saved.header[name]}
        for name in ("estimators", "task_names", "root", "setup"):
            fields[name] = saved.header[name]
        tasks = len(fields["truths"])
        return cls(**fields, log_shares=np.ones(tasks), logs=np.zeros(tasks, np.intp))

    def _errors(self, truths: Floats | None = None) -> Floats:
        gaps = (
            self.estimates[self.done]
            - (self.truths if truths is None else truths)[self.tasks[self.done], None]
        )
        return _squared(gaps)

    def _named(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.estimators, values, strict=True))

    @property
    def squared_errors(self) -> dict[str, Floats]:
        return self._named(self._errors().T)

    @property
    def z_max(self) -> float:
        """The default limit of AU-CDF: the median, over estimators, of their 90th percentile of error."""
        tops = [np.quantile(each[each < np.inf], 0.9) for each in self._errors().T if (each < np.inf).any()]
        return float(np.median(tops)) or 1.0 if tops else 1.0

    def _scorers(self, z_max: float | None, alpha: float) -> dict[str, Callable[[Floats], Floats]]:
        limit = self.z_max if z_max is None else number_in("z_max", z_max, 0, math.inf, "()")
        alpha = number_in("alpha", alpha, 0, 1)
        return {
            "au_cdf": lambda errors: scores.au_cdf_terms(errors, limit),
            "cvar": lambda errors: scores.cvar_terms(errors, alpha),
            "mean": lambda errors: errors,
            "std": scores.std_terms,
        }

    def _score(self, name: str, z_max: float | None = 1.0, alpha: float = 0.7) -> dict[str, float]:
        return self._named(self._scorers(z_max, alpha)[name](self._errors()).mean(0).tolist())

    def error_cdf(self, z: Any) -> dict[str, Any]:
        """The share of seeds with a squared error of at most `z`."""
        return self._named(
            np.searchsorted(np.sort(each), z, "right") / len(each) for each in self._errors().T
        )

    def au_cdf(self, z_max: float | None = None) -> dict[str, float]:
        """The area under the error CDF from 0 to `z_max`. More is better."""
        return self._score("au_cdf", z_max)

    def cvar(self, alpha: float = 0.7) -> dict[str, float]:
        """The mean squared error from the `alpha` quantile up. Less is better."""
        return self._score("cvar", alpha=alpha)

    def mean(self) -> dict[str, float]:
        return self._score("mean")

    def std(self) -> dict[str, float]:
        return self._score("std")

    def summary(self, z_max: float | None = None, alpha: float = 0.7, confidence: float = 0.95) -> Table:
        """Each score with its interval, its ratio to the best, and whether it ties with the best.

        A tie is a paired difference within the noise of the seeds, of the logs and of the true values.
        """
        errors = self._errors()
        rows = [dict[str, Any](estimator=name) for name in self.estimators]
        for name in ("au_cdf", "cvar", "mean", "std"):
            standing = self._standing(name, z_max, alpha, confidence)
            for index, row in enumerate(rows):
                row[name] = standing.value[index].item()
                for part in ("low", "high", "relative", "tied"):
                    row[f"{name}_{part}"] = getattr(standing, part)[index].item()
        for row, failed in zip(rows, np.isnan(self.estimates[self.done]).sum(0).tolist(), strict=True):
            row["failed"] = failed
            row["best"] = " ".join(name for name in ("au_cdf", "cvar") if row[f"{name}_tied"])
        rows.sort(key=lambda row: (-row["au_cdf"], row["cvar"]))
        heading = (
            f"{len(errors):,} seeds; AU-CDF up to {z_max or self.z_max:.3g}, CVaR from {alpha:g}. "
            "'best' lists the scores on which it ties with the best."
        )
        printed = ("estimator", "au_cdf", "au_cdf_relative", "cvar", "cvar_relative", "mean", "std", "best")
        return Table(rows, printed, "au_cdf", (heading, *self._truth_notes(), *self.failure_notes()))

    def _standing(
        self, name: str, z_max: float | None = 1.0, alpha: float = 0.7, confidence: float = 0.95
    ) -> scores.Standing:
        z = ErrorRate.of(confidence).normal_errors
        scorer = self._scorers(z_max, alpha)[name]
        moved = [
            np.array([scorer(self._errors(self.truths + sign * z * nudge)).mean(0) for sign in (-1, 1)])
            for nudge in np.diag(self.truth_errors)
            if nudge.any()
        ]
        return scores.standing(
            scorer(self._errors()), moved, self._under_other_logs(scorer), z, more_is_better=name == "au_cdf"
        )

    def _under_other_logs(self, scorer: Callable[[Floats], Floats]) -> list[list[Floats]]:
        """By log and by its task: (draws, estimators), the scores if that log's luck had been another.

        A log is off from its population as a seed is from the log. So each draw shifts the task's estimates
        by one seed's deviation, scaled to the log's size.
        """
        rows = np.flatnonzero(self.done)[:_MOST_SHIFTED_SEEDS]
        tasks = self.tasks[rows]
        gaps = self.estimates[rows] - self.truths[tasks, None]
        by_log: dict[int, list[Floats]] = {}
        for task in np.flatnonzero(self.log_shares * np.bincount(tasks, minlength=len(self.logs))).tolist():
            is_its = tasks == task
            deviations = self._from_resampling(_deviations(gaps[is_its]))[:_SHIFTS] * math.sqrt(
                self.log_shares[task]
            )
            drawn = [scorer(_squared(gaps - is_its[:, None] * shift)).mean(0) for shift in deviations]
            by_log.setdefault(int(self.logs[task]), []).append(np.array(drawn))
        return list(by_log.values())

    def _from_resampling(self, deviations: Floats) -> Floats:
        """Drawn hyperparameters are no luck of the log's, so theirs are cut to the noisiest other
        estimator's."""
        is_drawn = np.zeros(len(self.estimators), bool)
        is_drawn[[column for (_, column), drawn in self.details.items() if drawn.keys() - set(_QUALITY)]] = (
            True
        )
        spreads = deviations.std(0)
        if is_drawn.all() or not (most := spreads[~is_drawn].max()):
            return deviations
        return np.asarray(deviations * (most / np.maximum(spreads, most)))

    @property
    def truth_noise(self) -> float:
        """The mean squared error that a perfect estimator would show, from the noise in the true values."""
        return float(np.mean(self.truth_errors[self.tasks] ** 2))

    @property
    def can_rank(self) -> bool:
        """False if the true values are so noisy that the best estimator cannot be told from another."""
        mean = self._standing("mean")
        hides_all = mean.tied.all() and not mean.tied_whatever_the_truths.all()
        return not (hides_all or (self.truth_noise > _NOISY_TRUTH * mean.value.min() and mean.tied.sum() > 1))

    def _truth_notes(self) -> list[str]:
        if not self.truth_noise:
            return []
        truths = "; ".join(
            f"{name}: {value:.4g} ± {error:.2g}"
            for name, value, error in zip(self.task_names[:8], self.truths, self.truth_errors, strict=False)
        )
        verdict = "" if self.can_rank else " That is too noisy to rank these estimators: collect more data."
        return [
            f"True values, with standard errors: {truths}.",
            f"Their noise alone adds {self.truth_noise:.3g} to each mean squared error.{verdict}",
        ]

    def failure_notes(self) -> list[str]:
        causes: dict[int, Counter[str]] = {}
        for (_, column), cause in self.failures.items():
            causes.setdefault(column, Counter())[cause] += 1
        return [
            f"{self.estimators[column]} failed in {counts.total()} of {self.done.sum()} seeds, "
            f"mostly with: {counts.most_common(1)[0][0]}"
            for column, counts in causes.items()
        ]

    def _hyperparameter(self, estimator: str, name: str) -> tuple[list[Any], Floats]:
        """Its value and the error, in the seeds that have one."""
        one_of("estimator", estimator, self.estimators)
        column = self.estimators.index(estimator)
        errors = self.squared_errors[estimator]
        details = [self.details.get((row, column), {}) for row in np.flatnonzero(self.done).tolist()]
        details = [
            drawn | {"task": self.task_names[task]}
            for drawn, task in zip(details, self.tasks[self.done], strict=True)
        ]
        one_of("The hyperparameter", name, dict.fromkeys(key for drawn in details for key in drawn))
        return [drawn[name] for drawn in details if name in drawn], errors[
            [name in drawn for drawn in details]
        ]

    def sensitivity(self) -> Table:
        """The share of each estimator's errors' rank variance that each hyperparameter explains."""
        names = dict.fromkeys(
            (column, name)
            for (_, column), drawn in self.details.items()
            for name in drawn
            if name not in _QUALITY
        )
        names |= dict.fromkeys(
            (column, "task") for column in range(len(self.estimators)) if len(self.truths) > 1
        )
        rows: list[dict[str, Any]] = []
        for column, name in names:
            values, errors = self._hyperparameter(self.estimators[column], name)
            rows.append(
                {
                    "estimator": self.estimators[column],
                    "hyperparameter": name,
                    "explained": scores.explained_share(values, errors),
                    "seeds": len(errors),
                }
            )
        rows.sort(key=lambda row: (self.estimators.index(row["estimator"]), -row["explained"]))
        return Table(rows, ("estimator", "hyperparameter", "explained", "seeds"), "explained")

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "seed": int(self.seeds[row]),
                "task": self.task_names[self.tasks[row]],
                "estimator": name,
                "estimate": float(self.estimates[row, column]),
                "true_value": float(self.truths[self.tasks[row]]),
                "squared_error": errors[column],
                "failure": self.failures.get((row, column)),
                **self.details.get((row, column), {}),
            }
            for row, errors in zip(np.flatnonzero(self.done).tolist(), self._errors().tolist(), strict=True)
            for column, name in enumerate(self.estimators)
        ]

    def _shown(self, most: int | None) -> tuple[list[dict[str, Any]], int]:
        return self.summary()._shown(most) if self.done.any() else ([{"seeds done": 0}], 1)

    def notes(self) -> list[str]:
        return self.summary().notes() if self.done.any() else []

    def plot(self, ax: Any = None, *, z_max: float | None = None) -> Any:
        """Each estimator's error CDF: on a logarithmic axis, or as in the paper from 0 to `z_max`."""
        return draw(ErrorCdfs(self.squared_errors, z_max), ax)

    def plot_density(self, ax: Any = None) -> Any:
        """The density of each estimator's logarithmic error."""
        return draw(ErrorDensities(self.squared_errors), ax)

    def plot_hyperparameter(self, estimator: str, name: str, ax: Any = None) -> Any:
        """The error against one hyperparameter, named as in `sensitivity`."""
        return draw(ErrorsAgainst(*self._hyperparameter(estimator, name), name, estimator), ax)
