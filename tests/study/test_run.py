"""Algorithm 1 of Saito et al. (2021), its scores, and the faults that other tools have."""

import pickle
from dataclasses import dataclass

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, ab_log, frame, log_of
from numpy.testing import assert_allclose, assert_array_equal
from offpolicy import _core
from scipy.stats import loguniform, randint, spearmanr, uniform
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

TASK = op.datasets.synthetic_bandit(600, 3, rng=0)
SPACE = op.Choice(Ridge(alpha=loguniform(0.1, 100)), DecisionTreeRegressor(max_depth=randint(1, 6)))


@dataclass(frozen=True)
class Fragile(op.Estimator):
    chance: float

    def formula(self, s):
        if self.chance < 0.3:
            raise ZeroDivisionError("too small")
        return s.mean(s.weight * s.returns)


def test_each_seed_is_the_estimate_on_its_resample():
    data = frame(1500)
    r, w = data["r"].to_numpy(), (data["t"] / data["p"]).to_numpy()
    estimators = {"fixed": op.SNIPW(), "varying": op.SNIPW(op.Choice(False))}
    study = op.ieoe(op.Task(log_of(data), "t", 0.5), estimators, seeds=20, rng=0)
    counts = np.array([_core.draw_counts(1500, 1500, study.root, seed) for seed in range(20)])
    assert counts.sum(1).tolist() == [1500] * 20
    for errors in study.squared_errors.values():
        assert_allclose(errors, (counts @ (w * r) / (counts @ w) - 0.5) ** 2, rtol=1e-8)


def test_scores_follow_their_definitions():
    study = op.ieoe(TASK, [op.IPW(), op.SNIPW()], seeds=200, rng=0)
    errors, grid = study.squared_errors["IPW"], np.linspace(0, 1e-3, 100_001)
    assert study.au_cdf(1e-3)["IPW"] == pytest.approx(np.trapezoid(study.error_cdf(grid)["IPW"], grid), 1e-4)
    assert study.cvar(0.7)["IPW"] == pytest.approx(
        errors[errors >= np.quantile(errors, 0.7, method="inverted_cdf")].mean()
    )
    assert (study.mean()["IPW"], study.std()["IPW"]) == pytest.approx((errors.mean(), errors.std()))
    row = study.summary()["IPW"]
    assert row["mean_high"] - row["mean"] == pytest.approx(1.96 * errors.std(ddof=1) / np.sqrt(200), 1e-3)
    assert row["mean_relative"] == pytest.approx(errors.mean() / min(study.mean().values()))


def test_a_tie_reads_as_a_tie():
    estimators = {"plain": op.IPW(), "same": op.IPW(clip=1e9), "biased": op.IPW(clip=0.3)}
    table = op.ieoe(TASK, estimators, seeds=100, rng=0).summary()
    assert [table[name]["mean_tied"] for name in estimators] == [True, True, False]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_small_sample_can_draw_every_row(lazy, small_batches):
    data = pl.DataFrame({"r": np.arange(1000.0), "p": 0.5})
    log = op.Log(data.lazy() if lazy else data, reward="r", propensity="p")
    estimates = op.ieoe(op.Task(log, 0.5, 499.5), op.IPW(), seeds=200, sample_size=100, rng=0).estimates
    assert estimates.mean() == pytest.approx(499.5, abs=8)
    assert estimates.std() == pytest.approx(np.sqrt(1000**2 / 12 / 100), rel=0.2)


def test_a_streamed_log_brings_the_columns_of_its_models(small_batches):
    log = log_of(frame().lazy(), context="x", episode="episode", step="step")
    truth = op.evaluate(log, POLICY, op.IPW(per_decision=True))["IPW"].value
    estimators = {"fitted": op.DR(Ridge()), "given": op.DR(op.Predictions("q", "v"))}
    study = op.ieoe(op.Task(log, POLICY, truth), estimators, seeds=6, sample_size=300, rng=0)
    assert not study.failures and max(study.mean().values()) < 0.1


def test_hyperparameters_and_tasks_are_drawn_independently():
    model = op.Predictions(np.zeros(600), np.zeros(600))
    estimator = op.estimators.Balanced(
        op.DR(model, clip=uniform(1, 9), folds=randint(2, 1000)), np.full(600, 1 / 3)
    )
    table = op.ieoe([TASK, op.Task(TASK.log, 1 / 3, 0.3)], estimator, seeds=300, rng=0).to_polars()
    draws = table.select("estimator.clip", "estimator.folds", pl.col("task") == "synthetic").to_numpy()
    assert abs(spearmanr(draws).statistic - np.eye(3)).max() < 0.2


def test_all_copies_of_a_row_share_a_fold(rng):
    """Nearest neighbours would predict pure noise perfectly from a row's copy."""
    log = op.Log(
        reward=rng.normal(size=400), propensity=1.0, action=np.zeros(400, int), context=rng.random(400)
    )
    study = op.ieoe(op.Task(log, op.Uniform(1), 0), op.DM(KNeighborsRegressor(1)), seeds=10, rng=0)
    assert study.to_polars()["model_rmse"].mean() == pytest.approx(np.sqrt(2), rel=0.1)


def test_a_threshold_is_tuned_in_every_seed():
    study = op.ieoe(TASK, op.IPW(clip=op.Tuned(np.linspace(1, 3, 20), "mse")), seeds=20, rng=0)
    assert study.to_polars()["clip"].n_unique() > 1


def test_estimated_propensities_leave_the_log_alone():
    before = op.evaluate(TASK.log, TASK.policy)["IPW"].value
    propensity = op.EstimatedPropensity(LogisticRegression(C=loguniform(0.01, 1)), calibrate=True)
    study = op.ieoe(TASK, op.SNIPW(), seeds=4, propensity=propensity, rng=0)
    assert study.to_polars()["propensity.classifier.C"].n_unique() == 4
    assert study.mean()["SNIPW"] < 0.01 and op.evaluate(TASK.log, TASK.policy)["IPW"].value == before


def test_a_seed_depends_on_itself_alone():
    estimators = {"DR": op.DR(SPACE, folds=op.Choice(2, 3)), "IPW": op.IPW(), "DM": op.DM(SPACE)}
    whole = op.ieoe(TASK, estimators, seeds=12, n_jobs=2, rng=5)
    alone = op.ieoe(TASK, {name: estimators[name] for name in ("IPW", "DR")}, seeds=[7, 3], n_jobs=1, rng=5)
    assert_array_equal(alone.estimates, whole.estimates[[7, 3]][:, [1, 0]])


def test_model_searches_pipelines_and_users_samplers():
    search = RandomizedSearchCV(Ridge(), {"alpha": loguniform(0.1, 10)}, n_iter=2, cv=2)
    estimators = {
        "search": op.DR(search),
        "pipe": op.DR(make_pipeline(StandardScaler(), Ridge(alpha=uniform(1, 2)))),
    }
    study = op.ieoe(TASK, estimators, seeds=3, sampler=lambda name, space, rng: space.median(), rng=0)
    assert not study.failures
    assert study.to_polars()["model.ridge.alpha"].drop_nulls().to_list() == [2.0] * 3


def test_a_failed_seed_counts_against_its_estimator():
    with pytest.warns(op.ReliabilityWarning, match="ZeroDivisionError: too small"):
        study = op.ieoe(TASK, [Fragile(uniform()), op.IPW()], seeds=50, rng=0)
    table = study.to_polars().filter(estimator="Fragile")
    assert table["failure"].is_not_null().to_list() == (table["chance"] < 0.3).to_list()
    assert study.cvar()["Fragile"] == np.inf and study.au_cdf()["Fragile"] < study.au_cdf()["IPW"]


def test_sensitivity_finds_what_drives_the_error():
    estimator = op.IPW(clip=loguniform(0.1, 3), per_decision=op.Choice(True, False))
    rows = op.ieoe(TASK, estimator, seeds=150, rng=0).sensitivity().rows
    assert rows[0]["hyperparameter"] == "clip" and rows[0]["explained"] > 0.7 > 0.1 > rows[1]["explained"]


def test_a_study_resumes_from_its_checkpoint(tmp_path):
    calls, path, estimator = [], tmp_path / "study", op.IPW(clip=uniform(1, 2))

    def sampler(name, space, rng):
        calls.append(name)
        if len(calls) == 13:
            raise KeyboardInterrupt
        return space.rvs(random_state=rng)

    with pytest.raises(KeyboardInterrupt):
        op.ieoe(TASK, estimator, seeds=20, sampler=sampler, checkpoint=path, name="counted", rng=1)
    resumed = op.ieoe(TASK, estimator, seeds=20, sampler=sampler, checkpoint=path, name="counted")
    assert len(calls) == 23
    assert (
        resumed.records()
        == op.ieoe(TASK, estimator, seeds=20, rng=1).records()
        == op.Study.load(path).records()
    )
    assert repr(pickle.loads(pickle.dumps(resumed))) == repr(resumed)
    with pytest.raises(op.InputError, match="another study"):
        op.ieoe(TASK, op.SNIPW(), checkpoint=path)


def test_an_arms_mean_is_the_truth_for_the_others(rng):
    data = ab_log(20_000, rng)
    tasks = op.ab_tasks(op.Log(data, reward="r", propensity="p", logger="arm"), {"A": "A", "B": "B"})
    own = data.filter(arm="A")["r"].cast(float)
    assert (tasks[0].name, tasks[0].true_value) == ("A from B", pytest.approx(own.mean()))
    assert tasks[0].truth_error == pytest.approx(own.std() / np.sqrt(len(own)))
    study = op.ieoe(tasks, {"SNIPW": op.SNIPW(), "clipped": op.IPW(clip=1)}, sample_size=500, rng=0)
    assert study.can_rank and study.summary().rows[0]["estimator"] == "SNIPW"


def test_a_noisy_truth_cannot_rank():
    task = op.Task(TASK.log, TASK.policy, TASK.true_value, truth_error=0.1)
    study = op.ieoe(task, [op.IPW(), op.SNIPW()], rng=0)
    assert not study.can_rank and "too noisy" in repr(study)


def test_datasets_know_their_truth(rng):
    features = rng.normal(size=(30_000, 2))
    bandit = op.datasets.ClassificationBandit(features, np.digitize(features.sum(1), [-1, 1]), rng=0)
    logger, policy = (bandit.policy(LogisticRegression(), share) for share in (0.2, 0.7))
    assert bandit.value(policy) == pytest.approx(0.7 + 0.1, abs=0.005)
    grid = op.datasets.gridworld(50_000, rng=0)
    for task in (
        bandit.task(bandit.log(logger), policy),
        op.datasets.synthetic_bandit(50_000, rng=0),
        op.Task(grid.log, grid.policy, grid.truth.mean()),
    ):
        found = op.evaluate(task.log, task.policy, confidence=0.999)["SNIPW"]
        assert found.low < task.true_value < found.high
