"""UnO's bounds: widths, coverage and drift. Arguments pick the parts; by default, all run."""

from __future__ import annotations

import json
import sys
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import offpolicy as op
import problems
from baselines import chandak_variance, thomas_mean
from measure import DATA, FIGURES, best_time, print_table
from trials import repeat
from workloads import columns

FOUR = {"mean": op.Mean(), "variance": op.Variance(), "median": op.Quantile(0.5), "cvar_0.25": op.CVaR(0.25)}
METHODS = ("The paper's method, run here", "Guaranteed, no cap", "Guaranteed, cap of 2", "Bootstrap (BCa)")
PROBLEMS = {
    "Recommender": op.datasets.recommender,
    "Gridworld": op.datasets.gridworld,
    "Lognormal weights": problems.lognormal_weights,
    "Rare clicks": problems.rare_clicks,
    "A rare huge weight": problems.rare_huge_weight,
    "Diabetes returns": problems.diabetes,
}


def _widths(bounds: op.risk.Bounds) -> list[float]:
    return [own.high - own.low for own in bounds.values()]


def _width_trial(rows: int, rng: np.random.Generator) -> Any:
    problem, four = op.datasets.recommender(rows, rng=rng), list(FOUR.values())
    plain, capped = (op.distribution(problem.log, problem.policy, max_weight=cap) for cap in (None, 2))
    papers = plain.band(method="uno", rng=rng)
    returns, weights = problem.log.rewards[0].field.array, problem.policy / (0.5 * problem.policy + 0.1)
    special = [np.ptp(bound(weights, returns, 10, 0.05 / 4)) for bound in (thomas_mean, chandak_variance)]
    return [
        [*_widths(papers.bounds(four)), papers.area],
        [*_widths(plain.bounds(four)), plain.band().area],
        [*_widths(capped.bounds(four)), capped.band().area],
        [*_widths(plain.bounds(four, method="bootstrap", rng=rng)), np.nan],
        [*special, np.nan, np.nan, np.nan],
    ]


def widths() -> None:
    given = json.loads((DATA / "uno" / "published_widths.json").read_text())["recommender"]
    # The published band's area is the width of its mean's bound.
    published = np.array([given["guaranteed"][name] for name in (*FOUR, "mean")]).T
    found = np.array([repeat(partial(_width_trial, rows), 200).mean(0) for rows in given["n"]])
    names, methods = [*FOUR, "band area"], [*METHODS, "Thomas 2015, Chandak 2021"]
    rows = [{"n = 31,622": "Published", **dict(zip(names, published[-1], strict=True))}]
    for method, own in zip(methods, found[-1], strict=True):
        cells = [f"{a:.3g} ({b / a:.2f}x)" if a == a else "" for a, b in zip(own, published[-1], strict=True)]
        rows.append({"n = 31,622": method, **dict(zip(names, cells, strict=True))})
    print_table(rows)

    figure, axes = plt.subplots(1, 4, figsize=(11, 3.4), layout="constrained")
    for column, (ax, statistic) in enumerate(
        zip(axes, ("mean", "variance", "median", "CVaR(0.25)"), strict=True)
    ):
        ax.loglog(given["n"], published[:, column], "k--", label="Published")
        for method, own in zip(METHODS, found[..., column].T, strict=False):
            ax.loglog(given["n"], own, "o-", markersize=3, label=method)
        ax.set(title=statistic, xlabel="episodes", ylabel="width of the bound" * (column == 0))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(FIGURES / "bound-widths.png", dpi=100)


def _coverage_trial(name: str, rows: int, rng: np.random.Generator) -> list[float]:
    problem, four = PROBLEMS[name](rows, rng=rng), list(FOUR.values())
    plain, capped = (
        op.distribution(problem.log, problem.policy, max_weight=cap) for cap in (None, problem.max_weight)
    )
    found = [
        plain.bounds(four),
        capped.bounds(four),
        plain.bounds(four, method="bootstrap", resamples=1000, rng=rng),
    ]
    truths = [problem.truth.statistic(own) for own in four]
    covered = [all(a.low <= b <= a.high for a, b in zip(own.values(), truths, strict=True)) for own in found]
    bands = [problems.band_covers(own.band(), problem.truth) for own in (plain, capped)]
    return [*covered[:2], *bands, covered[2], *(_widths(own)[0] for own in found)]


def coverage() -> None:
    names = (
        "Bounds",
        "with cap",
        "Band",
        "band with cap",
        "BCa",
        "Mean's width",
        "width with cap",
        "BCa's width",
    )
    rows = []
    for name in PROBLEMS:
        for size in (100, 1000, 10_000, 100_000):
            found = repeat(partial(_coverage_trial, name, size), 1000).mean(0)
            cells = [*(f"{share:.1%}" for share in found[:5]), *found[5:]]
            rows.append({"Problem": name, "n": f"{size:,}", **dict(zip(names, cells, strict=True))})
    print_table(rows)


def drift() -> None:
    logs, futures = (
        np.load(DATA / "uno" / f"drifting_recommender_{part}.npy") for part in ("logs", "next_returns")
    )
    methods = {
        "Forecast": lambda log, policy: op.forecast(log, policy, rng=0),
        "Forecast, cosine basis": lambda log, policy: op.forecast(log, policy, basis="cosine", rng=0),
        "Same band, no trend": lambda log, policy: op.forecast(log, policy, order=0, rng=0),
        "Guaranteed band, no trend": lambda log, policy: op.distribution(log, policy).band(),
    }
    rows = []
    for speed, (trials, future) in enumerate(zip(logs, futures, strict=True)):
        # The truth is a sample of 1,000, which does not know its own tails.
        levels, row = np.arange(1, 100) / 100, {"Speed": str(speed)}
        points = np.quantile(future, levels)
        for name, method in methods.items():
            bands = [
                method(
                    op.Log(reward=own[..., 1], return_range=(-1, 1)),
                    op.policies.Weights(own[..., 0], exact=True),
                )
                for own in trials
            ]
            covered, area = (
                sum(
                    np.all((band.lower(points) <= levels) & (levels <= band.upper(points))) for band in bands
                ),
                np.mean([band.area for band in bands]),
            )
            row[name] = f"{covered} of {len(bands)}; area {area:.2f}"
        rows.append(row)
    print_table(rows)


def speed() -> None:
    r, p, t = columns(10**7)

    def ours() -> Any:
        found = op.distribution(op.Log(reward=r, propensity=p, reward_range=(0, 1)), t, max_weight=2)
        return found.bounds(list(FOUR.values())), found.band()

    ratio = best_time(lambda: np.cumsum((t / p)[np.argsort(r)]))[0] / best_time(ours)[0]
    print(f"\nOn 10⁷ rows, NumPy's CDF takes {ratio:.1f} times as long as four bounds and the band.")


if __name__ == "__main__":
    parts = {own.__name__: own for own in (speed, widths, drift, coverage)}
    for part in sys.argv[1:] or parts:
        parts[part]()
