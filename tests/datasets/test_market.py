from itertools import permutations

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from offpolicy.datasets import marketplace

METRICS = ["click", "revenue", "hide", "dwell"]


def slate_chances(scores, slate, is_top):
    left, chances = list(range(len(scores))), []
    for place in slate:
        share = np.exp(scores[place]) / np.exp(scores[left]).sum()
        is_best = place == left[scores[left].argmax()]
        chances.append(float(is_best) if is_top else 0.95 * share + 0.05 / len(left))
        left.remove(place)
    return chances


@pytest.mark.parametrize("name", ["logger", "clickbait", "top"])
def test_probability_columns_match_enumeration(name):
    frame = marketplace(90, n_items=30, n_candidates=5, rng=0).frame
    for rows in frame.partition_by("request"):
        scores = rows[f"scores_{name}"][0].to_numpy().astype(float)
        shown = [rows["candidates"][0].to_list().index(item) for item in rows["item"]]
        assert rows[f"p_{name}"].to_list() == pytest.approx(slate_chances(scores, shown, name == "top"))
        marginals = sum(
            np.prod(slate_chances(scores, slate, name == "top")) * np.equal(slate, shown)
            for slate in permutations(range(5), 3)
        )
        assert rows[f"marginal_{name}"].to_list() == pytest.approx(marginals)


@pytest.mark.parametrize("slots", [1, 3])
def test_weighted_rewards_agree_with_the_truth(slots):
    market = marketplace(600_000, slots=slots, lists=False, rng=1)
    for name, truth in market.truth.items():
        weight = pl.col(f"marginal_{name}") / pl.col("marginal_logger")
        users = market.frame.group_by("user").agg((pl.col(METRICS) * weight).sum(), requests=pl.len() / slots)
        for metric in METRICS:
            errors = (users[metric] - truth[metric] * users["requests"]).to_numpy()
            assert abs(errors.sum()) < 4 * np.sqrt((errors**2).sum())


def test_rankers_are_what_their_names_say():
    market = marketplace(300, rng=0)
    assert market.truth["logger"]["click"] == pytest.approx(0.03)
    for metric in METRICS:
        assert market.lift("same", metric) == pytest.approx(0, abs=1e-12)
        sign = -1 if metric == "hide" else 1
        gains = [sign * market.lift(name, metric) for name in ("worse", "same", "better", "best", "top")]
        assert gains == sorted(gains)
    assert market.lift("clickbait", "click", relative=True) > 0.1
    assert market.lift("clickbait", "hide", relative=True) > 0.1


def test_a_seed_repeats_and_the_log_can_be_compared():
    market = marketplace(30_001, rankers=["best"], rng=2)
    assert market.frame.equals(marketplace(30_001, rankers=["best"], rng=2).frame)
    assert len(market.frame) == 30_000
    assert market.frame["country"].null_count() > 0
    lift = op.compare(market.log(reward="dwell"), market.policies)["best"]
    assert lift.value == pytest.approx(market.lift("best", "dwell"), rel=0.25)


@pytest.mark.parametrize("options", [{"slots": 4}, {"n_items": 5}, {"rankers": ["new"]}, {"rows": 2}])
def test_bad_sizes_and_names_are_refused(options):
    with pytest.raises(op.InputError):
        marketplace(**options)
