"""The commands. Each turns flags into one call of the library."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

import offpolicy as op

from ..errors import InputError
from ..intervals import METHODS
from .codes import GATE_CLOSED
from .options import EstimatorOptions, LogOptions, OutputOptions, call, construct, named_policies
from .output import reading, show

app = App(
    name="offpolicy",
    help="Off-policy evaluation: how another policy would have done, "
    "and how sure we are.\n\nStart with: offpolicy demo",
    version=op.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)

if TYPE_CHECKING:
    Interval = str
else:
    Interval = Literal[tuple(name or "none" for name in METHODS)]

Paths = Annotated[list[str], Parameter(name="FILE", help="Files, globs, folders or URLs.")]
Policies = Annotated[
    list[str],
    Parameter(
        help="[NAME=] a column, a number, uniform:K, deterministic:COLUMN, always:ACTION, "
        "or a policy table's file. "
        "Repeat it for more."
    ),
]
Confidence = Annotated[float, Parameter(help="Of the intervals.")]
IntervalKind = Annotated[
    Interval, Parameter(help="auto is normal where the diagnostics allow it, and wider elsewhere.")
]
MaxWeight = Annotated[
    float | None, Parameter(help="A cap on every possible weight, known in advance. It tightens the bounds.")
]
By = Annotated[list[str] | None, Parameter(help="A column whose values each get their own estimates.")]
Resamples = Annotated[int, Parameter(help="For the bootstrap.")]
Seed = Annotated[int, Parameter(help="For resampling, folds and models.")]
Disjoint = Annotated[bool, Parameter(help="Declare that no episode or cluster has rows in two parts.")]
_STATISTICS = ("Mean", "Variance", "Median", "Quantile", "IQR", "CVaR", "Entropy", "Below")
_ESTIMATORS, _OUTPUT = EstimatorOptions(), OutputOptions()


def _statistic(text: str) -> Any:
    name, arguments = call(text, _STATISTICS, "--statistic")
    kinds = {"Median": lambda: op.Quantile(0.5), "Below": op.risk.ProbabilityBelow}
    return construct(kinds.get(name) or getattr(op, name), text, [], arguments)


def _one_or_all(log: op.Log, texts: list[str]) -> Any:
    policies = named_policies(log, texts)
    return policies if len(policies) > 1 else next(iter(policies.values()))


def _kind(interval: Interval) -> str | None:
    return None if interval == "none" else interval


def _title(verb: str, files: list[str]) -> str:
    return f"{verb} {Path(files[0]).name}" + f" and {len(files) - 1} more" * (len(files) > 1)


@app.command(sort_key=0)
def demo(*, out: Path = Path("offpolicy-demo")) -> None:
    """Ranks estimators and bounds a policy's risk, on scikit-learn's digits. Needs no download.

    Args:
        out: The folder for the pictures.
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
    estimators: EstimatorOptions = _ESTIMATORS,
    interval: IntervalKind = "auto",
    confidence: Confidence = 0.95,
    max_weight: MaxWeight = None,
    by: By = None,
    resamples: Resamples = 2000,
    seed: Seed = 0,
    output: OutputOptions = _OUTPUT,
) -> int:
    """Estimates a policy's mean reward.

    Example: offpolicy evaluate clicks.csv --reward click --propensity p --policy p_new --report out.html
    """
    with reading():
        opened = log.open(files)
        target = _one_or_all(opened, policy)
        result = op.evaluate(
            opened,
            target,
            estimators.build(),
            interval=_kind(interval),
            confidence=confidence,
            resamples=resamples,
            max_weight=max_weight,
            by=by,
            rng=seed,
        )

    def plots() -> list[Any]:
        is_single = (
            len(policy) == 1
            and len(opened.rewards) == 1
            and result.estimates[0].diagnostics.effective_sample_size > 0
        )
        return [op.plot.weights(opened, target), op.plot.clipping(opened, target)] if is_single else []

    return show(result, output, _title("Evaluation on", files), plots)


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
    output: OutputOptions = _OUTPUT,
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
    statistics = [_statistic(text) for text in statistic or ["mean", "variance", "median", "cvar:0.25"]]
    with reading():
        opened = log.open(files)
        found = op.distribution(opened, _one_or_all(opened, [policy]), max_weight=max_weight, support=support)
        result = found.bounds(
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
        _title("Return distribution on", files),
        lambda: [found.plot(band=found.band(confidence=confidence, shift=shift, anytime=anytime))],
    )


@app.command(sort_key=3)
def compare(
    files: Paths,
    /,
    *,
    policy: Policies,
    log: LogOptions,
    baseline: str | None = None,
    statistic: str = "mean",
    relative: bool = False,
    require: Literal["better", "any-better", "not-worse"] | None = None,
    estimators: EstimatorOptions = _ESTIMATORS,
    interval: IntervalKind = "auto",
    confidence: Confidence = 0.95,
    max_weight: MaxWeight = None,
    by: By = None,
    resamples: Resamples = 2000,
    seed: Seed = 0,
    output: OutputOptions = _OUTPUT,
) -> int:
    """Says whether each policy is better or worse than the logger, or that the log cannot tell.

    Example: offpolicy compare log.csv --reward r --propensity p --policy p_a --policy p_b --require better

    Args:
        baseline: A policy, or one's name, to compare with instead of the logger.
        statistic: As in distribution.
        relative: Give lifts as shares of the baseline's value.
        require: Exit with 4 unless every verdict is "better", some verdict is, or all are reliable and none
            is "worse".
    """
    chosen = list((estimators.build(("SNIPW",), ("SNDR",))).values())
    if len(estimators.estimator or ()) > 1:
        raise InputError("compare takes one --estimator.")
    if require and interval == "none":
        raise InputError("--require needs an interval.")
    with reading():
        opened = log.open(files)
        policies = named_policies(opened, policy)
        against = baseline if baseline is None or baseline in policies else _one_or_all(opened, [baseline])
        result = op.compare(
            opened,
            policies,
            chosen[-1],
            baseline=against,
            statistic=_statistic(statistic),
            relative=relative,
            interval=_kind(interval),
            confidence=confidence,
            resamples=resamples,
            max_weight=max_weight,
            by=by,
            rng=seed,
        )
    code, verdicts = (
        show(result, output, _title("Comparison on", files)),
        {record["verdict"] for record in result.records()},
    )
    passes = {
        None: True,
        "better": verdicts == {"better"},
        "any-better": "better" in verdicts,
        "not-worse": "worse" not in verdicts and result.reliable,
    }
    return code or (0 if passes[require] else GATE_CLOSED)


@app.command(sort_key=4)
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
    estimators: EstimatorOptions = _ESTIMATORS,
    seeds: int = 500,
    sample_size: int | None = None,
    jobs: int | None = None,
    checkpoint: Path | None = None,
    seed: Seed = 0,
    output: OutputOptions = _OUTPUT,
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
    return show(study, output, _title("Estimator study on", files), lambda: [study.plot_density()])


@app.command(sort_key=5, alias="summarise")
def summarize(
    files: Paths,
    /,
    *,
    out: Path,
    policy: Policies,
    log: LogOptions,
    estimators: EstimatorOptions = _ESTIMATORS,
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
            _one_or_all(opened, policy),
            estimators.build(),
            max_weight=max_weight,
            by=by,
            resamples=resamples,
            edges=cuts,
            disjoint=disjoint,
            part=part,
            rng=seed,
        )
    summary.save(out)
    print(summary)


@app.command(sort_key=6)
def merge(
    files: Annotated[list[str], Parameter(name="SUMMARY", help="Files that summarize or merge wrote.")],
    /,
    *,
    out: Path | None = None,
    statistic: list[str] | None = None,
    disjoint: Disjoint = False,
    interval: IntervalKind = "auto",
    confidence: Confidence = 0.95,
    output: OutputOptions = _OUTPUT,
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
            list(map(_statistic, statistic)), confidence=confidence, anytime=interval == "anytime"
        )
    else:
        result = summary.evaluate(interval=_kind(interval), confidence=confidence)
    if out is not None:
        _refuse_overwriting(out)
        summary.save(out)
    return show(result, output, _title("Evaluation on", files))


def _refuse_overwriting(out: Path) -> None:
    """A slip of the hand must not replace a log with its summary."""
    if out.is_file() and out.stat().st_size:
        try:
            op.Summary.load(out)
        except InputError:
            raise InputError(
                f"{str(out)!r} exists and is no summary, so it is left as it is. Give another --out."
            ) from None
