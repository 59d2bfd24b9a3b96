"""How much data would it take?"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from .answer import answer
from .comparison import Contest, draft_lifts
from .decision import only_metric
from .engine.expr import Expr
from .errors import InputError, number_in, whole_number
from .estimators import SNIPW, Estimator
from .estimators.base import named
from .inference.draft import Draft
from .inference.error_rate import ErrorRate
from .inference.sample import read_sample
from .inference.verdicts import growth_beyond_normal
from .intervals.default import Default
from .log import Log
from .policies import Policy, Uniform
from .results import Comparison, SamplePlan
from .results.sample_plan import Exploration

RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
#: With fewer events than this, the pilot's variance is itself unsure by a fifth or more.
FEW_EVENTS = 100
_ON_TOP = "Each rate of exploration is on top of what the logger does today."


def plan(
    log: Log,
    policy: Any,
    estimator: Estimator = SNIPW(),
    *,
    lift: float,
    power: float = 0.8,
    metric: str | None = None,
    baseline: Any = None,
    confidence: float = 0.95,
    n_actions: int | str | None = None,
    rng: Any = None,
) -> SamplePlan:
    """From a pilot log, the units at which `compare` would detect a policy's lift.

    Args:
        lift: The relative improvement to detect: 0.01 is 1%.
        power: The chance of detecting it.
        metric: Which one, if the log has several.
        n_actions: How many actions exploration would choose among: a number or a column. With it, with
            `actions=` in the log, or with a logger that has an `epsilon`, the plan also shows other rates.

    The other options are those of `compare`. For several policies at once, raise `confidence` to share
    the error.
    """
    lift = number_in("lift", lift, 0, math.inf, "()")
    power = number_in("power", power, 0.5, 1, "[)")
    rate = ErrorRate.of(confidence)
    (estimator,) = named([estimator]).values()
    metric = only_metric(log, metric, "metric")
    draft = draft_lifts(
        log, Contest.of({"pilot": policy}, baseline), estimator, True, metrics=[metric], rng=rng
    )
    method = Default()
    sample = read_sample(draft, method.prepare(draft))
    (pilot,) = Comparison.of(answer(sample, method, rate)).lifts
    noise = method.limits(sample, np.zeros((1, 1), bool), rate).noise
    assert noise is not None
    error = noise.standard_error.item()
    if not (0 < error < math.inf):
        raise InputError(f"The pilot shows too little to plan from. {' '.join(pilot.reasons)}".strip())
    lasting = (noise.lasting_below if pilot.direction > 0 else noise.lasting_above).item()
    if lasting >= lift:
        raise InputError(
            f"No size of log would detect this lift: the target's mass that the log lacks could cost "
            f"{lasting:.1%}. "
            f"{' '.join(pilot.reasons)}".strip()
        )
    # The betting interval is for a log that is too short, which the planned one will not be.
    margin = pilot.direction * pilot.value - pilot.assured - lasting if pilot.method == "calibrated" else 0
    if not math.isfinite(margin):
        raise InputError(
            f"The pilot cannot tell the baseline's {metric} from 0, so a lift relative to it has no size. "
            "Use a longer pilot, or shift the metric away from 0."
        )
    pilot_units = pilot.diagnostics.units

    def units(size: Any, scale: float = 1) -> Any:
        """`scale` is a factor on the variance."""
        with np.errstate(divide="ignore"):
            return (
                pilot_units
                * scale
                * growth_beyond_normal(np.maximum(size - lasting, 0), error, margin, rate, power)
            )

    # The rates' effects are worked out for weights of whole episodes, which a structure replaces.
    has_structure = draft.makeups[0].parts[0].fit.assumes is not None
    loggers = _Loggers([]) if has_structure else _exploring_loggers(draft, n_actions)
    episodes = sample.moments.total_weight([sample.request.weightings[0].mean_weight]).item()
    effects = _effects(draft, episodes, loggers.ratios, log.direction(metric)) if loggers.ratios else []
    caveats = [_ON_TOP] if loggers.is_on_top else []
    if pilot.events < FEW_EVENTS:
        caveats.append(f"The pilot has only {pilot.events:,.0f} events, so the size is rough.")
    needed = math.ceil(units(lift))
    other_lifts = lift * np.geomspace(0.25, 4, 25)
    return SamplePlan(
        metric=metric,
        lift=lift,
        power=power,
        units=needed,
        rows=round(needed * pilot.diagnostics.rows / pilot_units),
        pilot_units=pilot_units,
        exploration=[
            Exploration(share, float(np.ceil(units(lift, effect.variance))), effect.cost)
            for share, effect in zip(RATES, effects, strict=False)
        ],
        curve_lifts=other_lifts,
        curve_units=units(other_lifts),
        reasons=pilot.reasons,
        caveats=tuple(caveats),
    )


class _Loggers(NamedTuple):
    #: For each of `RATES`, each episode's probability under that logger over today's.
    ratios: list[Expr]
    #: Whether they explore besides what today's logger does, and not instead.
    is_on_top: bool = False


def _exploring_loggers(draft: Draft, n_actions: int | str | None) -> _Loggers:
    log = draft.reader.log
    logger: Any = log.propensity
    target = draft.targets["pilot"]
    n_actions = n_actions or (None if log.actions is None else len(log.actions))
    has_epsilon = (
        isinstance(logger, Policy) and dataclasses.is_dataclass(logger) and hasattr(logger, "epsilon")
    )
    if has_epsilon:
        chances = [dataclasses.replace(logger, epsilon=share).probability(log) for share in RATES]
    elif n_actions is not None and logger is not None and not log.is_continuous:
        # Rows may have different candidates, so the log can hold more actions than a row chooses among.
        is_column = isinstance(n_actions, str)
        uniform = (
            Uniform(n_actions).probability(log) if is_column else 1 / whole_number("n_actions", n_actions, 1)
        )
        chances = [(1 - share) * target.propensity() + share * uniform for share in RATES]
    else:
        return _Loggers([])
    ratios = [target.last(target.running_product(chance / target.propensity())) for chance in chances]
    return _Loggers(ratios, is_on_top=not has_epsilon)


class _Effect(NamedTuple):
    #: On the lift's variance, as a factor.
    variance: float
    cost: float


def _effects(draft: Draft, episodes: float, ratios: list[Expr], direction: int) -> list[_Effect]:
    """Of logging with each other logger, which takes an episode `ratio` times as often.

    An episode's influence ψ is then divided by that ratio, so E[ψ²] becomes E[ψ²/ratio]. What clusters add to
    the variance stays as it is.
    """
    ((combination, parts),) = draft.makeups
    reader = draft.reader
    s = parts[0].scores
    means = [s.mean(part.scores.returns, part.scores.weight) for part in parts]
    estimates = reader.measure([combination.of(means), *means], with_errors=True)
    _lift, *values = estimates.value.ravel().tolist()
    influence: Any = sum(
        part.scores.weight * (part.scores.returns - value) * slope
        for part, value, slope in zip(parts, values, combination.slopes(values), strict=True)
    )
    squares = influence * influence * reader.log.stands_for
    moments = reader.measure([s.mean(squares), *(s.mean(squares / ratio) for ratio in ratios)])
    today, *changed = moments.value.ravel()
    variance = estimates.standard_error.item(0, 0) ** 2

    rewards = [part.scores.returns for part in combination.of_target(parts)]
    earned = [combination.sides([s.mean(each, ratio) for each in rewards])[0] for ratio in (None, *ratios)]
    now, *then = reader.measure(earned).value.ravel()
    whole_variance = max(episodes * variance, today) or 1
    return [
        _Effect(
            float(1 + (square - today) / whole_variance),
            float(direction * (now - value) / abs(now)),
        )
        for square, value in zip(changed, then, strict=True)
    ]
