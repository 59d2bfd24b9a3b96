"""Logs that several test files use."""

import numpy as np
import offpolicy as op
import polars as pl

ACTIONS = 4
POLICY = [f"pi{action}" for action in range(ACTIONS)]
PREDICTIONS = [f"q{action}" for action in range(ACTIONS)]


def softmax(scores):
    odds = np.exp(scores)
    return odds / odds.sum(-1, keepdims=True)


def draw(distributions, rng):
    return (distributions.cumsum(-1) < rng.random((*distributions.shape[:-1], 1))).sum(-1)


def frame(rows=3000, seed=0, longest=5):
    """Every kind of column. Rewards lie in [0, 1], and rows are not in episode order."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    logger, target = softmax(0.4 * rng.normal(size=(2, rows, ACTIONS)))
    means = 1 / (1 + np.exp(-x[:, None] - np.linspace(-1, 1, ACTIONS)))
    action, row = draw(logger, rng), np.arange(rows)
    episode = np.repeat(row, rng.integers(1, longest + 1, rows))[:rows]
    columns = {
        "r": np.clip(means[row, action] + 0.1 * rng.normal(size=rows), 0, 1),
        "click": rng.random(rows) < means[row, action],
        "p": logger[row, action],
        "t": target[row, action],
        "a": action,
        "x": x,
        "episode": episode,
        "step": row - np.searchsorted(episode, episode),
        "user": np.char.add("u", (episode % 311).astype(str)),
        "country": np.array(["DE", "FR", "US"])[episode % 3],
        "source": episode % 2,
        "s": 1.0 + episode % 4,
        "q": means[row, action],
        "v": (means * target).sum(1),
        **dict(zip(POLICY, target.T, strict=True)),
        **dict(zip(PREDICTIONS, means.T, strict=True)),
    }
    return pl.DataFrame(columns)[rng.permutation(rows)]


def log_of(data, **options):
    return op.Log(data, **{"reward": "r", "propensity": "p", "action": "a"} | options)


def weighted(weights, rewards, **options):
    """A log and a policy that have these weights."""
    weights = np.asarray(weights, float)
    propensity = np.full(weights.shape, 1 / max(weights.max(), 1))
    return op.Log(reward=rewards, propensity=propensity, **options), weights * propensity


def numbers(result):
    return np.array([(own.value, own.low, own.high) for own in result.estimates])


def ab_log(rows, rng):
    arm = rng.integers(2, size=rows)
    action = (rng.random(rows) < np.where(arm, 0.8, 0.3)).astype(int)
    chances = {name: np.where(action, share, 1 - share) for name, share in (("A", 0.3), ("B", 0.8))}
    columns = {
        "r": rng.random(rows) < 0.2 + 0.4 * action,
        "p": np.where(arm, chances["B"], chances["A"]),
        **chances,
    }
    return pl.DataFrame({**columns, "arm": np.array(["A", "B"])[arm]})
