"""Rankers' probabilities, against enumeration."""

import math

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from numpy.testing import assert_allclose
from offpolicy.policies import PlackettLuce, TopK
from sklearn.linear_model import Ridge

RANKERS = [
    PlackettLuce("candidates", "scores"),
    PlackettLuce("candidates", "scores", temperature=0.3, epsilon=0.2),
    PlackettLuce("candidates", "scores", epsilon=1e-3),
    TopK("candidates", "scores"),
    TopK("candidates", "scores", epsilon=0.3),
]
SCORES = {
    "plain": lambda rng, count: rng.normal(size=count),
    "ties": lambda rng, count: rng.integers(2, size=count) * 1.0,
    "spread": lambda rng, count: rng.normal(size=count) * 6,
    "far from 0": lambda rng, count: 1e12 + rng.normal(size=count),
    "huge gaps": lambda rng, count: rng.choice([-1e300, -800, 0, 0.5, 900, 1e300], count),
}


def next_chances(ranker, scores, above):
    left = [place for place in range(len(scores)) if place not in above]
    best = max(scores[place] for place in left)
    if isinstance(ranker, TopK):
        odds = [place == next(first for first in left if scores[first] == best) for place in left]
    else:
        odds = [math.exp((scores[place] - best) / ranker.temperature) for place in left]
    chances = np.zeros(len(scores))
    chances[left] = (1 - ranker.epsilon) * np.array(odds) / sum(odds) + ranker.epsilon / len(left)
    return chances


def marginals(ranker, scores, slots):
    """(slots, candidates), by following every set of items that the earlier slots can hold."""
    found = np.zeros((slots, len(scores)))
    reached = {frozenset(): 1.0}
    for slot in range(slots):
        following = {}
        for above, chance in reached.items():
            chances = chance * next_chances(ranker, scores, above)
            found[slot] += chances
            for place in np.flatnonzero(chances):
                following[above | {place}] = following.get(above | {place}, 0) + chances[place]
        reached = following
    return found


def slates(rng, scores=SCORES["plain"], requests=40, longest=3, most=11, least=1):
    rows = []
    for request in range(requests):
        count = rng.integers(least, most + 1)
        ids = rng.choice(1000, count, replace=False).tolist()
        values = scores(rng, count).tolist()
        places = rng.permutation(count)[: rng.integers(min(least, longest), longest + 1)].tolist()
        rows += [
            (request, slot, ids[place], place, places[:slot], len(places), ids, values, rng.random())
            for slot, place in enumerate(places)
        ]
    names = ["request", "slot", "item", "place", "above", "slots", "candidates", "scores", "r"]
    return pl.DataFrame(rows, names, schema_overrides={"above": pl.List(pl.Int64)}, orient="row")


def log_of(data, **options):
    roles = {"reward": "r", "propensity": 0.1, "action": "item", "episode": "request", "step": "slot"}
    return op.Log(data, **roles | options)


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("ranker", RANKERS)
def test_short_slates_are_exact(ranker, scores, rng):
    data = slates(rng, SCORES[scores]).sample(fraction=1, shuffle=True, seed=0)
    rows = data.to_dicts()
    conditional = [next_chances(ranker, row["scores"], row["above"])[row["place"]] for row in rows]
    marginal = [marginals(ranker, row["scores"], row["slots"])[row["slot"], row["place"]] for row in rows]
    assert_allclose(ranker.conditional(log_of(data)), conditional, rtol=1e-12, atol=1e-200)
    assert_allclose(ranker.marginal(log_of(data)), marginal, rtol=1e-8, atol=1e-20)


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("ranker", RANKERS)
def test_long_slates_are_within_a_thousandth_in_every_slot(ranker, scores, rng):
    data = slates(rng, SCORES[scores], requests=6, longest=9, most=9, least=4)
    log = log_of(data)
    found = ranker.marginals_by_slot(log, 9).load(log.source.batch)
    expected = np.zeros((len(data), 9))
    for rows in data.with_row_index().partition_by("request"):
        by_slot = marginals(ranker, rows["scores"][0].to_list(), len(rows))
        expected[rows["index"], : len(rows)] = by_slot[:, rows["place"]].T
    assert_allclose(found, expected, rtol=1e-3, atol=1e-20)


@pytest.mark.parametrize(("count", "slots"), [(2000, 3), (300, 50), (100, 100)])
def test_equal_scores_give_equal_marginals_at_any_size(count, slots):
    log = op.Log(reward=np.zeros((1, slots)), action=np.arange(slots)[None])
    ranker = PlackettLuce(np.arange(count)[None], np.zeros((1, count)), epsilon=0.1)
    assert_allclose(ranker.marginal(log), 1 / count, rtol=1e-3)
    assert_allclose(ranker.conditional(log), 1 / (count - np.arange(slots)))


def test_a_slate_that_repeats_an_item_is_never_shown():
    log = op.Log(reward=np.zeros((1, 4)), action=[[7, 8, 7, 9]])
    ranker = PlackettLuce(np.array([[7, 8, 9]]), np.zeros((1, 3)))
    assert_allclose(ranker.conditional(log), [1 / 3, 1 / 2, 0, 0])
    assert_allclose(ranker.marginal(log), [1 / 3, 1 / 3, 1 / 3, 0])


def estimates(log):
    predicted = {"DR": op.DR("scores"), "IIPW": op.estimators.IndependentIPW()}
    found = op.evaluate(log, RANKERS[0], {"SNIPW": op.SNIPW(), **predicted}, interval=None)
    return [estimate.value for estimate in found.estimates]


@pytest.mark.parametrize(
    "form", ["text", "narrow", "from 1", "pandas", "lazy", "parquet", "jsonl", "row per request", "in chunks"]
)
def test_every_form_of_log_gives_the_same(form, rng, small_batches, tmp_path, monkeypatch):
    data = slates(rng, SCORES["ties"], requests=1500).drop("above")
    expected = estimates(log_of(data, propensity=RANKERS[1]))
    roles = {"propensity": RANKERS[1]}
    if form == "text":
        data = data.cast({"item": pl.String, "candidates": pl.List(pl.String)})
    elif form == "narrow":
        data = data.cast({"item": pl.UInt16, "candidates": pl.List(pl.Int32), "scores": pl.List(pl.Float32)})
    elif form == "from 1":
        data = data.with_columns(pl.col("slot") + 1)
    elif form == "pandas":
        data = data.to_pandas()
    elif form == "lazy":
        data = data.reverse().lazy()
    elif form in ("parquet", "jsonl"):
        (data.write_parquet if form == "parquet" else data.write_ndjson)(tmp_path / f"log.{form}")
        data = tmp_path / f"log.{form}"
    elif form == "row per request":
        data = data.group_by("request").agg("r", "item", pl.col("candidates", "scores").first())
        roles |= {"episode": None, "step": None}
    else:
        monkeypatch.setattr("offpolicy.policies.slates._REQUESTS_AT_ONCE", 100)
    assert estimates(log_of(data, **roles)) == pytest.approx(expected)


def test_a_streamed_log_gets_its_probabilities_in_stored_order(rng, small_batches):
    data = slates(rng, requests=1500).sample(fraction=1, shuffle=True, seed=0)
    assert_allclose(RANKERS[1].marginal(log_of(data.lazy())), RANKERS[1].marginal(log_of(data)))


@pytest.mark.parametrize("ranker", RANKERS)
def test_listed_predictions_are_averaged_given_the_items_above(ranker, rng):
    data = slates(rng).sample(fraction=1, shuffle=True, seed=0)
    data = data.with_columns(q=pl.col("candidates").list.eval(pl.element() / 1000))
    expected = [next_chances(ranker, row["scores"], row["above"]) @ row["q"] for row in data.to_dicts()]
    given = op.Predictions(data["item"] / 1000, np.array(expected))
    estimators = {
        "listed": op.DR("q"),
        "given": op.DR(given),
        "dense": op.DR(np.tile(np.arange(1000) / 1000, (len(data), 1))),
    }
    found = op.evaluate(log_of(data), ranker, estimators, interval=None)
    assert [found["listed"].value, found["dense"].value] == pytest.approx([found["given"].value] * 2)


GOOD = {
    "request": [0, 0, 1, 1],
    "slot": [0, 1, 0, 1],
    "item": [5, 6, 6, 5],
    "r": [0.0, 1.0, 1.0, 0.0],
    "candidates": [[5, 6, 7]] * 4,
    "scores": [[0.0, 1.0, 2.0]] * 4,
    "q": [[0.0, 1.0, 2.0]] * 4,
}


@pytest.mark.parametrize(
    ("name", "rows", "value", "message"),
    [
        ("item", [3], 9, r"'item' must be among the row's candidates, but is 9 in row 3"),
        (
            "scores",
            [3],
            [0.0, 1.0],
            r"'scores' must be as long as the candidates, but is \[0.0, 1.0\] in row 3",
        ),
        ("scores", [2, 3], [0.0, None, 1.0], r"'scores' must hold finite numbers.* in row 2"),
        ("scores", [3], [0.0, 1.0, 3.0], r"'scores' must be the same in each.* in row 3"),
        ("candidates", [3], [5, 6, 8], r"'candidates' must be the same in each.* in row 3"),
        ("candidates", [2, 3], [5, 6, 6], r"listed just once.* is 6 in row 2"),
        ("candidates", [2, 3], [5, 6, None], r"'candidates' must have a value.* in row 2"),
        ("candidates", [2, 3], None, r"'candidates' must list at least one item.* in row 2"),
        ("slot", [3], 2, r"'slot' must count each request's slots.* is 2 in row 3"),
    ],
)
def test_bad_rows_are_named_or_skipped(name, rows, value, message):
    data = pl.DataFrame(GOOD | {name: [value if row in rows else old for row, old in enumerate(GOOD[name])]})
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(data), RANKERS[0])
    found = op.evaluate(log_of(data, bad_rows="skip"), RANKERS[0], op.SNIPW())
    assert (found["SNIPW"].value, found.diagnostics.skipped_rows) == (1, 2)
    as_logger = op.evaluate(log_of(data, propensity=RANKERS[0], bad_rows="skip"), 0.1, op.SNIPW())
    assert as_logger.diagnostics.skipped_rows == 2


@pytest.mark.parametrize(("value", "message"), [([1.0], "as long as"), ([1.0, np.nan, 2.0], "finite")])
def test_bad_predictions_name_their_row(value, message):
    data = pl.DataFrame(GOOD | {"q": [*GOOD["q"][:3], value]})
    with pytest.raises(op.InputError, match=rf"'q'.*{message}.* in row 3"):
        op.evaluate(log_of(data), RANKERS[0], op.DR("q"))


def test_what_a_ranker_cannot_mean_is_refused():
    data = pl.DataFrame(GOOD)
    with pytest.raises(op.InputError, match="episode="):
        op.evaluate(log_of(data, episode=None, step=None, position="slot"), RANKERS[0])
    with pytest.raises(op.InputError, match="list in each row"):
        op.evaluate(log_of(data), TopK("candidates", "r"))
    with pytest.raises(op.InputError, match="must be above 0"):
        op.evaluate(log_of(data, propensity=RANKERS[3]), RANKERS[0], op.DR(Ridge()))
    with pytest.raises(op.InputError, match="pass epsilon="):
        op.EpsilonGreedy(RANKERS[3], 0.1, 3)
    with pytest.raises(op.InputError, match="temperature"):
        PlackettLuce("candidates", "scores", temperature=0)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_an_audit_counts_a_rankers_choices(is_streamed, small_batches):
    market = op.datasets.marketplace(6000, n_items=30, rankers=["best"], rng=0)
    data = market.frame.lazy() if is_streamed else market.frame
    assert op.audit(log_of(data, reward="click", propensity=market.ranker("logger")), "p_best").passed
    assert not op.audit(log_of(data, reward="click", propensity=market.ranker("best")), "p_best").passed
