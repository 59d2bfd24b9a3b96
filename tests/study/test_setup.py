"""A checkpoint resumes only the study that wrote it."""

import shutil
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import offpolicy as op
import pytest
from logs import POLICY, frame, log_of
from offpolicy.study.spaces import uniform_sampler
from sklearn.linear_model import Ridge

DATA = frame(200)
CLIPPED = op.IPW(clip=op.Choice(1, 2))


def nth_option(name, space, rng, place):
    return space.options[place]


def episodes(steps):
    return op.Log(reward=DATA["r"].to_numpy().reshape(-1, steps), propensity=0.5)


#: Each gives a log, a policy and a sampler, in one of two ways.
STUDIES = {
    "sampler": lambda n: (log_of(DATA), "t", partial(nth_option, place=n)),
    "lambda": lambda n: (log_of(DATA), "t", [lambda *_: 3 + 2, lambda *_: 3 * 2][n]),
    "actions": lambda n: (log_of(DATA, actions=[n, 1 - n, 2, 3]), POLICY, uniform_sampler),
    "shape": lambda n: (episodes(2 + 2 * n), 0.5, uniform_sampler),
    "range": lambda n: (log_of(DATA, reward_range=(0, 1 + n)), "t", uniform_sampler),
}


@pytest.mark.parametrize("change", STUDIES)
def test_a_changed_study_is_refused(change, tmp_path):
    def run(way):
        log, policy, sampler = STUDIES[change](way)
        task = op.Task(log, policy, 0.5)
        return op.ieoe(task, CLIPPED, seeds=3, sampler=sampler, checkpoint=tmp_path / "study").records()

    assert run(0) == run(0)
    with pytest.raises(op.InputError, match="another study"):
        run(1)


def test_only_a_checkpoint_needs_a_name_for_what_cannot_be_known(tmp_path):
    lock = threading.Lock()

    def sampler(name, space, rng):
        with lock:
            return 2

    run = partial(op.ieoe, op.Task(log_of(DATA), "t", 0.5), CLIPPED, seeds=3, sampler=sampler, rng=0)
    expected = run().records()
    run = partial(run, checkpoint=tmp_path / "study")
    with pytest.raises(op.InputError, match="Pass name="):
        run()
    assert run(name="v1").records() == run(name="v1").records() == expected
    with pytest.raises(op.InputError, match="another study"):
        run(name="v2")


def saved_study(clips=(1, 2), interactions=False, **options):
    rows = np.arange(64)
    data = {"r": rows % 5 / 4, "p": 0.25 + rows % 2 / 4, "a": rows % 2, "x": rows / 8, "user": rows // 4}
    log = op.Log(data, reward="r", propensity="p", action="a", context="x", cluster="user")
    estimators = [
        op.IPW(clip=op.Choice(*clips)),
        op.SNIPW(),
        op.DR(op.Model(Ridge(), interactions=interactions)),
    ]
    return op.ieoe(op.Task(log, op.Deterministic(always=1), 0.5), estimators, rng=0, **options)


def test_a_version_1_checkpoint_resumes(tmp_path):
    """The file holds `saved_study(seeds=3)`."""
    path = shutil.copy(Path(__file__).parents[1] / "saved" / "version-1-checkpoint.study", tmp_path)
    before = op.load(path).estimates
    with pytest.raises(op.InputError, match="another study"):
        saved_study((1, 3), seeds=5, checkpoint=path)
    with pytest.raises(op.InputError, match="another study"):
        saved_study(interactions=True, seeds=5, checkpoint=path)
    for seeds in (5, 6):
        resumed = saved_study(seeds=seeds, checkpoint=path).estimates
        assert (resumed[:3] == before).all()
        assert resumed == pytest.approx(saved_study(seeds=seeds).estimates)


@dataclass(frozen=True)
class Baseline(op.Estimator):
    def formula(self, s):
        return s.mean(s.weight * (s.returns - s.column("q"))) + s.mean(s.column("v"))


def test_a_users_formula_may_read_any_column_of_a_streamed_log(tmp_path, small_batches):
    DATA.write_parquet(tmp_path / "log.parquet")
    estimators = [Baseline(), op.DR(op.Predictions("q", "v"))]
    study = op.ieoe(op.Task(log_of(tmp_path), "t", 0.5), estimators, seeds=4, sample_size=100, rng=0)
    assert not study.failures
    assert study.estimates[:, 0] == pytest.approx(study.estimates[:, 1])


def study_of_csv_files(folder, last_weight="2.0", **options):
    """Whole numbers end in `.0`, and ids are padded. Only the second file has fractions among its weights."""
    for name, weight in (("a", "1.0"), ("b", "1.5")):
        rows = [f"{row % 2}.0,0.5,{weight}, u{row // 2}" for row in range(20)]
        (folder / f"{name}.csv").write_text("\n".join(["r,p,s,user", *rows, f"1.0,0.5,{last_weight},u0\n"]))
    log = op.Log(folder / "*.csv", reward="r", propensity="p", sample_weight="s", cluster="user")
    return op.ieoe(op.Task(log, 0.25, 0.5), op.IPW(), rng=0, **options)


def test_a_version_1_checkpoint_of_csv_files_resumes(tmp_path):
    """The file holds `study_of_csv_files(seeds=3)`."""
    path = shutil.copy(Path(__file__).parents[1] / "saved" / "version-1-csv-checkpoint.study", tmp_path)
    before = op.load(path).estimates
    with pytest.raises(op.InputError, match="another study"):
        study_of_csv_files(tmp_path, last_weight="3.0", seeds=5, checkpoint=path)
    assert (study_of_csv_files(tmp_path, seeds=5, checkpoint=path).estimates[:3] == before).all()
