"""A fitted classifier gets its columns as it was fitted on them."""

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from offpolicy.policies import ClassifierPolicy
from sklearn.linear_model import LogisticRegression


def booster(library):
    if library == "lightgbm":
        return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1)


def mean_chance(data, context, classifier):
    log = op.Log(data, reward=np.ones(len(data)), propensity=1.0, action="a", context=context)
    return op.evaluate(log, ClassifierPolicy(classifier), op.IPW(), interval=None)["IPW"].value


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("keeps_categories", [True, False])
def test_names_with_spaces_and_integer_categories(library, keeps_categories, rng):
    shop = rng.choice([30, 10, 20], 600)
    features = pd.DataFrame({"user age": rng.normal(size=600), "shop id": pd.Categorical(shop)})
    action = ((features["user age"] > 0) ^ (shop == 20)).to_numpy(int)
    classifier = booster(library).fit(features, action)
    expected = classifier.predict_proba(features)[np.arange(600), action].mean()
    data = features.assign(a=action)
    data = data if keeps_categories else pl.from_pandas(data.astype({"shop id": int}))
    assert mean_chance(data, ["shop id", "user age"], classifier) == pytest.approx(expected)


def test_other_names_are_refused_and_no_names_go_by_position(rng):
    data = pd.DataFrame(
        {"x": rng.normal(size=200), "y": rng.normal(size=200), "a": rng.integers(2, size=200)}
    )
    named = LogisticRegression().fit(data[["x", "y"]].add_prefix("old_"), data["a"])
    with pytest.raises(op.InputError, match="fitted on 'old_x'"):
        mean_chance(data, ["y", "x"], named)
    bare = booster("lightgbm").fit(data[["x", "y"]].to_numpy(), data["a"])
    expected = bare.predict_proba(data[["x", "y"]].to_numpy())[np.arange(200), data["a"]].mean()
    assert mean_chance(data, ["x", "y"], bare) == pytest.approx(expected)
