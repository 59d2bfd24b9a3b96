"""A policy's weights on a log."""

from __future__ import annotations

import math
from typing import Any

from .._cached import cached_property
from ..dynamics import Tabular
from ..dynamics.counted_columns import counted_propensity
from ..engine.expr import Expr, constant
from ..errors import InputError, number_in
from ..log import ALMOST_ONE
from ..models import EstimatedPropensity
from ..models.weights import estimated_propensity
from ..policies import Policy
from ..policies.weights import LOGGER, Weights
from ..reader import Reader
from .steps import Steps


class Target(Steps):
    """A policy's weights on a log, and what is known about them in advance."""

    def __init__(
        self,
        reader: Reader,
        policy: Policy,
        max_weight: float | None = None,
        ratio: Expr | None = None,
        name: Any = None,
    ) -> None:
        super().__init__(reader)
        self.policy = policy
        self._ratio = ratio
        self.name = name
        self.max_weight = None if max_weight is None else number_in("max_weight", max_weight, 1, math.inf)
        self.is_estimated = isinstance(self.log.propensity, EstimatedPropensity) and not isinstance(
            policy, Weights
        )
        self.is_exact = ratio is None and policy.exact and not self.is_estimated

    def propensity(self) -> Expr:
        given = self.log.propensity
        fitted = self.reader.fitted
        if given is None:
            raise InputError(
                "The log has no propensities. Pass propensity= to Log, or EstimatedPropensity(classifier)."
            )
        if isinstance(given, (Expr, float)):
            return constant(given)
        if "propensity" not in fitted and isinstance(given, EstimatedPropensity):
            if isinstance(given.classifier, Tabular):
                fitted["propensity"] = counted_propensity(self.reader)
            else:
                fitted["propensity"] = estimated_propensity(self.reader, given)
        elif "propensity" not in fitted and isinstance(given, Policy):
            least = self.log.min_propensity
            problem = f"must be at least {least:g}" if least else "must be above 0"
            fitted["propensity"] = given.probability(self.log).checked(
                (least or 1e-300) / ALMOST_ONE, math.inf, "The logging policy's probability", problem
            )
        return fitted["propensity"]  # type: ignore[no-any-return]

    @property
    def has_weights(self) -> bool:
        return self.log.propensity is not None or isinstance(self.policy, Weights)

    def probability(self) -> Expr:
        """The policy's probability of each logged action."""
        return self.propensity() if self.policy is LOGGER else self.policy.probability(self.log)

    @cached_property
    def ratio(self) -> Expr:
        """Each step's own ratio of target to logging probability."""
        return self.policy.ratio(self.log, self.propensity) if self._ratio is None else self._ratio

    @cached_property
    def step_weight(self) -> Expr:
        """The product of the ratios up to each step."""
        return self.running_product(self.ratio)

    @cached_property
    def weight(self) -> Expr:
        """Each episode's importance weight."""
        weight = self.last(self.step_weight)
        if self.max_weight is None or self.max_weight == math.inf:
            return weight
        return weight.checked(
            0, self.max_weight * ALMOST_ONE, "The weight", f"must be at most max_weight={self.max_weight:g}"
        )

    @cached_property
    def cap(self) -> float | None:
        """A cap on `weight` that was declared or follows from what was. Never one that was observed."""
        log = self.log
        caps = [1.0 if self.policy is LOGGER else self.max_weight or math.inf]
        least = log.min_propensity or (
            log.propensity.probability_range[0] if isinstance(log.propensity, Policy) else None
        )
        steps = log.structure.horizon if log.structure.episode else log.structure.steps or 1
        if least and steps and self.is_exact and not log.is_continuous:
            step_cap = max(self.policy.probability_range[1] / least, 1.0)
            caps.append(step_cap**steps if steps * math.log(step_cap) < 700 else math.inf)
        return min(caps) if min(caps) < math.inf else None
