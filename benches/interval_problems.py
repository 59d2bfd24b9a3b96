"""Logs with a known value and lift, on which intervals are judged. The tests use them too."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import offpolicy as op
import polars as pl
from measure import DATA
from problems import logistic_normal
from scipy.special import expit

Rng = np.random.Generator


class Case(NamedTuple):
    log: op.Log
    policy: Any
    value: float
    logger_value: float
    #: A model that is wrong: it predicts four fifths of the value everywhere.
    model: Any = None


Problem = Callable[[int, Rng], Case]


def _weighted(weights: Any, rewards: Any, value: float, logger_value: float, **declared: Any) -> Case:
    propensity = np.full(len(weights), 1 / max(weights.max(), 1))
    guess = np.full(len(weights), 0.8 * value)
    log = op.Log(reward=rewards, propensity=propensity, **declared)
    return Case(log, weights * propensity, value, logger_value, op.Predictions(guess, guess))


def lognormal_weights(spread: float, rows: int, rng: Rng) -> Case:
    z, noise = rng.normal(size=(2, rows))
    weights = np.exp(spread * z - spread**2 / 2)
    rewards = expit(0.5 * z + 0.8 * noise - 0.5)
    value = logistic_normal(0.5 * spread - 0.5).mean()
    return _weighted(weights, rewards, value, logistic_normal(-0.5).mean(), reward_range=(0, 1))


def clicks(weights: Any, shares: Any, rates: Any, rows: int, rng: Rng) -> Case:
    """Rows of a few kinds, each with its weight, its share of the log and its click rate."""
    shares = np.divide(shares, np.sum(shares))
    weights = np.divide(weights, shares @ weights)
    kinds = rng.choice(len(shares), rows, p=shares)
    clicked = rng.random(rows) < np.take(rates, kinds)
    return _weighted(weights[kinds], clicked, shares * weights @ rates, shares @ rates)


@cache
def _open_bandit_weights(arm: str) -> tuple[Any, Any]:
    log = pl.read_csv(DATA / "obd" / f"{arm}_men.csv")
    if arm == "bts":
        weights = 1 / 34 / log["propensity_score"]
    else:
        thompson = pl.read_csv(DATA / "obd" / "bts_policy_men.csv")
        weights = 34 * log.join(thompson, ["item_id", "position"])["probability"]
    return np.unique(weights, return_counts=True)


def open_bandit(arm: str, power: float, rows: int, rng: Rng) -> Case:
    """One arm's real weights for the other's policy, with simulated clicks."""
    weights, counts = _open_bandit_weights(arm)
    return clicks(weights, counts, 0.005 * (weights + 0.1) ** power, rows, rng)


BASKET = np.exp(2 + 1.3**2 / 2)


def revenue(rates: tuple[float, float], by_user: bool, rows: int, rng: Rng) -> Case:
    """`rates` of sales for the action that the target takes with probability 0.7, and for the other."""
    is_favoured = rng.random(rows) < 0.5
    spent = (rng.random(rows) < np.where(is_favoured, *rates)) * rng.lognormal(2, 1.3, rows)
    return _weighted(
        np.where(is_favoured, 1.4, 0.6),
        spent,
        np.dot([0.7, 0.3], rates) * BASKET,
        np.mean(rates) * BASKET,
        reward_range=(0, np.inf),
        cluster=rng.integers(rows // 20, size=rows) if by_user else None,
    )


def rare_loss(rows: int, rng: Rng) -> Case:
    is_favoured = rng.random(rows) < 0.5
    risky = np.where(rng.random(rows) < 0.001, -100, rng.uniform(0.9, 1.2, rows))
    rewards = np.where(is_favoured, risky, rng.uniform(0.9, 1.1, rows))
    mean = 0.999 * 1.05 - 0.1
    weights = np.where(is_favoured, 1.8, 0.2)
    return _weighted(weights, rewards, 0.9 * mean + 0.1, 0.5 * mean + 0.5, reward_range=(-100, 1.2))


def whole_episodes(count: int, rng: Rng) -> Case:
    """Thirty fair tosses, of which the target takes 1 with probability 0.65; a row for each episode."""
    ones = rng.binomial(30, 0.5, count)
    returns = rng.binomial(ones, 0.7) + rng.binomial(30 - ones, 0.3)
    return _weighted(1.3**ones * 0.7 ** (30 - ones), returns, 16.8, 15)


def users(spread: float, rarity: float, rows: int, rng: Rng) -> Case:
    """A twentieth as many users as `rows`, with lognormal activity and Beta(0.5, rarity) click rates."""
    count = rows // 20
    user = np.repeat(np.arange(count), np.ceil(rng.lognormal(3 - spread, spread, count)).astype(int))
    is_favoured = rng.random(len(user)) < 0.5
    clicked = rng.random(len(user)) < rng.beta(0.5, rarity, count)[user] * np.where(is_favoured, 1, 0.5)
    mean = 0.5 / (0.5 + rarity)
    return _weighted(np.where(is_favoured, 1.6, 0.4), clicked, 0.9 * mean, 0.75 * mean, cluster=user)


#: Those on which the method was designed.
DESIGNED_ON: dict[str, Problem] = {
    "Light weights": partial(lognormal_weights, 0.4),
    "Heavy weights": partial(lognormal_weights, 1.5),
    "Very heavy weights": partial(lognormal_weights, 2),
    "Rare clicks": partial(clicks, [8.2, 0.2], [0.1, 0.9], [0.0055, 0.00275]),
    "Deterministic target": partial(clicks, [20, 0], [0.05, 0.95], [0.03, 0.01]),
    "Small change": partial(clicks, [2, 0, 1], [0.0015, 0.0015, 0.997], [0.01, 0.005, 0.005]),
    "Rare huge weight": partial(clicks, [300, 0.7 / 0.999], [0.001, 0.999], [0.1, 0.6]),
    "Open Bandit, uniform log": partial(open_bandit, "random", 0.2),
    "Open Bandit, Thompson log": partial(open_bandit, "bts", -0.2),
    "Revenue": partial(revenue, (0.02, 0.03), False),
    "Revenue by user": partial(revenue, (0.02, 0.03), True),
    "Rare loss, declared": rare_loss,
    "Episodes of 30 steps": whole_episodes,
    "Even users": partial(users, 0, 4.5),
    "Uneven users": partial(users, 1.5, 4.5),
    "Uneven users, rare clicks": partial(users, 1.5, 50),
}


def revenue_per_click(rows: int, rng: Rng) -> Case:
    is_favoured = rng.random(rows) < 0.3
    clicked = rng.random(rows) < np.where(is_favoured, 0.08, 0.04)
    spent = clicked * rng.lognormal(0, 1, rows) * np.where(is_favoured, 1.5, 1)
    log = op.Log(
        {"spent": spent, "clicked": clicked},
        reward={"per click": op.Ratio("spent", "clicked")},
        propensity=np.where(is_favoured, 0.3, 0.7),
    )

    def ratio(share: float) -> float:
        return float(np.exp(0.5) * (share * 0.12 + (1 - share) * 0.04) / (share * 0.08 + (1 - share) * 0.04))

    return Case(log, np.where(is_favoured, 0.8, 0.2), ratio(0.8), ratio(0.3))


def down_sampled(rows: int, rng: Rng) -> Case:
    """Of rows with no click, a tenth are kept."""
    is_favoured = rng.random(8 * rows) < 0.2
    clicked = rng.random(8 * rows) < np.where(is_favoured, 0.04, 0.02)
    is_kept = clicked | (rng.random(8 * rows) < 0.1)
    weights = np.where(is_favoured, 4, 0.25)[is_kept]
    clicked = clicked[is_kept]
    return _weighted(weights, clicked, 0.036, 0.024, sample_weight=np.where(clicked, 1.0, 10.0))


def stepwise_episodes(steps: int, count: int, rng: Rng) -> Case:
    """The same tosses with a row for each, and a model that predicts a third too little."""
    is_one = rng.random((count, steps)) < 0.5
    log = op.Log(reward=rng.random(is_one.shape) < 0.3 + 0.4 * is_one, propensity=0.5)
    guess = np.tile(0.37 * np.arange(steps, 0, -1), (count, 1))
    return Case(log, np.where(is_one, 0.65, 0.35), 0.56 * steps, 0.5 * steps, op.Predictions(guess, guess))


def uneven_episodes(count: int, rng: Rng) -> Case:
    """Each step earns a uniform reward. The logger goes on with probability 0.6, and the target with 0.7."""
    lengths = rng.geometric(0.4, count)
    episode = np.repeat(np.arange(count), lengths)
    is_last = np.diff(episode, append=count) > 0
    log = op.Log(reward=rng.random(len(episode)), propensity=np.where(is_last, 0.4, 0.6), episode=episode)
    guess = np.ones(len(episode))
    return Case(log, np.where(is_last, 0.3, 0.7), 0.5 / 0.3, 0.5 / 0.4, op.Predictions(guess, guess))


LOGGING = np.array([[0.7, 0.2, 0.06, 0.04], [0.05, 0.15, 0.3, 0.5], [0.25, 0.25, 0.45, 0.05]])
TARGET = np.array([[0.1, 0.1, 0.2, 0.6], [0.6, 0.2, 0.1, 0.1], [0.1, 0.5, 0.1, 0.3]])
_SHIFT = TARGET - LOGGING
_RATES = np.array([[0.3, 0.2, 0.4, 0.15], [0.45, 0.3, 0.1, 0.3], [0.2, 0.5, 0.3, 0.25]])
#: Click rates by context and action under which the target is exactly as good as the logger.
TIED_RATES = _RATES - _SHIFT * np.sum(_SHIFT * _RATES) / np.sum(_SHIFT**2)


def tied_policies(rows: int, rng: Rng) -> Case:
    """Three contexts and four actions. The model flatters whatever the target prefers."""
    context = rng.integers(3, size=rows)
    action = (rng.random((rows, 1)) > LOGGING.cumsum(1)[context, :3]).sum(1)
    log = op.Log(
        reward=rng.random(rows) < TIED_RATES[context, action],
        propensity=LOGGING[context, action],
        action=action,
        context=context,
        logger=rng.integers(2, size=rows),
    )
    value = float(np.sum(TARGET * TIED_RATES) / 3)
    return Case(log, TARGET[context], value, value, (0.2 + 0.4 * TARGET)[context])
