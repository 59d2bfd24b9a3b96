"""Long episodes: accuracy, intervals and speed. Arguments pick the parts; by default, all run."""

from __future__ import annotations

import json
import sys
import time
import warnings
from functools import partial
from typing import Any

import environments
import numpy as np
import offpolicy as op
from measure import DATA, print_table, readable
from offpolicy.estimators import MarginalDR, Rollouts
from offpolicy.risk.cdf import StepCDF
from problems import band_covers
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from trials import repeat

SEEDS = 100
TABULAR = op.Tabular()
FQE = op.FQE(TABULAR)
REFITS = 64
FOUR = {"mean": op.Mean(), "variance": op.Variance(), "median": op.Quantile(0.5), "cvar_0.25": op.CVaR(0.25)}


def _outcomes(estimates: Any, truths: Any) -> list[list[float]]:
    return [
        [each.value - truth, each.high - each.low, each.low <= truth <= each.high, each.reliable]
        for each, truth in zip(estimates, np.broadcast_to(truths, len(estimates)), strict=True)
    ]


def _cells(outcomes: Any) -> dict[str, Any]:
    """From (seeds, the four outcomes)."""
    error, width, covers, is_reliable = outcomes.T
    return {
        "RMSE": np.sqrt(np.mean(error**2)),
        "Width": width.mean(),
        "Covers": int(covers.sum()),
        "Reliable": int(is_reliable.sum()),
        "Reliable and wrong": int(is_reliable @ (1 - covers)),
    }


def _accuracy_trial(name: str, rng: np.random.Generator) -> Any:
    problem = environments.named(name)
    estimators = [FQE, MarginalDR(TABULAR, model=TABULAR), op.SNIPW()]
    result = op.evaluate(problem.log(problem.columns(rng)), problem.policy, estimators, rng=rng)
    return _outcomes(result.estimates, problem.truth)


def accuracy(names: Any = environments.PROBLEMS) -> None:
    rows = []
    for name in names:
        counted, marginal, weighted = repeat(partial(_accuracy_trial, name), SEEDS).swapaxes(0, 1)
        rows.append(
            {
                "Problem": name,
                "Truth": f"{environments.named(name).truth:.4f}",
                "Estimator": "FQE",
                **_cells(counted),
            }
        )
        rows.append({"Estimator": "MarginalDR", **_cells(marginal)})
        rows.append({"Estimator": "SNIPW", **_cells(weighted)})
    print_table(rows)


def _propensity_trial(rng: np.random.Generator) -> Any:
    problem = environments.sepsis()
    log = problem.log(problem.columns(rng), propensity=op.EstimatedPropensity(TABULAR))
    return _outcomes(op.evaluate(log, problem.policy, op.SNIPW()).estimates, problem.truth)[0]


def propensities() -> None:
    print_table([{"Sepsis": "SNIPW, counted propensities", **_cells(repeat(_propensity_trial, SEEDS))}])


def _ranking_trial(rng: np.random.Generator) -> list[float]:
    policies, truths = environments.sepsis_policies()
    sepsis = environments.sepsis()
    estimators = [op.FQE(TABULAR, refits=0), op.SNIPW()]
    result = op.evaluate(sepsis.log(sepsis.columns(rng)), policies, estimators, interval=None)
    values = np.reshape([each.value for each in result.estimates], (len(policies), -1))
    return [spearmanr(column, truths).statistic for column in values.T]


def ranking() -> None:
    counted, weighted = repeat(_ranking_trial, SEEDS).mean(0)
    print(f"\nSix sepsis policies, worth {np.round(environments.sepsis_policies()[1], 3)}.")
    print(f"Mean Spearman correlation: {counted:.3f} for FQE, and {weighted:.3f} for SNIPW.")


def _distribution_trial(rng: np.random.Generator) -> Any:
    taxi = environments.taxi()
    log = taxi.log(taxi.columns(rng))
    statistics = [op.Mean(), op.Variance(), op.CVaR(0.1)]
    truths = [environments.taxi_returns().statistic(statistic) for statistic in statistics]
    modelled = op.distribution(log, taxi.policy, model=TABULAR, rng=rng)
    weighted = op.distribution(log, taxi.policy)
    errors = [
        weighted.statistic(statistic) - truth for statistic, truth in zip(statistics, truths, strict=True)
    ]
    band = band_covers(modelled.band(), environments.taxi_returns())
    return np.column_stack([_outcomes(modelled.bounds(statistics).estimates, truths), errors, [band] * 3])


def distribution() -> None:
    found = repeat(_distribution_trial, SEEDS)
    print_table(
        [
            {"Taxi": name, "The weights' RMSE": np.sqrt(np.mean(each[:, 4] ** 2)), **_cells(each[:, :4])}
            for name, each in zip(("Mean", "Variance", "CVaR(0.1)"), found.swapaxes(0, 1), strict=True)
        ]
    )
    print(f"\nThe band covers {found[:, 0, 5].sum():.0f} of {SEEDS}.")


def _has_fallen(states: Any) -> Any:
    return (abs(states[:, 0]) > 2.4) | (abs(states[:, 2]) > np.radians(12))


def _cart_trial(estimators: dict[str, Any], rng: np.random.Generator) -> Any:
    result = op.evaluate(environments.cart_log(rng), environments.cart_policy(), estimators, rng=rng)
    return _outcomes(result.estimates, environments.cart_truth())


def _cart(estimators: dict[str, Any], seeds: int) -> None:
    found = repeat(partial(_cart_trial, estimators), seeds).swapaxes(0, 1)
    print_table(
        [{f"{seeds} seeds": name, **_cells(each)} for name, each in zip(estimators, found, strict=True)]
    )


def cart() -> None:
    """Without refits, for the RMSE alone."""
    print(f"\nCartPole's truth is {environments.cart_truth():.2f}.")
    estimators = {
        "Rollouts": Rollouts(LinearRegression(), refits=0),
        "Rollouts, true ending": Rollouts(LinearRegression(), terminal=_has_fallen, refits=0),
        "IPW": op.IPW(),
        "SNIPW": op.SNIPW(),
        "Per-decision IPW": op.IPW(per_decision=True),
        "Per-decision SNIPW": op.SNIPW(per_decision=True),
    }
    _cart(estimators, SEEDS)


def cart_intervals() -> None:
    _cart({"Rollouts": Rollouts(LinearRegression())}, 16)


def cart_wrong_models() -> None:
    wrong = {
        "Rollouts, logistic ending": Rollouts(LinearRegression(), terminal=LogisticRegression(), refits=5),
        "FQE(Ridge())": op.FQE(Ridge(), refits=5),
    }
    _cart(wrong, 20)


def _shares(problem: environments.Problem, columns: dict[str, Any], weights: Any) -> tuple[Any, Any, Any]:
    """Each row's pair and its share of that pair, and how often the policy takes each pair."""
    pairs = columns["state"] * problem.target.shape[1] + columns["action"]
    rows = np.bincount(pairs, weights, problem.target.size).reshape(problem.target.shape)
    seen = problem.target * (rows > 0)
    taken = seen + (1 - seen.sum(1, keepdims=True)) * rows / np.maximum(rows.sum(1, keepdims=True), 1)
    return pairs, weights / np.maximum(rows, 1).ravel()[pairs], taken


def _moves(columns: dict[str, Any], origins: Any, chances: Any, shape: tuple[int, int]) -> tuple[Any, Any]:
    """The mean reward and the sparse matrix of next states, by origin."""
    goes_on = ~columns["ended"]
    moves = sparse.csr_array((chances[goes_on], (origins[goes_on], columns["next_state"][goes_on])), shape)
    return np.bincount(origins, chances * columns["reward"], shape[0]), moves


def plain_values(problem: environments.Problem, columns: dict[str, Any], weights: Any) -> Any:
    """Runs the whole horizon backwards over Q."""
    pairs, chances, taken = _shares(problem, columns, weights)
    rewards, moves = _moves(columns, pairs, chances, (taken.size, len(taken)))
    values = np.zeros(len(taken))
    for _ in range(problem.horizon):
        q = rewards + problem.discount * (moves @ values)
        values = np.einsum("sa,sa->s", taken, q.reshape(taken.shape))
    return values


def tuned_values(problem: environments.Problem, columns: dict[str, Any], weights: Any) -> Any:
    """With the core's two savings: it folds the policy into the matrix, and stops once the values settle."""
    pairs, chances, taken = _shares(problem, columns, weights)
    rewards, moves = _moves(columns, columns["state"], chances * taken.ravel()[pairs], (len(taken),) * 2)
    moves *= problem.discount
    values = np.zeros(len(taken))
    for step in range(problem.horizon):
        before, values = values, rewards + moves @ values
        if step % 10 == 9 and abs(values - before).max() <= 1e-6 * abs(values).max():
            break
    return values


def scipy_fqe(solve: Any, problem: environments.Problem, columns: dict[str, Any]) -> float:
    """The value, after as many refits as ours. It checks nothing, and makes no allowance for support."""
    draws = np.random.default_rng(0).poisson(size=(1 + REFITS, problem.episodes)).astype(float)
    draws[0] = 1
    starts = columns["state"][columns["step"] == 0]
    fits = [
        np.average(solve(problem, columns, each[columns["episode"]])[starts], weights=each) for each in draws
    ]
    return fits[0]


def _our_fqe(problem: environments.Problem, columns: dict[str, Any]) -> float:
    return op.evaluate(problem.log(columns), problem.policy, FQE, rng=0)["FQE"].value


def speed() -> None:
    """CPU time, with the sides taking turns."""
    rows = []
    for name in list(environments.PROBLEMS)[:5]:
        problem = environments.named(name)
        columns = problem.columns(np.random.default_rng(0))
        sides = [_our_fqe, partial(scipy_fqe, plain_values), partial(scipy_fqe, tuned_values)]
        seconds, answers = np.empty((2, 9, len(sides)))
        for turn, side in np.ndindex(seconds.shape):
            start = time.process_time()
            answers[turn, side] = sides[side](problem, columns)
            seconds[turn, side] = time.process_time() - start
        np.testing.assert_allclose(answers, answers[0, 0], rtol=2e-3)
        ours, *theirs = seconds.min(0)
        plain, tuned = (f"{readable(each)} ({each / ours:.1f}x)" for each in theirs)
        cells = {
            "Rows": f"{len(columns['step']):,}",
            "FQE": readable(ours),
            "SciPy": plain,
            "SciPy, tuned": tuned,
        }
        rows.append({"Problem": name, **cells})
    print_table(rows)


def _diabetes_trial(rng: np.random.Generator) -> Any:
    problem = op.datasets.diabetes(31_622, rng=rng)
    truths = [problem.truth.statistic(statistic) for statistic in FOUR.values()]
    return [
        _outcomes(
            op.distribution(problem.log, problem.policy, max_weight=cap)
            .bounds(list(FOUR.values()))
            .estimates,
            truths,
        )
        for cap in (None, problem.max_weight)
    ]


def diabetes() -> None:
    theirs = np.sort(np.load(DATA / "uno" / "diabetes_returns.npy").ravel().astype(float))
    returns = {
        "The authors' returns": StepCDF(theirs, np.ones(len(theirs))),
        "The table's": op.datasets.diabetes(1).truth,
    }
    rows = [
        {"": name, **{key: cdf.statistic(each) for key, each in FOUR.items()}}
        for name, cdf in returns.items()
    ]
    widths = json.loads((DATA / "uno" / "published_widths.json").read_text())["diabetes"]["guaranteed"]
    published = {key: widths[key][-1] for key in FOUR}
    rows.append({"": "Published width", **published})
    found = repeat(_diabetes_trial, SEEDS)
    for name, ours in zip(("Guaranteed, no cap", "Guaranteed, cap of 2"), found[..., 1].mean(0), strict=True):
        cells = {
            key: f"{width:.3g} ({published[key] / width:.1f}x)" for key, width in zip(FOUR, ours, strict=True)
        }
        rows.append({"": name, **cells})
    print_table(rows)
    print(f"\nAll four hold in {found[..., 2].all(2).sum(0)} of {SEEDS} trials.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", op.ReliabilityWarning)
    every = (
        speed,
        accuracy,
        propensities,
        ranking,
        distribution,
        cart,
        cart_intervals,
        cart_wrong_models,
        diabetes,
    )
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
