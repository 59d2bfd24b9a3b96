"""Episodes with a list in each cell give what the same steps give in rows."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

STEPS = frame(1500).sort("episode", "step").with_columns(dense=pl.concat_list(POLICY))
LISTS = STEPS.group_by("episode", maintain_order=True).agg(
    "r", "p", "t", "a", "x", "dense", pl.col("user", "country", "s").first()
)


@pytest.fixture(params=["polars", "pandas", "lists", "lazy", "parquet", "jsonl"])
def lists(request, tmp_path, small_batches):
    path = tmp_path / f"log.{request.param}"
    if request.param in ("parquet", "jsonl"):
        LISTS.write_parquet(path) if request.param == "parquet" else LISTS.write_ndjson(path)
        return path
    forms = {"polars": LISTS.clone, "pandas": LISTS.to_pandas, "lazy": LISTS.lazy}
    return forms.get(request.param, lambda: LISTS.to_dict(as_series=False))()


@pytest.mark.parametrize("options", [{}, {"cluster": "user", "sample_weight": "s"}])
def test_estimates_agree_with_rows(lists, options):
    def result(data, **structure):
        log = log_of(data, discount=0.9, **options, **structure)
        policies = {"logged": "t", "dense": "dense", "one": op.Deterministic(1)}
        estimators = [op.IPW(), op.SNIPW(per_decision=True)]
        return numbers(op.evaluate(log, policies, estimators, interval="normal", by="country"))

    assert_allclose(result(lists), result(STEPS, episode="episode"), rtol=1e-9)


def test_models_and_distributions_agree_with_rows(lists):
    def result(data, **structure):
        log = log_of(data, context=["x", "country"], **structure)
        fitted = op.evaluate(log, "dense", op.DR(Ridge(), folds=1), interval="normal", rng=0)
        return fitted["DR"].value, op.distribution(log, "t").quantile(0.3)

    assert_allclose(result(lists), result(STEPS, episode="episode"), rtol=1e-7)


def test_uneven_lists_with_no_data():
    log = op.Log(reward=[[1], [1, 2]], propensity=[[0.25], [1, 0.25]])
    result = op.evaluate(log, [[0.5], [0.5, 0.5]], {"whole": op.IPW(), "by step": op.IPW(per_decision=True)})
    assert [estimate.value for estimate in result.estimates] == [2.5, 2.25]


@pytest.mark.parametrize("bad", [{"p": [0.5]}, {"p": None}, {"r": [], "p": []}, {"r": [1, np.nan]}])
def test_a_bad_episode_is_named_or_skipped(bad):
    good = {"r": [1.0, 2.0], "p": [0.5, 0.5]}
    data = pl.DataFrame([good, good | bad, good], strict=False)
    with pytest.raises(op.InputError, match=r"in row 1 \(1 bad row"):
        op.evaluate(op.Log(data, reward="r", propensity="p"), 0.5)
    result = op.evaluate(op.Log(data, reward="r", propensity="p", bad_rows="skip"), 0.5)
    assert (result["IPW"].value, result.diagnostics.units) == (3, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"propensity": "s"}, "must hold a list with an entry for each step"),
        ({"episode": "episode"}, "already"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(op.InputError, match=message):
        op.evaluate(log_of(LISTS, **options), "t")
