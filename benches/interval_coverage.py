"""How often the default 95% interval holds the truth, and how wide it is.

python benches/interval_coverage.py [TRIALS [TABLE ...]]
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import interval_problems as problems
import numpy as np
import offpolicy as op
from interval_estimators import ESTIMATORS, FITTED, MISLED, STATISTICS, tied_statistic, tied_trial
from interval_problems import Problem, Rng
from measure import print_table
from trials import repeat

SIZES = (1000, 10_000, 100_000)
QUANTITIES = ("SNIPW", "IPW", "DR", "Lift", "Relative lift")


class Judged(NamedTuple):
    """Each has an entry for each of `QUANTITIES`."""

    covered: Any
    missed_while_reliable: Any
    #: The median width over the spread of the middle 95% of the estimates, so that 1 is ideal.
    width: Any


def trial(problem: Problem, rows: int, per_decision: bool, rng: Rng) -> list[list[float]]:
    case = problem(rows, rng)
    snipw = op.SNIPW(per_decision)
    estimators = {
        "SNIPW": snipw,
        "IPW": op.IPW(per_decision=per_decision),
        "DR": op.DR(case.model) if case.model else snipw,
    }
    estimates = op.evaluate(case.log, case.policy, estimators).estimates
    lifts = [
        op.compare(case.log, {"new": case.policy}, snipw, relative=relative)["new"]
        for relative in (False, True)
    ]
    lift = case.value - case.logger_value
    truths = [case.value] * 3 + [lift, lift / abs(case.logger_value)]
    return [
        [each.value, each.high - each.low, each.low <= truth <= each.high, each.reliable]
        for each, truth in zip(estimates + lifts, truths, strict=True)
    ]


@np.errstate(all="ignore")
def judged(trials: Any) -> Judged:
    value, width, is_covered, is_reliable = np.moveaxis(np.asarray(trials, float), -1, 0)
    low, high = np.nanquantile(value, [0.025, 0.975], axis=0)
    return Judged(
        is_covered.mean(0), (is_reliable * (1 - is_covered)).mean(0), np.nanmedian(width, 0) / (high - low)
    )


def _row(name: str, by_size: list[Judged]) -> dict[str, str]:
    """Where coverage is below 93%, the share that misses while marked reliable follows in brackets."""
    row = {"Problem": name}
    for place, quantity in enumerate(QUANTITIES):
        cells = []
        for each in by_size:
            missed = f" ({100 * each.missed_while_reliable[place]:.1f})" if each.covered[place] < 0.93 else ""
            cells.append(f"{100 * each.covered[place]:.1f}{missed}")
        row[quantity] = " / ".join(cells)
    for quantity in ("SNIPW", "Lift"):
        row[f"Width: {quantity}"] = " / ".join(
            f"{each.width[QUANTITIES.index(quantity)]:.2f}" for each in by_size
        )
    return row


def designed_on(trials: int) -> None:
    rows = []
    widths = []
    for name, problem in problems.DESIGNED_ON.items():
        by_size = [judged(repeat(partial(trial, problem, size, False), trials)) for size in SIZES]
        rows.append(_row(name, by_size))
        widths += [each.width for each in by_size[1:]]
    means = dict(zip(QUANTITIES, np.exp(np.log(widths).mean(0)), strict=True))
    last = {"Problem": "Geometric mean from 10,000 rows"} | {
        f"Width: {name}": means[name] for name in ("SNIPW", "Lift")
    }
    print_table([*rows, last])


def further(trials: int) -> None:
    chosen: dict[str, Problem] = {
        "Revenue per click": problems.revenue_per_click,
        "Sample weights": problems.down_sampled,
        "Per decision, 30 steps": partial(problems.stepwise_episodes, 30),
        "Per decision, uneven episodes": problems.uneven_episodes,
    }
    rows = []
    for name, problem in chosen.items():
        per_decision = name.startswith("Per decision")
        rows.append(
            _row(
                name,
                [judged(repeat(partial(trial, problem, size, per_decision), trials)) for size in SIZES[:2]],
            )
        )
    print_table(rows)


def estimators(trials: int) -> None:
    rows = []
    for name, make in (ESTIMATORS | FITTED | MISLED).items():
        count = trials // 4 if name in FITTED else trials
        rates = np.array([repeat(partial(tied_trial, make, size), count).mean(0) for size in SIZES[:2]])
        cells = [" / ".join(f"{100 * rate:.1f}" for rate in by_size) for by_size in rates.T]
        rows.append(
            {
                "Estimator": name,
                **dict(zip(("Covers", "Misses while reliable", "Gives a verdict"), cells, strict=True)),
            }
        )
    print_table(rows)


def statistics(trials: int) -> None:
    rows = []
    for name in STATISTICS:
        verdicts, bootstrapped = repeat(partial(tied_statistic, name, 10_000), trials // 2).mean(0)
        rows.append(
            {"Statistic": name, "Gives a verdict": f"{verdicts:.1%}", "Bootstrapped": f"{bootstrapped:.0%}"}
        )
    print_table(rows)


def _is_found(problem: Problem, rows: int, rng: Rng) -> list[bool]:
    case = problem(rows, rng)
    lifts = [op.compare(case.log, {"new": case.policy}, interval=kind)["new"] for kind in ("auto", "normal")]
    return [lift.verdict == "better" for lift in lifts]


def power(trials: int) -> None:
    chosen: dict[str, Problem] = {
        "1% clicks": partial(problems.clicks, [1.4, 0.6], [0.5, 0.5], [0.0108, 0.0092]),
        "1% lognormal sales": partial(problems.revenue, (0.012, 0.008), False),
    }
    rows = []
    for name, problem in chosen.items():
        default, normal = repeat(partial(_is_found, problem, 100_000), trials).mean(0)
        rows.append(
            {
                "True lift": name,
                "Default finds": f"{default:.1%}",
                "Normal finds": f"{normal:.1%}",
                "Ratio": default / normal,
            }
        )
    print_table(rows)


TABLES: dict[str, Callable[[int], None]] = {
    table.__name__: table for table in (designed_on, further, estimators, statistics, power)
}

if __name__ == "__main__":
    for table in sys.argv[2:] or TABLES:
        TABLES[table](int(sys.argv[1]) if sys.argv[1:] else 2000)
