"""Every estimator on a log where the true lift is 0, with a wrong model. The tests use them too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import offpolicy as op
from interval_problems import LOGGING, TARGET, Case, Rng, tied_policies
from offpolicy import estimators as est
from sklearn.linear_model import LogisticRegression


class Shifted(op.Estimator):
    """A user's own, which is biased."""

    def formula(self, s: Any) -> Any:
        return s.mean(s.weight.minimum(3) * (s.returns - 0.5)) + 0.5


def _column(case: Case, role: str) -> Any:
    return next(field.array for field in case.log.fields if field.role == role)


def _true_weights(case: Case) -> Any:
    return (TARGET / LOGGING)[_column(case, "context"), _column(case, "action")]


def _cut_weights(case: Case) -> Any:
    """Scaled back to a mean of 1, so that their mean does not give them away."""
    return np.minimum(_true_weights(case), 2) / (np.minimum(TARGET, 2 * LOGGING).sum() / 3)


def _mips(case: Case, categories: list[int]) -> op.Estimator:
    """Each action's embedding is its category."""
    embedding = np.take(categories, _column(case, "action"))
    return est.MIPS(embedding, np.eye(4)[categories], LOGGING[_column(case, "context")])


ESTIMATORS: dict[str, Callable[[Case], op.Estimator]] = {
    "IPW": lambda _: op.IPW(),
    "IPW, clipped at 2": lambda _: op.IPW(clip=2),
    "SNIPW": lambda _: op.SNIPW(),
    "DM": lambda case: op.DM(case.model),
    "DR": lambda case: op.DR(case.model),
    "SNDR": lambda case: op.SNDR(case.model),
    "SwitchDR, tuned": lambda case: op.SwitchDR(case.model),
    "SwitchDR at 2": lambda case: op.SwitchDR(case.model, 2),
    "DRos, tuned": lambda case: op.DRos(case.model),
    "SubGaussianIPW": lambda _: est.SubGaussianIPW(0.1),
    "SubGaussianDR": lambda case: est.SubGaussianDR(case.model, 0.1),
    "Replay": lambda _: est.Replay(),
    "OptimalBaseline": lambda _: est.OptimalBaseline(),
    "LogSmoothing": lambda _: est.LogSmoothing(),
    "CressieRead": lambda _: est.CressieRead(),
    "EmpiricalLikelihood": lambda _: est.EmpiricalLikelihood(),
    "Balanced": lambda case: est.Balanced(op.IPW(), _column(case, "propensity")),
    "VarianceWeighted": lambda case: est.VarianceWeighted(op.DR(case.model)),
    "IndependentIPW": lambda _: est.IndependentIPW(),
    "PseudoInverse": lambda _: est.PseudoInverse(),
    "MarginalIPW": lambda case: est.MarginalIPW(_true_weights(case)),
    "MarginalDR": lambda case: est.MarginalDR(_true_weights(case), model=case.model),
    "MIPS": lambda case: _mips(case, [0, 1, 2, 3]),
    "A user's own": lambda _: Shifted(),
}
FITTED: dict[str, Callable[[Case], op.Estimator]] = {
    "DM, fitted": lambda _: op.DM(LogisticRegression()),
    "DR, fitted": lambda _: op.DR(LogisticRegression()),
    "MRDR, fitted": lambda _: est.MRDR(LogisticRegression()),
    "ClassifierIPW": lambda _: est.ClassifierIPW(LogisticRegression()),
}
#: Their assumptions fail here.
MISLED: dict[str, Callable[[Case], op.Estimator]] = {
    "MIPS, embedding too coarse": lambda case: _mips(case, [0, 1, 1, 0]),
    "MarginalIPW, weights cut at 2": lambda case: est.MarginalIPW(_cut_weights(case)),
}


def tied_trial(make: Callable[[Case], op.Estimator], rows: int, rng: Rng) -> list[bool]:
    """Whether the value is covered, whether it is missed while marked reliable, and whether there is a
    verdict."""
    case = tied_policies(rows, rng)
    estimator = make(case)
    (value,) = op.evaluate(case.log, case.policy, estimator, rng=0).values()
    lift = op.compare(case.log, {"new": case.policy}, estimator, rng=0)["new"]
    is_covered = value.low <= case.value <= value.high
    return [is_covered, value.reliable and not is_covered, lift.verdict != "cannot tell"]


def _tied_returns(draw: Callable[[int, Rng], Any], statistic: Any, rows: int, rng: Rng) -> list[bool]:
    is_favoured = rng.random(rows) < 0.2
    log = op.Log(reward=draw(rows, rng), propensity=np.where(is_favoured, 0.2, 0.8))
    lift = op.compare(
        log, {"new": np.where(is_favoured, 0.8, 0.2)}, statistic=statistic, resamples=400, rng=0
    )["new"]
    return [lift.verdict != "cannot tell", lift.method == "bootstrap"]


def tied_statistic(name: str, rows: int, rng: Rng) -> list[bool]:
    """Whether there is a verdict, and whether the bootstrap gave the interval."""
    return _tied_returns(*STATISTICS[name], rows, rng)


def _normal(rows: int, rng: Rng) -> Any:
    return rng.normal(size=rows)


def _lognormal(rows: int, rng: Rng) -> Any:
    return rng.lognormal(0, 1.5, rows)


STATISTICS: dict[str, tuple[Callable[[int, Rng], Any], Any]] = {
    "Entropy, 40 equally likely values": (lambda rows, rng: rng.integers(40, size=rows), op.Entropy()),
    "Entropy, Poisson(3)": (lambda rows, rng: rng.poisson(3, rows), op.Entropy()),
    "Variance, normal": (_normal, op.Variance()),
    "Variance, lognormal(0, 1.5)": (_lognormal, op.Variance()),
    "Median, lognormal(0, 1.5)": (_lognormal, op.Quantile(0.5)),
    "IQR, normal": (_normal, op.IQR()),
    "CVaR(0.1), normal": (_normal, op.CVaR(0.1)),
    "Upper CVaR(0.1), lognormal(0, 1.5)": (_lognormal, op.CVaR(0.1, "upper")),
}
