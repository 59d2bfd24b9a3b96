"""How often the default 95% interval holds the truth, beside OBP's. The argument is the number of trials."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import offpolicy as op
import problems
from measure import PEERS, print_table
from trials import repeat

OBP_TRIALS = 200


class Case(NamedTuple):
    log: op.Log
    policy: Any
    cap: float | None
    value: float
    logger_value: float
    #: Weight times return, for each of what OBP would take as a round.
    scores: Any


def _flat(make: Any, logger_value: float, is_capped: bool, rows: int, rng: np.random.Generator) -> Case:
    own = make(rows, rng)
    rewards, propensity = (field.array for field in own.log.fields)
    scores = rewards * own.policy / propensity
    return Case(
        own.log, own.policy, own.max_weight if is_capped else None, own.truth.mean(), logger_value, scores
    )


def _coin_flips(shape: Any, share: float, rng: np.random.Generator) -> tuple[Any, Any]:
    """A fair logger's actions, and the probability of them under a target that takes 1 with `share`."""
    actions = rng.random(shape) < 0.5
    return actions, np.where(actions, share, 1 - share)


def _users(rows: int, rng: np.random.Generator) -> Case:
    """Twenty rows each. Their click rates are Beta(0.5, 4.5) for one action, and half that for the other."""
    (actions, policy), users = _coin_flips(rows, 0.8, rng), np.arange(rows) // 20
    clicks = rng.random(rows) < rng.beta(0.5, 4.5, rows // 20)[users] * np.where(actions, 1, 0.5)
    return Case(
        op.Log(reward=clicks, propensity=0.5, cluster=users), policy, None, 0.09, 0.075, 2 * policy * clicks
    )


def _episodes(count: int, rng: np.random.Generator) -> Case:
    actions, policy = _coin_flips((count, 30), 0.65, rng)
    rewards = rng.random(actions.shape) < 0.3 + 0.4 * actions
    log = op.Log(reward=rewards, propensity=0.5, reward_range=(0, 1))
    return Case(log, policy, None, 30 * 0.56, 30 * 0.5, (2 * policy).prod(1) * rewards.sum(1))


_PLAIN = problems.logistic_normal(-0.5).mean()
CASES = {
    "Light weights": partial(_flat, partial(problems.lognormal_weights, spread=0.4), _PLAIN, False),
    "Heavy weights": partial(_flat, problems.lognormal_weights, _PLAIN, False),
    "Rare clicks": partial(_flat, problems.rare_clicks, 0.003025, False),
    "Rare huge weight, cap declared": partial(_flat, problems.rare_huge_weight, 0.5995, True),
    "The same, undeclared": partial(_flat, problems.rare_huge_weight, 0.5995, False),
    "Users with 20 rows": _users,
    "Episodes of 30 steps": _episodes,
}


def _trial(name: str, size: int, rng: np.random.Generator) -> list[float]:
    case = CASES[name](size, rng)
    guess = np.full(case.policy.shape, 0.8 * case.value)
    estimators = [op.IPW(), op.SNIPW(), op.DR(op.Predictions(guess, guess))]
    found, normal = (
        op.evaluate(case.log, case.policy, estimators, max_weight=case.cap, interval=kind).estimates
        for kind in ("auto", "normal")
    )
    lift = op.compare(case.log, {"new": case.policy}, max_weight=case.cap)["new"]
    return [
        *(own.low <= case.value <= own.high for own in found),
        lift.low <= case.value - case.logger_value <= lift.high,
        normal[1].low <= case.value <= normal[1].high,
        *(own.high - own.low for own in (*found, *normal)),
    ]


def _obp_coverage(name: str, size: int) -> str:
    if not PEERS.exists():
        return "not installed"
    cases = (CASES[name](size, np.random.default_rng(seed)) for seed in range(OBP_TRIALS))
    scores, values = zip(*((case.scores, case.value) for case in cases), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "scores.npy", scores)
        printed = subprocess.check_output([PEERS, Path(__file__).parent / "peers" / "obp_intervals.py", path])
    low, high = np.array(json.loads(printed)).T
    return f"{np.mean((low <= values) & (values <= high)):.1%}"


def main(trials: int = 2000) -> None:
    rows = []
    for name in CASES:
        for size in (100, 1000, 10_000, 100_000):
            found = repeat(partial(_trial, name, size), trials).mean(0)
            shares = zip(("IPW", "SNIPW", "DR", "Lift", "Normal SNIPW"), found, strict=False)
            row = {"Log": name, "n": f"{size:,}", **{own: f"{share:.1%}" for own, share in shares}}
            rows.append(
                row
                | {"OBP's IPW": _obp_coverage(name, size), "Width / normal": (found[5:8] / found[8:]).max()}
            )
    print_table(rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
