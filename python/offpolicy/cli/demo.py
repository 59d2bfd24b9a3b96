"""A ship decision on a simulated shop, and both papers' main job on data that scikit-learn ships."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import loguniform
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import offpolicy as op

from ..datasets.sampling import draw_actions
from ..errors import InputError

_VISITS = 20


def run(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(out)!r}: {error.strerror}.") from None
    features, labels = load_digits(return_X_y=True)
    digits = op.datasets.ClassificationBandit(features / 16, labels, rng=0)
    logger = digits.policy(LogisticRegression(max_iter=1000), 0.5)
    targets = {share: digits.policy(KNeighborsClassifier(), share) for share in (0.9, 0.6, 0.3)}
    report = _decide(out / "decision.html")
    pictures = {
        "estimator-errors.png": _rank_estimators(digits, logger, targets),
        "return-distribution.png": _profile_risk(digits, logger, targets[0.9]),
    }
    for name, ax in pictures.items():
        ax.figure.savefig(out / name, dpi=130)
    print("\nThe report and the pictures:", report, *(out / name for name in pictures), sep="\n  ")


def _decide(path: Path) -> Path:
    print(
        "1. Which ranker should we ship?\nA simulated shop wants more revenue, and at most 2% more hidden "
        "items.\n",
        flush=True,
    )
    rankers = ["best", "clickbait", "same"]
    market = op.datasets.marketplace(300_000, slots=1, rankers=rankers, lists=False, rng=0)
    log = market.log(reward=["revenue", "hide"], minimize="hide", context="appetite")
    decision = op.decide(log, market.policies, goal="revenue", guardrails={"hide": 0.02})
    audit = op.audit(log, "p_best", by="country")
    print(decision, audit.heading, sep="\n")
    trend = op.compare(log, market.policies, relative=True, by=op.Period("time", "2d"))
    op.report.write_report(decision, path, title="A simulated shop", audit=audit, segments=[trend])
    return path


def _rank_estimators(digits: op.datasets.ClassificationBandit, logger: Any, targets: dict[float, Any]) -> Any:
    print(
        "\n2. Which estimator should we trust?\nA policy guessed handwritten digits and logged only "
        "whether it was right."
    )
    print(
        "From that log each estimator values three other policies, whose true values we know.\n", flush=True
    )
    log = digits.log(logger)
    model = Ridge(alpha=loguniform(0.1, 100))
    estimators = [
        op.IPW(),
        op.SNIPW(),
        op.DM(model),
        op.DR(model),
        op.SNDR(model),
        op.SwitchDR(model),
        op.DRos(model),
        op.estimators.OptimalBaseline(),
        op.Auto(model),
    ]
    study = op.ieoe(
        [digits.task(log, policy) for policy in targets.values()],
        estimators,
        seeds=100,
        n_jobs=1,
        progress=True,
        rng=0,
    )
    print(study)
    return study.plot()


def _profile_risk(digits: op.datasets.ClassificationBandit, logger: Any, target: Any) -> Any:
    print(
        "\n3. How risky is the new policy?\nNow a guess earns 9 less its distance from the digit. "
        "The bounds hold together at 95%.\n"
    )
    payoffs = 9.0 - abs(np.arange(10) - digits.labels[:, None])
    rng = np.random.default_rng(0)
    rows = rng.integers(len(payoffs), size=_VISITS * len(payoffs))
    guesses, propensities = draw_actions(logger[rows], rng)
    log = op.Log(reward=payoffs[rows, guesses], propensity=propensities, min_propensity=logger.min())
    returns = op.distribution(log, target[rows, guesses], support=range(10))
    truth = op.risk.StepCDF(
        np.arange(10.0), np.bincount(payoffs.astype(int).ravel(), target.ravel()).astype(np.float64)
    )
    bounds = returns.bounds([op.Mean(), op.Variance(), op.Quantile(0.05), op.CVaR(0.1), op.Entropy()])
    print(f"{'statistic':<32}{'estimate':>9}{'guaranteed bounds':>20}{'truth':>8}")
    for statistic, bound in bounds.items():
        ends = f"[{bound.low:.3f}, {bound.high:.3f}]"
        print(f"{statistic!s:<32}{bound.value:>9.3f}{ends:>20}{truth.statistic(statistic):>8.3f}")
    ax = returns.plot()
    ax.plot(np.arange(10), truth.cdf(np.arange(10)), "x", color="C3", label="truth")
    ax.legend(loc="upper left")
    return ax
