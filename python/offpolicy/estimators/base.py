"""What every estimator is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from ..engine.expr import Expr
from ..errors import InputError
from ..log import Log
from ..policies import Policy
from .fit import Fit
from .scores import Scores


class Estimator(ABC):
    """Subclass this, and write `formula`. As a frozen dataclass, its fields can be searched by `ieoe`."""

    @abstractmethod
    def formula(self, s: Scores) -> Expr:
        """The estimate, as a smooth function of means: `s.mean(s.weight * s.returns)` is IPW."""

    @property
    def bias(self) -> str | None:
        """The source of a bias that its normal and bootstrap intervals leave out."""
        return None

    def as_logger(self, log: Log) -> Policy | None:
        """The logger, if this estimator should value it too in a lift. Otherwise that is the logged mean."""
        return None

    def fit_to(self, s: Scores) -> Fit:
        """The formula, with all else that inference needs to know of it."""
        formula = self.formula(s)
        return Fit(formula, s.weighted_return, self.bias, predicted=s.predicted_in(formula))


class Fitting(Estimator):
    """An estimator that finds more than a formula, and so writes `fit_to`."""

    def __init_subclass__(cls) -> None:
        if "formula" in vars(cls):
            raise TypeError(f"{cls.__name__} must subclass Estimator itself to have its own formula.")

    @abstractmethod
    def fit_to(self, s: Scores) -> Fit: ...

    def formula(self, s: Scores) -> Expr:
        return self.fit_to(s).formula


def fitted(estimator: Estimator, s: Scores) -> Fit:
    """The estimator's fit, marked if it took a look at the whole log."""
    before = s.reader.measurements
    fit = estimator.fit_to(s)
    return fit._replace(needs_whole_log=True) if s.reader.measurements > before else fit


def named(estimators: Any) -> dict[str, Any]:
    """Estimators by the user's keys, or by class name."""
    if (is_list := isinstance(estimators, (list, tuple))) or not isinstance(estimators, Mapping):
        listed = estimators if is_list else [estimators]
        estimators = {type(estimator).__name__: estimator for estimator in listed}
        if len(estimators) < len(listed):
            raise InputError(
                "Two estimators have one class. Name them: pass a mapping such as {'clipped': IPW(clip=10)}."
            )
    if not estimators:
        raise InputError("Give at least one estimator.")
    for estimator in estimators.values():
        if not isinstance(estimator, Estimator):
            raise InputError(f"{estimator!r} is no estimator. Pass objects such as IPW() or DR(model).")
    return dict(estimators)
