"""Drawing a log from the marketplace."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._types import Array, Floats, Indices
from ...errors import InputError, one_of, whole_number
from ...log import Log
from ...policies import PlackettLuce, TopK
from ..sampling import draw_actions
from .world import CATEGORIES, EPSILON, EXPOSURE, TOP, Ranking, World, next_chance, world

if TYPE_CHECKING:
    import polars as pl

_COUNTRIES = {"US": 0.4, "DE": 0.25, "BR": 0.2, "JP": 0.1, None: 0.05}
_REQUESTS_PER_USER = 4
_START = np.datetime64("2025-03-03", "ms")
_DURATION = np.timedelta64(14, "D").astype("timedelta64[ms]")
_MOST_CANDIDATES = 100


@dataclass(frozen=True, eq=False, repr=False)
class Marketplace:
    """A log of slates, and what is true of the population that it was drawn from."""

    #: One row for each impression.
    frame: pl.DataFrame
    #: One row for each item: `item`, `category`, `quality`, `flashiness` and `price`.
    items: pl.DataFrame
    #: The mean reward of a request, as `truth[ranker][metric]`. It holds in each country and period too.
    truth: dict[str, dict[str, float]]
    #: Each slot's chance of being looked at.
    exposure: list[float]

    @property
    def policies(self) -> dict[str, str]:
        """Each candidate ranker's column of probabilities."""
        return {name: f"p_{name}" for name in self.truth if name != "logger"}

    def ranker(self, name: str) -> PlackettLuce | TopK:
        """The ranker itself, which reads the columns of lists."""
        one_of("A ranker", name, self.truth)
        if name == TOP:
            return TopK("candidates", f"scores_{name}")
        return PlackettLuce("candidates", f"scores_{name}", epsilon=EPSILON)

    def lift(self, ranker: str, metric: str, relative: bool = False) -> float:
        """The ranker's true gain over the logger."""
        baseline = self.truth["logger"][metric]
        gain = self.truth[ranker][metric] - baseline
        return gain / baseline if relative else gain

    def log(self, **options: Any) -> Log:
        """Clicks, revenue and hides, clustered by user. `options` add to or replace `Log`'s arguments."""
        arguments: dict[str, Any] = {
            "reward": ["click", "revenue", "hide"],
            "propensity": "p_logger",
            "action": "item",
            "cluster": "user",
        }
        if len(self.exposure) > 1:
            arguments |= {"episode": "request", "step": "slot", "horizon": len(self.exposure)}
        return Log(self.frame, **arguments | options)

    def __repr__(self) -> str:
        return f"Marketplace({len(self.frame):,} impressions; {', '.join(self.truth)})"


def marketplace(
    rows: int = 100_000,
    *,
    n_items: int = 5_000,
    n_candidates: int = 20,
    slots: int = 3,
    rankers: Sequence[str] | None = None,
    lists: bool = True,
    rng: Any = None,
) -> Marketplace:
    """Two weeks of a simulated shop's search results, with each ranker's true value.

    Users differ widely in how often they come. They look at lower slots less, and one slot's item does not
    affect another's reward. The rewards are `click` and `hide` (each on 1% of impressions), skewed `revenue`,
    and `dwell`, a continuous one that the features mostly explain. Users have a `taste`, an `appetite` and
    a `country`, which is sometimes missing.

    The rankers are the `logger`; `same`, which differs from it but has exactly its value; `worse`, `better`
    and `best`; and `clickbait`, which raises clicks and also hides. These sample by Plackett-Luce with
    ε = 0.05. `top` shows the highest scores of `best`. Each has the columns `p_<name>` (the logged item's
    probability, given the slots above it), `marginal_<name>` (not given them) and `scores_<name>`.

    Args:
        rows: The number of impressions, rounded down to whole slates.
        n_items: The size of the catalogue.
        n_candidates: How many items each request ranks, up to 100.
        slots: From 1, which makes bandit rows, to 3.
        rankers: Those to include besides the logger; by default, all.
        lists: Whether to include `candidates` and the scores, which take most of the memory.
        rng: Seeds the log. The population, and so the truth, is the same for every seed.
    """
    import polars as pl

    if whole_number("slots", slots, 1) > len(EXPOSURE):
        raise InputError(f"slots must be at most {len(EXPOSURE)}, not {slots}.")
    if whole_number("n_candidates", n_candidates, slots) > _MOST_CANDIDATES:
        raise InputError(f"n_candidates must be at most {_MOST_CANDIDATES}, not {n_candidates}.")
    population = world(whole_number("n_items", n_items, n_candidates), n_candidates, slots)
    requests = whole_number("rows", rows, slots) // slots
    names = list(population.rankings if rankers is None else dict.fromkeys(["logger", *rankers]))
    for name in names:
        one_of("A ranker", name, population.rankings)

    generator = np.random.default_rng(rng)
    visits = _visits(requests, generator)
    searches = len(population.taste) // len(CATEGORIES)
    by_taste = np.argsort(population.taste, kind="stable").reshape(len(CATEGORIES), searches)
    situation = by_taste[visits["taste"], generator.integers(searches, size=requests)]
    shown = _slates(population.rankings["logger"], situation, slots, generator)

    columns = {name: values.repeat(slots) for name, values in visits.items()}
    columns["slot"] = np.tile(np.arange(slots), requests)
    columns["item"] = population.candidates[situation[:, None], shown]
    columns |= _rewards(population, situation, shown, visits["appetite"], generator)
    for name in names:
        ranking = population.rankings[name]
        columns[f"p_{name}"] = _conditional(ranking, situation, shown)
        columns[f"marginal_{name}"] = ranking.marginals[situation[:, None], shown, np.arange(slots)]
    frame = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    frame = frame.with_columns(
        taste=pl.Series(CATEGORIES).gather(frame["taste"]),
        country=pl.Series(list(_COUNTRIES)).gather(frame["country"]),
    )
    if lists:
        tables: dict[str, Array] = {"candidates": population.candidates.astype(np.int32)}
        tables |= {f"scores_{name}": population.rankings[name].scores.astype(np.float32) for name in names}
        of_row = situation.repeat(slots)
        frame = frame.with_columns(
            pl.Series(name, table.take(of_row, axis=0)).arr.to_list() for name, table in tables.items()
        )

    items = pl.DataFrame({"item": np.arange(n_items), **population.items})
    items = items.with_columns(category=pl.Series(CATEGORIES).gather(items["category"]))
    truth = {name: {metric: population.value(name, metric) for metric in population.means} for name in names}
    return Marketplace(frame, items, truth, population.exposure.tolist())


def _visits(requests: int, rng: np.random.Generator) -> dict[str, Array]:
    """Who asks, and when. Tastes and countries are numbered."""
    users = max(requests // _REQUESTS_PER_USER, 1)
    activity = rng.lognormal(0, 1.2, users)
    user = rng.permutation(np.arange(users).repeat(rng.multinomial(requests, activity / activity.sum())))
    return {
        "request": np.arange(requests),
        "time": _START + np.sort(rng.random(requests)) * _DURATION,
        "user": user,
        "country": rng.choice(len(_COUNTRIES), users, p=list(_COUNTRIES.values()))[user],
        "taste": rng.integers(len(CATEGORIES), size=users)[user],
        # It scales a user's clicks and dwell. Its mean is 1.
        "appetite": 4 * rng.beta(2, 6, users)[user],
    }


def _slates(ranking: Ranking, situation: Indices, slots: int, rng: np.random.Generator) -> Indices:
    """(requests, slots): places among the candidates."""
    assert ranking.shares is not None
    shares = ranking.shares[situation]
    request = np.arange(len(shares))[:, None]
    shown = np.empty((len(shares), slots), np.intp)
    for slot in range(slots):
        above = shown[:, :slot]
        taken = shares[request, above].sum(1, keepdims=True)
        chances = next_chance(shares, taken, shares.shape[1] - slot)
        chances[request, above] = 0
        shown[:, slot], _ = draw_actions(chances, rng)
    return shown


def _conditional(ranking: Ranking, situation: Indices, shown: Indices) -> Floats:
    """(requests, slots): the ranker's chance of each shown item, given the items above it."""
    slots = shown.shape[1]
    count = ranking.scores.shape[1]
    if ranking.shares is None:
        best = np.argsort(-ranking.scores, axis=1, kind="stable")[:, :slots][situation]
        is_left = np.ones(best.shape, bool)
        chances = np.empty(shown.shape)
        for slot in range(slots):
            best_left = best[np.arange(len(best)), is_left.argmax(1)]
            chances[:, slot] = best_left == shown[:, slot]
            is_left &= best != shown[:, slot, None]
        return chances
    shares = ranking.shares[situation[:, None], shown]
    by_slot = [next_chance(shares[:, slot], shares[:, :slot].sum(1), count - slot) for slot in range(slots)]
    return np.stack(by_slot, axis=1)


def _rewards(
    population: World, situation: Indices, shown: Indices, appetite: Floats, rng: np.random.Generator
) -> dict[str, Array]:
    """Each is (requests, slots)."""

    def mean(metric: str) -> Floats:
        return population.means[metric][situation[:, None], shown] * population.exposure

    def noise(spread: float) -> Floats:
        """Skewed, with a mean of 1."""
        return rng.lognormal(-(spread**2) / 2, spread, shown.shape)

    click = rng.random(shown.shape) < mean("click") * appetite[:, None]
    price = population.items["price"][population.candidates[situation[:, None], shown]]
    return {
        "click": click,
        "revenue": click * price * noise(0.8),
        "hide": rng.random(shown.shape) < mean("hide"),
        "dwell": mean("dwell") * appetite[:, None] * noise(0.1),
    }
