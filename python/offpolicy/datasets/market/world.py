"""The population behind every marketplace log.

A request falls in one of finitely many equally likely situations, so each ranker's value is an exact sum.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..._types import Array, Floats, Indices

CATEGORIES = ("books", "garden", "sport", "toys")
#: Each slot's chance of being looked at.
EXPOSURE = (1.0, 0.6, 0.4)
#: How often a ranker that samples fills a slot uniformly.
EPSILON = 0.05
#: Clicks, and hides, per impression under the logger.
EVENT_RATE = 0.01
#: The name of the one ranker that never samples.
TOP = "top"


@dataclass(frozen=True, eq=False)
class Ranking:
    """What one ranker does in each situation."""

    #: (situations, candidates)
    scores: Floats
    #: (situations, candidates): the softmax of the scores. None if it shows the top scores in order.
    shares: Floats | None
    #: (situations, candidates, slots): each candidate's chance of being in each slot.
    marginals: Floats


@dataclass(frozen=True, eq=False)
class World:
    #: A value for each item, by column name.
    items: dict[str, Array]
    #: (situations,): the user's favourite category.
    taste: Indices
    #: (situations, candidates): item ids.
    candidates: Indices
    #: By metric, (situations, candidates): the mean reward of an average user who looks at the candidate.
    means: dict[str, Floats]
    rankings: dict[str, Ranking]
    exposure: Floats

    def value(self, ranker: str, metric: str) -> float:
        """The mean reward of a request."""
        seen = self.rankings[ranker].marginals @ self.exposure
        return float((seen * self.means[metric]).sum(1).mean())


@lru_cache(maxsize=4)
def world(n_items: int, n_candidates: int, slots: int) -> World:
    rng = np.random.default_rng(0)
    category = rng.integers(len(CATEGORIES), size=n_items)
    quality = rng.normal(size=n_items)
    flashiness = rng.normal(size=n_items)
    price = rng.lognormal(3, 0.7, n_items).round(2)

    # Each search comes once with each taste. Every item is a candidate of about two searches.
    searches = max(2 * n_items // n_candidates, 50)
    places = np.arange(searches * n_candidates).reshape(searches, n_candidates)
    retrieved = rng.permutation(n_items)[places % n_items]
    # All of that comes twice, with two draws of the logger's error.
    candidates = np.tile(retrieved, (2 * len(CATEGORIES), 1))
    taste = np.tile(np.arange(len(CATEGORIES)).repeat(searches), 2)

    relevance = 0.5 * quality[candidates] + 1.0 * (category[candidates] == taste[:, None])
    flash = flashiness[candidates]
    scores = _scores(relevance, flash, rng)
    rankings = {name: _sampling(values, slots) for name, values in scores.items()}
    rankings[TOP] = _top(scores["best"], slots)

    exposure = np.array(EXPOSURE[:slots])
    seen = rankings["logger"].marginals @ exposure

    def rate(log_rate: Floats) -> Floats:
        per_impression = (seen * np.exp(log_rate)).sum(1).mean() / slots
        return np.exp(log_rate) * EVENT_RATE / per_impression  # type: ignore[no-any-return]

    click = rate(1.5 * np.tanh((relevance + 0.4 * flash) / 1.5))
    hide = rate(1.5 * np.tanh((0.8 * flash - 0.8 * relevance) / 1.5))
    means = {
        "click": click,
        "revenue": click * price[candidates],
        "hide": hide,
        "dwell": 5 * np.exp(0.8 * relevance),
    }
    items = {"category": category, "quality": quality, "flashiness": flashiness, "price": price}
    return World(items, taste, candidates, means, rankings, exposure)


def _scores(relevance: Floats, flash: Floats, rng: np.random.Generator) -> dict[str, Floats]:
    def error(size: float) -> Floats:
        return rng.normal(0, size, relevance.shape)

    loggers_error = error(0.25)
    logger = 0.6 * relevance + loggers_error
    # The two halves of the situations differ only in this error, so swapping them changes no value.
    swapped_error = np.roll(loggers_error, len(relevance) // 2, axis=0)
    scores = {
        "logger": logger,
        "same": 0.6 * relevance + swapped_error,
        "worse": logger - 0.25 * relevance + error(0.25),
        "better": logger + 0.25 * relevance + error(0.25),
        "best": logger + 0.6 * relevance + error(0.25),
        "clickbait": logger + 0.1 * relevance + 0.45 * flash + error(0.1),
    }
    # The log stores them as float32, and the truth must be that of the stored scores.
    return {name: values.astype(np.float32).astype(np.float64) for name, values in scores.items()}


def next_chance(share: Floats, taken: Floats | float, remaining: int) -> Floats:
    """A candidate's chance of filling the next slot, when earlier slots hold `taken` of the softmax."""
    return (1 - EPSILON) * share / (1 - taken) + EPSILON / remaining


def _sampling(scores: Floats, slots: int) -> Ranking:
    shares = np.exp(scores)
    shares /= shares.sum(1, keepdims=True)
    count = shares.shape[1]
    first = next_chance(shares, 0.0, count)
    marginals = [first]
    if slots > 1:
        distinct = 1 - np.eye(count)
        # pairs[s, a, b] is the chance that the slate opens with a and then b.
        pairs = first[:, :, None] * next_chance(shares[:, None, :], shares[:, :, None], count - 1) * distinct
        marginals.append(pairs.sum(1))
    if slots > 2:
        left = np.where(distinct, 1 - shares[:, :, None] - shares[:, None, :], 1)
        by_score = (1 - EPSILON) * shares * _without_each(pairs / left)
        marginals.append(by_score + EPSILON / (count - 2) * _without_each(pairs))
    return Ranking(scores, shares, np.stack(marginals, axis=2))


def _without_each(pairs: Floats) -> Floats:
    """For each candidate, the sum over the pairs that do not hold it."""
    return pairs.sum((1, 2))[:, None] - pairs.sum(1) - pairs.sum(2)  # type: ignore[no-any-return]


def _top(scores: Floats, slots: int) -> Ranking:
    shown = np.argsort(-scores, axis=1, kind="stable")[:, :slots]
    is_shown = np.arange(scores.shape[1])[:, None] == shown[:, None, :]
    return Ranking(scores, None, is_shown.astype(np.float64))
