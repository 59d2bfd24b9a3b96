"""The commands that estimate and summarise. Each turns flags into one call of the library."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import offpolicy as op

from ..errors import InputError
from .app import (
    DEFAULT_ESTIMATORS,
    DEFAULT_OUTPUT,
    By,
    Confidence,
    Disjoint,
    IntervalKind,
    MaxWeight,
    Paths,
    Policies,
    Resamples,
    Seed,
    app,
    interval_named,
    one_or_all,
    segments_for,
    statistic_named,
    title_for,
)
from .options import EstimatorOptions, LogOptions, OutputOptions, named_policies
from .output import reading, show


@app.command(sort_key=0)
def demo(*, out: Path = Path("offpolicy-demo")) -> None:
    """Decides what to ship, ranks estimators and bounds a policy's risk. Needs no download.

    Args:
        out: The folder for the report and the pictures.
    """
    from .demo import run

    run(out)


@app.command(sort_key=1)
def evaluate(
    files: Paths,
    /,
    *,
    policy: Policies,
    log: LogOptions,
    estimators: EstimatorOptions = DEFAULT_ESTIMATORS,
    interval: IntervalKind = "auto",
    confidence: Confidence = 0.95,
    max_weight: MaxWeight = None,
    by: By = None,
    resamples: Resamples = 2000,
    seed: Seed = 0,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """Estimates a policy's mean reward.

    Example: offpolicy evaluate clicks.csv --reward click --propensity p --policy p_new --report out.html
    """
    with reading():
        opened = log.open(files)
        target = one_or_all(opened, policy)
        result = op.evaluate(
            opened,
            target,
            estimators.build(),
            interval=interval_named(interval),
            confidence=confidence,
            resamples=resamples,
            max_weight=max_weight,
            by=segments_for(opened, by),
            rng=seed,
        )

    def plots() -> list[Any]:
        is_single = (
            len(policy) == 1
            and len(opened.rewards) == 1
            and result.estimates[0].diagnostics.effective_sample_size > 0
        )
        return [op.plot.weights(opened, target), op.plot.clipping(opened, target)] if is_single else []

    return show(result, output, title_for("Evaluation on", files), plots)


@app.command(sort_key=2)
def distribution(
    files: Paths,
    /,
    *,
    policy: str,
    log: LogOptions,
    statistic: list[str] | None = None,
    method: Literal["guaranteed", "bootstrap", "uno"] = "guaranteed",
    confidence: Confidence = 0.95,
    max_weight: MaxWeight = None,
    support: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    shift: float = 0.0,
    anytime: bool = False,
    resamples: Resamples = 2000,
    seed: Seed = 0,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """Bounds statistics of a policy's return distribution, all at once.

    Example: offpolicy distribution log.csv --reward r --propensity p --policy p_new --reward-range -5 5

    Args:
        policy: As in evaluate.
        statistic: mean, variance, median, quantile:P, iqr, cvar:ALPHA[,upper], entropy or below:X. Repeat
            it for more. By default: mean, variance, median and cvar:0.25.
        method: guaranteed holds at every sample size; bootstrap is approximate and narrower.
        support: Every possible return.
        shift: How far the future CDF may lie from the logged one.
        anytime: Keep the guarantee under adaptive logging and repeated looks.
    """
    statistics = [statistic_named(text) for text in statistic or ["mean", "variance", "median", "cvar:0.25"]]
    with reading():
        opened = log.open(files)
        returns = op.distribution(
            opened, one_or_all(opened, [policy]), max_weight=max_weight, support=support
        )
        result = returns.bounds(
            statistics,
            method=method,
            confidence=confidence,
            shift=shift,
            anytime=anytime,
            resamples=resamples,
            rng=seed,
        )
    return show(
        result,
        output,
        title_for("Return distribution on", files),
        lambda: [returns.plot(band=returns.band(confidence=confidence, shift=shift, anytime=anytime))],
    )


@app.command(sort_key=7)
def ieoe(
    files: Paths,
    /,
    *,
    policy: Annotated[
        list[str],
        Parameter(help="ARM=POLICY, for each arm whose value is to be estimated from the other arms."),
    ],
    log: LogOptions,
    arm: str | None = None,
    estimators: EstimatorOptions = DEFAULT_ESTIMATORS,
    seeds: int = 500,
    sample_size: int | None = None,
    jobs: int | None = None,
    checkpoint: Path | None = None,
    seed: Seed = 0,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """Ranks estimators on an A/B test, with each arm's mean reward as the truth.

    Example: offpolicy ieoe test.csv --arm variant --reward click --propensity p --policy A=p_a --policy B=p_b

    Args:
        arm: The column that names each row's arm. Without it, each file is an arm, named by its stem.
        seeds: How many resamples to draw.
        sample_size: The units in each; by default, as many as the arm has.
        jobs: Processes for fitting models.
        checkpoint: Save the study here as it runs, and resume from it.
    """
    logs = (
        log.open(files, arm)
        if arm
        else {Path(file).name.partition(".")[0]: log.open([file]) for file in files}
    )
    if isinstance(logs, dict) and len(logs) < max(len(files), 2):
        raise InputError("Give --arm COLUMN, or one file for each arm, with names that differ.")
    tasks = op.ab_tasks(
        logs, named_policies(next(iter(logs.values())) if isinstance(logs, dict) else logs, policy)
    )
    chosen = estimators.build(with_model=("DM", "DR", "SNDR", "SwitchDR", "DRos"))
    study = op.ieoe(
        tasks, chosen, seeds=seeds, sample_size=sample_size, n_jobs=jobs, checkpoint=checkpoint, rng=seed
    )
    return show(study, output, title_for("Estimator study on", files), lambda: [study.plot_density()])


@app.command(sort_key=8, alias="summarise")
def summarize(
    files: Paths,
    /,
    *,
    out: Path,
    policy: Policies,
    log: LogOptions,
    estimators: EstimatorOptions = DEFAULT_ESTIMATORS,
    max_weight: MaxWeight = None,
    by: By = None,
    resamples: Annotated[int, Parameter(help="Bootstrap replicates to keep.")] = 0,
    edges: str = "declared",
    disjoint: Disjoint = False,
    part: str | None = None,
    seed: Seed = 0,
) -> None:
    """Saves a small summary of part of a log, for merge.

    Example: offpolicy summarize today/ --reward r --propensity p --policy p_new --out today.summary

    Args:
        out: The file to write.
        edges: Of the histogram of returns: declared, data, none, or an earlier summary's file.
        part: A name for these rows, such as their date. Two parts of one name do not merge.
    """
    _refuse_overwriting(out)
    cuts = None if edges == "none" else edges if edges in ("declared", "data") else op.Summary.load(edges)
    with reading():
        opened = log.open(files)
        summary = op.summarize(
            opened,
            one_or_all(opened, policy),
            estimators.build(),
            max_weight=max_weight,
            by=segments_for(opened, by),
            resamples=resamples,
            edges=cuts,
            disjoint=disjoint,
            part=part,
            rng=seed,
        )
    summary.save(out)
    print(summary)


@app.command(sort_key=9)
def merge(
    files: Annotated[list[str], Parameter(name="SUMMARY", help="Files that summarize or merge wrote.")],
    /,
    *,
    out: Path | None = None,
    statistic: list[str] | None = None,
    disjoint: Disjoint = False,
    interval: IntervalKind = "auto",
    confidence: Confidence = 0.95,
    output: OutputOptions = DEFAULT_OUTPUT,
) -> int:
    """Adds summaries up, and prints the estimates from their sum.

    Example: offpolicy merge total.summary today.summary --out total.summary

    Args:
        out: Also save the sum here.
        statistic: Print guaranteed bounds on these instead, as in distribution.
    """
    summary = op.Summary.merge(map(op.Summary.load, files), disjoint=disjoint)
    if statistic:
        result: Any = summary.distribution().bounds(
            list(map(statistic_named, statistic)), confidence=confidence, anytime=interval == "anytime"
        )
    else:
        result = summary.evaluate(interval=interval_named(interval), confidence=confidence)
    if out is not None:
        _refuse_overwriting(out)
        summary.save(out)
    return show(result, output, title_for("Evaluation on", files))


def _refuse_overwriting(out: Path) -> None:
    """A slip of the hand must not replace a log with its summary."""
    if out.is_file() and out.stat().st_size:
        try:
            op.Summary.load(out)
        except InputError:
            raise InputError(
                f"{str(out)!r} exists and is no summary, so it is left as it is. Give another --out."
            ) from None
