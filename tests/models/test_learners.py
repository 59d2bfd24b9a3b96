"""Estimators as users set them up."""

import numpy as np
import offpolicy as op
import pytest
import sklearn
from pytest import approx
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler


def direct(model, reward, context=None):
    log = op.Log(reward=reward, propensity=1.0, action=np.zeros(len(reward), int), context=context)
    return op.evaluate(log, op.Uniform(1), op.DM(model, folds=1), interval=None, rng=0)["DM"].value


@pytest.mark.parametrize(("low", "high"), [(1, 2), (0.5, 1), (-1, 0)])
def test_class_weights_go_by_the_users_labels(low, high):
    reward = np.tile([low, high], 500)
    assert direct(LogisticRegression(class_weight={low: 5}), reward) == approx((5 * low + high) / 6, abs=1e-3)
    assert direct(RidgeClassifier(class_weight={low: 5}), reward) == low


def test_xgboost_gets_the_labels_that_it_insists_on():
    xgboost = pytest.importorskip("xgboost")
    assert direct(xgboost.XGBClassifier(n_jobs=1), np.tile([1, 2, 2, 2], 100)) == approx(1.75, abs=1e-3)


def test_a_seed_reaches_splitters_and_grids(rng):
    x = rng.normal(size=300)
    reward = x + rng.normal(size=300)
    grid = {"model": [ExtraTreesRegressor(2, max_depth=2)]}
    for search in (
        GridSearchCV(Ridge(), {"alpha": np.geomspace(0.1, 100, 40)}, cv=KFold(2, shuffle=True)),
        GridSearchCV(Pipeline([("model", Ridge())]), grid, cv=2),
    ):
        log = op.Log(reward=reward, propensity=1.0, action=np.zeros(300, int), context=x)
        found = {
            op.evaluate(log, op.Uniform(1), op.DM(search), interval=None, rng=0)["DM"].value for _ in range(3)
        }
        assert len(found) == 1
    assert grid["model"][0].random_state is None


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegressionCV(Cs=2, cv=2),
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 2]}, cv=2),
    ],
)
def test_weights_reach_the_model(model, routing):
    reward = np.tile([0, 1], 200)
    log = op.Log(reward=reward, propensity=1.0, action=reward * 0, sample_weight=1 + 3 * reward)
    with sklearn.config_context(enable_metadata_routing=routing):
        found = op.evaluate(log, op.Uniform(1), op.DM(model, folds=1), interval=None)
    assert found["DM"].value == approx(0.8, abs=1e-3)
