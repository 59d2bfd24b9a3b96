"""Algorithm 1 of Saito et al. (2021)."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import _core
from .._types import Indices
from ..errors import InputError, ReliabilityWarning, seed_from, whole_number
from ..estimators import Estimator
from ..estimators.base import named
from ..evaluation import Estimators
from ..log import Propensity
from ..progress import progress_bar
from ..storage import PathLike
from .fresh import problem_of
from .results import Study
from .seeds import UNDEFINED, UNITS_AT_ONCE, Problem, Resample, Trial, run_seed
from .setup import Setup, columns_read
from .spaces import Sampler, fits_models, uniform_sampler
from .tasks import Task

MOST_SEEDS = 10_000_000
_SEEDS_PER_JOB = 5
_CHECKPOINT_SECONDS = 10.0
#: A job's rows of the study, its columns, and a trial for each pair.
Done = tuple[Indices, list[int], list[list[Trial]]]


def ieoe(
    tasks: Task | Sequence[Task],
    estimators: Estimators,
    *,
    seeds: int | Iterable[int] = 500,
    sample_size: int | None = None,
    sampler: Sampler = uniform_sampler,
    propensity: Propensity | None = None,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    name: str | None = None,
    progress: bool | None = None,
    rng: Any = None,
) -> Study:
    """Measures each estimator's squared error over seeds.

    Each seed draws a task, a resample and hyperparameters.

    Args:
        estimators: A `Choice` or a frozen SciPy distribution may stand for any hyperparameter.
        seeds: How many, or their numbers.
        sample_size: The units in a resample; by default, as many as the log has.
        sampler: `sampler(name, space, rng)` draws each hyperparameter.
        propensity: Replaces every log's propensities, as with `EstimatedPropensity(classifier)`.
        n_jobs: Processes, as in joblib. By default, one for each core if models are fitted.
        checkpoint: A file that is saved as the study runs. If it exists, the study resumes from it.
        name: For a checkpoint, stands for your own functions and models, which are then not compared.
        progress: Shows a bar on stderr; by default, only on a terminal.
    """
    tasks = list(tasks) if isinstance(tasks, Iterable) else [tasks]
    by_name = named(estimators)
    if not tasks or not all(isinstance(task, Task) for task in tasks):
        raise InputError("Give one or more tasks: Task(log, policy, true_value).")
    numbers = _seed_numbers(seeds)
    sample_size = None if sample_size is None else whole_number("sample_size", sample_size, 1)
    earlier = Study.load(checkpoint) if checkpoint is not None and os.path.exists(checkpoint) else None
    root = earlier.root if earlier is not None and rng is None else seed_from(rng)
    problems = [problem_of(task, propensity, sample_size, root) for task in tasks]
    chosen = (np.random.default_rng([root]).random(numbers.max() + 1)[numbers] * len(tasks)).astype(np.intp)
    spaces = list(by_name.values())
    setup = Setup(tasks, problems, by_name, sampler, sample_size, root)
    identity = "" if checkpoint is None else setup.identity(name)
    study = Study.empty(list(by_name), tasks, problems, numbers, chosen, root, identity)
    if earlier is not None:
        if setup.is_version_1_of(earlier.setup):
            earlier.setup = identity
        study.resume(earlier)

    jobs = []
    for index, problem in enumerate(problems):
        rows = np.flatnonzero((chosen == index) & ~study.done)
        fixed = (
            [column for column, space in enumerate(spaces) if problem.is_fixed(space)] if len(rows) else []
        )
        if fixed:
            study.record_fixed(
                rows,
                fixed,
                problem.resample_fixed([spaces[column] for column in fixed], numbers[rows]),
                UNDEFINED,
            )
        if varying := [column for column in range(len(spaces)) if column not in fixed]:
            size = max(UNITS_AT_ONCE // problem.size, 1) if problem.is_streamed else _SEEDS_PER_JOB
            jobs += [(problem, rows[start : start + size], varying) for start in range(0, len(rows), size)]
        else:
            study.done[rows] = True
    if (
        n_jobs is None
        and len(numbers) >= 20
        and any(map(fits_models, [*spaces, *(problem.log.propensity for problem in problems)]))
    ):
        n_jobs = _core.get_threads()
    with _checkpointed(study, checkpoint) as save_if_due:
        if jobs:
            with progress_bar("Seeds", sum(len(rows) for _, rows, _ in jobs), progress) as advance:
                for rows, columns, trials in _in_parallel(jobs, spaces, numbers, sampler, n_jobs):
                    study.record(rows, columns, trials)
                    advance(len(rows))
                    save_if_due()
    for note in study.failure_notes():
        warnings.warn(note, ReliabilityWarning, stacklevel=2)
    return study


def _seed_numbers(seeds: int | Iterable[int]) -> Indices:
    if not isinstance(seeds, Iterable):
        return np.arange(whole_number("seeds", seeds, 1, MOST_SEEDS))
    numbers = [whole_number("A seed", seed, 0, MOST_SEEDS) for seed in seeds]
    if not numbers or len(set(numbers)) < len(numbers):
        raise InputError("seeds must be one or more distinct numbers.")
    return np.array(numbers, np.intp)


@contextmanager
def _checkpointed(study: Study, path: PathLike | None) -> Iterator[Any]:
    due = 0.0

    def save_if_due() -> None:
        nonlocal due
        if path is not None and time.monotonic() >= due:
            study.save(path)
            due = time.monotonic() + _CHECKPOINT_SECONDS

    save_if_due()
    try:
        yield save_if_due
    finally:
        due = 0.0
        save_if_due()


def _run_job(
    parent: int,
    resamples: list[Resample],
    spaces: list[Estimator],
    sampler: Sampler,
    seeds: list[list[int]],
) -> list[list[Trial]]:
    from threadpoolctl import threadpool_limits

    if os.getpid() != parent and _core.get_threads() > 1:
        _core.set_threads(1)
    if any(map(fits_models, [*spaces, resamples[0].log.propensity])):
        import sklearn.base  # noqa: F401  Its thread pools must be loaded before they can be limited.
    # One thread each, in any process: the sums in a model's fit then have one order.
    with threadpool_limits(1):
        return [
            run_seed(log, counts, policy, spaces, sampler, seed)
            for (log, policy, counts), seed in zip(resamples, seeds, strict=True)
        ]


def _in_parallel(
    jobs: list[tuple[Problem, Indices, list[int]]],
    spaces: list[Estimator],
    numbers: Indices,
    sampler: Sampler,
    n_jobs: int | None,
) -> Iterator[Done]:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    places: list[tuple[Indices, list[int]]] = []

    def calls() -> Iterator[Any]:
        for problem, rows, columns in jobs:
            varying = [spaces[column] for column in columns]
            fields = [*problem.fields, *columns_read(problem.log, varying)]
            seeds = numbers[rows].tolist()
            drawn = problem.resamples(seeds, fields)
            for start in range(0, len(rows), _SEEDS_PER_JOB):
                span = slice(start, start + _SEEDS_PER_JOB)
                places.append((rows[span], columns))
                yield delayed(_run_job)(
                    os.getpid(),
                    drawn[span],
                    varying,
                    sampler,
                    [[problem.root, seed] for seed in seeds[span]],
                )

    # The multiprocessing backend returns nothing until the end, and Polars hangs in the children it forks.
    backend = None if get_active_backend()[0].supports_return_generator else "loky"
    parallel = Parallel(n_jobs=n_jobs, backend=backend, return_as="generator", batch_size=1)
    for index, trials in enumerate(parallel(calls())):
        yield *places[index], trials
