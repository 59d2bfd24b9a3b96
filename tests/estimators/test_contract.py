"""What every estimator must do: intervals, streaming, merging, segments and IEOE."""

import pickle
from dataclasses import dataclass

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, PREDICTIONS, frame, log_of, numbers
from numpy.testing import assert_allclose
from offpolicy import estimators as est


@dataclass(frozen=True)
class Shifted(op.Estimator):
    """A user's own."""

    baseline: float = 0.5

    def formula(self, s):
        return s.mean(s.weight * (s.returns - self.baseline)) + self.baseline


MODEL = op.Predictions("q", "v")
FIXED = {
    "IPW": op.IPW(),
    "clipped": op.IPW(clip=1.5, per_decision=True),
    "SNIPW": op.SNIPW(),
    "per-decision SNIPW": op.SNIPW(per_decision=True),
    "DM": op.DM(PREDICTIONS),
    "DR": op.DR(PREDICTIONS),
    "SNDR": op.SNDR(MODEL),
    "SwitchDR": op.SwitchDR(MODEL, 1.5),
    "DRos": op.DRos(MODEL, 10),
    "SubGaussianIPW": est.SubGaussianIPW(0.1),
    "SubGaussianDR": est.SubGaussianDR(MODEL, 0.1),
    "Replay": est.Replay(),
    "OptimalBaseline": est.OptimalBaseline(),
    "LogSmoothing": est.LogSmoothing(0.01),
    "CressieRead": est.CressieRead(),
    "IndependentIPW": est.IndependentIPW(normalize=True),
    "PseudoInverse": est.PseudoInverse(),
    "MarginalIPW": est.MarginalIPW("t", state_only=True),
    "MarginalDR": est.MarginalDR("t", model=MODEL, normalize=True),
    "MIPS": est.MIPS("a", 0.9 * np.eye(4) + 0.025, op.Uniform(4)),
    "Balanced": est.Balanced(op.IPW(), "p"),
    "own": Shifted(),
}
ADAPTIVE = {
    "tuned": op.SwitchDR(MODEL, op.Tuned([0.5, 1, 2, np.inf])),
    "EmpiricalLikelihood": est.EmpiricalLikelihood(),
    "VarianceWeighted": est.VarianceWeighted(op.DR(MODEL)),
    "mixture": est.Balanced(op.SNIPW(), {0: "p", 1: "t"}),
    "default LogSmoothing": est.LogSmoothing(),
}
SHAPES = {
    "rows": {},
    "episodes": {"episode": "episode", "step": "step", "horizon": 5, "discount": 0.9},
    "clusters": {"episode": "episode", "step": "step", "horizon": 5, "cluster": "user", "sample_weight": "s"},
}
DATA = frame()

every_estimator = pytest.mark.parametrize("name", FIXED | ADAPTIVE)
pytestmark = pytest.mark.parametrize("shape", SHAPES)


def make(data, shape):
    return log_of(data, logger="source", reward_range=(0, 1), **SHAPES[shape])


def run(data, name, shape, **options):
    return op.evaluate(
        make(data, shape), POLICY, {name: (FIXED | ADAPTIVE)[name]}, **{"interval": "normal"} | options
    )


@every_estimator
def test_the_bootstrap_agrees_with_the_delta_method(name, shape):
    normal, bootstrap = (
        run(DATA, name, shape)[name],
        run(DATA, name, shape, interval="bootstrap", rng=0)[name],
    )
    assert bootstrap.low < bootstrap.value < bootstrap.high
    assert bootstrap.high - bootstrap.low == pytest.approx(normal.high - normal.low, rel=0.12)


@every_estimator
def test_auto_gives_a_wide_interval_on_a_short_log(name, shape):
    found = run(DATA.filter(pl.col("episode") < 14).head(25), name, shape, interval="auto")
    assert found[name].method in ("guaranteed", "approximate")
    assert 0 <= found[name].low < found[name].high <= 5
    assert numbers(pickle.loads(pickle.dumps(found))).tolist() == numbers(found).tolist()


@every_estimator
def test_streaming_changes_nothing(name, shape, small_batches):
    assert_allclose(numbers(run(DATA.lazy(), name, shape)), numbers(run(DATA, name, shape)), rtol=1e-9)


@every_estimator
def test_a_segment_is_its_own_log(name, shape):
    together = run(DATA, name, shape, by="country")
    for country in ("DE", "FR", "US"):
        assert_allclose(
            numbers(together[country]), numbers(run(DATA.filter(country=country), name, shape)), rtol=1e-9
        )


@every_estimator
def test_summaries_merge_or_are_refused(name, shape, tmp_path):
    parts = DATA.with_columns(part=pl.col("user").str.len_bytes()).partition_by("part")
    if name in ADAPTIVE:
        with pytest.raises(op.InputError, match="whole log"):
            op.summarize(make(parts[0], shape), POLICY, ADAPTIVE[name])
        return
    for index, part in enumerate(parts):
        op.summarize(make(part, shape), POLICY, {name: FIXED[name]}, disjoint=True).save(
            tmp_path / str(index)
        )
    total = sum(map(op.Summary.load, sorted(tmp_path.iterdir())))
    assert_allclose(numbers(total.evaluate(interval="normal")), numbers(run(DATA, name, shape)), rtol=1e-9)


@every_estimator
def test_ieoe_resamples_it(name, shape):
    found = run(DATA, name, shape)[name]
    study = op.ieoe(
        [op.Task(make(DATA, shape), POLICY, found.value)], {name: (FIXED | ADAPTIVE)[name]}, seeds=60, rng=0
    )
    assert not study.failures
    assert 0.5 < np.sqrt(study.mean()[name]) / found.standard_error < 2
