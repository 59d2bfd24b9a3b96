"""Search spaces, wherever they stand."""

import joblib
import offpolicy as op
import pytest
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

TASK = op.datasets.synthetic_bandit(300, 3, 2, rng=0)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (
            make_pipeline(
                ColumnTransformer([("powers", PolynomialFeatures(op.Choice(1, 2)), [0, 1])]), Ridge()
            ),
            "model.columntransformer.powers.degree",
        ),
        (VotingRegressor([("a", Ridge(op.Choice(1, 2))), ("b", Ridge())]), "model.a.alpha"),
        (Ridge(stats.Uniform(a=1, b=2)), "model.alpha"),
    ],
)
def test_each_seed_draws_its_own_value(model, name):
    study = op.ieoe(TASK, op.DR(model), seeds=10, n_jobs=1, rng=0)
    drawn = study.to_polars()[name]
    assert not study.failure_notes()
    assert drawn.n_unique() > 1
    assert drawn.is_between(1, 2).all()


def test_the_multiprocessing_backend_gives_the_same_study():
    estimator = op.DR(Ridge(op.Choice(1, 2)))
    with joblib.parallel_config("multiprocessing"):
        study = op.ieoe(TASK, estimator, seeds=6, n_jobs=2, rng=0)
    assert study.to_polars().equals(op.ieoe(TASK, estimator, seeds=6, n_jobs=1, rng=0).to_polars())
