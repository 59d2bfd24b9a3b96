"""The log of the policy that ran."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

from ._cached import cached_property
from ._types import Column, Flags, Range
from .endings import Endings
from .engine.expr import EPISODE, SMALLEST, Expr, field_column, finite
from .engine.layout import Layout, Structure
from .engine.plan import checker
from .errors import InputError, number_in, one_of, pair, whole_number
from .sources import Batch, Field, MemorySource, open_source
from .sources.action_features import ActionFeatures
from .sources.derived import FilteredSource
from .sources.done import episodes_from
from .sources.field import parts_of
from .sources.ids import Index, action_ids
from .sources.naming import action_field, as_name, fields_for
from .sources.source import NO_ORDER, Source
from .sources.steps import ROW_AS_EPISODE, StepsSource, holds_lists

#: Logs in memory up to this long are checked at once. Longer ones are checked by the pass that reads them.
_CHECKED_AT_ONCE = 1 << 17
#: Leaves room for probabilities that were stored as float32.
ALMOST_ONE = 1 + 1e-6


@dataclass(frozen=True)
class Ratio:
    """A metric that is the ratio of two reward columns' values, such as revenue per click."""

    numerator: str
    denominator: str


@dataclass(frozen=True, eq=False)
class Reward:
    """One reward column, with what is declared about it."""

    name: str
    field: Field
    values: Expr
    step_range: Range | None
    return_range: Range | None
    #: Whether it is the reward of one step alone, and 0 in the others.
    is_one_step: bool = False

    def require_every_step(self, user: str) -> None:
        if self.is_one_step:
            raise InputError(
                f"{user} pools the steps, so it cannot go by step. Use SNIPW(per_decision=True)."
            )


class Propensity:
    """A logging probability that is worked out rather than logged: a known policy, or a fitted model."""


class HoldsClosures:
    """Pickles through cloudpickle, since expressions hold closures."""

    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(self.__dict__)  # type: ignore[no-any-return]

    def __setstate__(self, state: bytes) -> None:
        import pickle

        self.__dict__.update(pickle.loads(state))


class Log(HoldsClosures):
    """What a policy did and earned, row by row. The data is never changed, and numbers are read in place.

    Each argument that names a column also takes an array shaped like the rewards.

    Args:
        data: A mapping of arrays; a pandas, Polars, Arrow, Spark or Dask frame; a path, glob or `Files`.
        reward: The reward. Shape (episodes, steps), or a list in each cell, makes episodes. A list of
            columns, or a mapping from names to columns and `Ratio`s, gives several metrics.
        minimize: The metrics of which less is better, such as complaints; `True` for all of them.
        propensity: The logger's probability of the logged action: a column, a number, a policy object
            or an `EstimatedPropensity`.
        log_propensity: Its natural logarithm, instead.
        density: The logger's density at a continuous action, instead. It may exceed 1.
        action: The logged action's id: a number, text, date or UUID. It may have several columns.
        actions: The ids in the column order of dense inputs, as tuples if they have several columns.
            Without it they need ids 0…K−1.
        action_features: A frame or file with a row for each action: its id, under the action's name, and
            its features for models.
        position: The slot in which the action was shown.
        context: Features for models: columns, or one array. Text is categorical.
        episode: One or more columns that identify the episode.
        step: Orders an episode's rows; by default, the stored order, if the data promises one.
        done: True on each episode's last row. It stands for `episode`, for rows in stored order.
        terminated: True on an episode's last row if it really ended. If not, before `horizon`, it was cut.
        next_context: The context that followed, column for column. It is read on an episode's last row.
        cluster: What was drawn independently, such as a user, if rows or episodes were not.
        logger: Which of several logging policies wrote the row.
        time: When each episode happened, for `forecast`.
        sample_weight: How many episodes each one stands for, in a down-sampled log.
        discount: The first step is not discounted.
        horizon: The most steps that an episode can have.
        reward_range: The least and greatest possible reward, or a mapping of them by column.
        return_range: The same for an episode's discounted return.
        min_propensity: The least probability that the logger ever gives an action. It caps the weights.
        max_cluster_size: The most episodes (or total sample weight) that a unit can hold.
        bad_rows: `"error"`, or `"skip"` to leave out and count each bad row with its episode.
    """

    action_features: ActionFeatures | None = None

    def __init__(
        self,
        data: Any = None,
        *,
        reward: Column | Sequence[str] | Mapping[str, Column | Ratio],
        minimize: str | Sequence[str] | bool = (),
        propensity: Column | float | Propensity | None = None,
        log_propensity: Column | None = None,
        density: Column | None = None,
        action: Column | Sequence[str] | None = None,
        actions: Sequence[Any] | None = None,
        action_features: Any = None,
        position: Column | None = None,
        context: Column | Sequence[str] | None = None,
        episode: Column | Sequence[str] | None = None,
        step: Column | None = None,
        done: Column | None = None,
        terminated: Column | None = None,
        next_context: Column | Sequence[str] | None = None,
        cluster: Column | Sequence[str] | None = None,
        logger: Column | None = None,
        time: Column | None = None,
        sample_weight: Column | None = None,
        discount: float = 1.0,
        horizon: int | None = None,
        reward_range: Range | Mapping[str, Range] | None = None,
        return_range: Range | Mapping[str, Range] | None = None,
        min_propensity: float | None = None,
        max_cluster_size: float | None = None,
        bad_rows: str = "error",
    ) -> None:
        one_of("bad_rows", bad_rows, ("error", "skip"))
        self.skips_bad_rows = bad_rows == "skip"
        self.discount = number_in("discount", discount, 0, 1)
        self.min_propensity = _positive("min_propensity", min_propensity)
        self.max_cluster_size = _positive("max_cluster_size", max_cluster_size)
        self.metrics = _metrics(as_name(reward), reward_range, return_range)
        self.minimized = _minimized(minimize, self.metrics)
        anchor = next(iter(self.metrics.values()))[0].field
        self.source = open_source(data, anchor)
        _refuse_ambiguous_ratios(reward, self.source)
        if holds_lists(self.source, anchor):
            self.source = StepsSource(self.source, anchor)

        self.action = None if action is None else action_field(self.source, action, "action")
        self.position = _field(position, "position")
        self.logger = _field(logger, "logger")
        self.time = _field(time, "time")
        self.actions = None if actions is None else Index(action_ids(actions), "actions")
        self.context = fields_for(self.source, context, "context")
        self.structure = self._structure(episode, step, done, cluster, horizon)
        self.endings = Endings.of(self.source, self.structure, self.context, terminated, done, next_context)
        self.is_continuous = density is not None
        if action_features is not None:
            if self.is_continuous:
                raise InputError("action_features needs actions with ids, not continuous ones.")
            action_id = self.needs("action", "action_features")
            self.action_features = ActionFeatures(action_features, action_id, self.context)
        self.propensity = self._propensity(propensity, log_propensity, density)
        weight_field = self.sample_weight_field = _field(sample_weight, "sample_weight")
        self.sample_weight_by_step = _sample_weights(weight_field)
        self.sample_weight = self._sample_weight(weight_field)
        self._is_nested = False
        self._check_now()

    def _structure(self, episode: Any, step: Any, done: Any, cluster: Any, horizon: int | None) -> Structure:
        source = self.source
        # Once some steps of an array are left out, its episodes no longer have one length.
        steps = source.shape[1] if source.shape and not isinstance(source, FilteredSource) else None
        has_lists = isinstance(source, StepsSource)
        if (steps is not None or has_lists) and (episode is not None or step is not None):
            form = "with a list in each cell" if has_lists else "of shape (episodes, steps)"
            raise InputError(f"Rewards {form} are episodes already; leave out episode and step.")
        episodes = (ROW_AS_EPISODE,) if has_lists else fields_for(source, episode, "episode")
        if done is not None:
            if episodes or steps is not None or step is not None:
                raise InputError(
                    "done marks the episodes of rows in stored order; these have episodes already."
                )
            self.source, numbers = episodes_from(source, Field(as_name(done), "done"))
            episodes = (numbers,)
        if step is not None and episode is None:
            raise InputError("step needs episode, to say which rows it orders.")
        follows_stored_order = (episode is not None or done is not None) and step is None
        if follows_stored_order and not source.is_ordered:
            raise InputError(f"Episodes need step= here, to order their rows. {NO_ORDER}")
        return Structure(
            episodes,
            _field(step, "step"),
            fields_for(source, cluster, "cluster"),
            steps,
            None if horizon is None else whole_number("horizon", horizon, steps or 1),
            self.time if follows_stored_order else None,
        )

    def _propensity(self, plain: Any, logarithm: Any, density: Any) -> Expr | float | Propensity | None:
        if (plain is not None) + (logarithm is not None) + (density is not None) > 1:
            raise InputError("Give only one of propensity, log_propensity and density.")
        given = density if plain is None else plain
        if isinstance(given, Propensity) or (given is None and logarithm is None):
            return given
        most = math.inf if self.is_continuous else ALMOST_ONE
        if type(given) is int and self.source.has(str(given)):
            raise InputError(
                f"propensity={given} could be a number or a column. Write {given}.0 or '{given}'."
            )
        if isinstance(given, (int, float)):
            number_in("propensity", given, self.min_propensity or 0, most)
            self.min_propensity = number_in("propensity", given, 0, most, "(]")
            return self.min_propensity
        least = self.min_propensity / ALMOST_ONE if self.min_propensity else SMALLEST
        problem = (
            "must be above 0" if self.min_propensity is None else f"must be at least {self.min_propensity:g}"
        )
        problem += "" if self.is_continuous else " and at most 1"
        if given is None:
            field = Field(as_name(logarithm), "log_propensity")
            return (
                field_column(field)
                .checked(math.log(least), 1e-6, field, f"is a logarithm whose probability {problem}")
                .exp()
            )
        field = Field(given, "density" if self.is_continuous else "propensity")
        return field_column(field).checked(least, most, field, problem)

    def _sample_weight(self, field: Field | None) -> Expr | None:
        weights = self.sample_weight_by_step
        if field is None or weights is None or not self.structure.is_episodic:
            return weights
        first = Expr("at", (weights,), EPISODE, 0.0)
        change = (
            Expr("total", (abs(weights - Expr("previous", (weights,), weights.level, 0.0)),), EPISODE) - first
        )
        return first.after(
            change.checked(0, 0, field, "must keep one value through the episode that starts here")
        )

    @cached_property
    def rewards(self) -> list[Reward]:
        return list(dict.fromkeys(chain.from_iterable(self.metrics.values())))

    @property
    def checked_inputs(self) -> list[Expr]:
        optional = (self.propensity, self.sample_weight, self.endings.flags)
        others = [given for given in optional if isinstance(given, Expr)]
        return [reward.values for reward in self.rewards] + others

    def _check_now(self) -> None:
        program = checker(self.checked_inputs)
        numeric = program.fields
        optional = parts_of(filter(None, (self.action, self.position, self.logger, self.time)))
        fields = self.fields = [
            *numeric,
            *self.structure.fields,
            *self.context,
            *self.endings.next_context,
            *optional,
        ]
        self.source.select(fields)
        for feature, outcome in product(self.context, parts_of(filter(None, [*numeric, self.action]))):
            if feature.name is not None and feature.name == outcome.name and outcome.role != "sample_weight":
                raise InputError(f"The {outcome} cannot be context, which must be known before the action.")
        if not isinstance(self.source, MemorySource):
            return
        batch = self.source.batch
        if not batch.rows:
            raise InputError("The log is empty.")
        for field in fields:
            if field.column is None or isinstance(batch.data, Mapping):
                batch.raw(field, per_episode=True)
        if batch.rows <= _CHECKED_AT_ONCE and not self.skips_bad_rows:
            program.summarize(
                batch, self.structure.layout(batch) if self.structure.is_episodic else Layout(batch.rows)
            )

    def refresh(self) -> None:
        """Starts a call: a policy's column may have been replaced since the last one."""
        self.source.refresh({field.column for field in self.fields})
        structure = self.structure
        if (
            structure.episode
            and structure.cluster
            and not self._is_nested
            and self.source.whole(self.fields) is None
        ):
            # Batches go by cluster, so none of them would see an episode that spans two.
            nesting = Structure(structure.episode, cluster=structure.cluster)
            self.source.reduce(
                nesting.fields, structure.episode, lambda batch: nesting.layout(batch).rows, max
            )
            self._is_nested = True

    def replaced(self, **attributes: Any) -> Log:
        other = object.__new__(Log)
        other.__dict__.update(self.__dict__, **attributes)
        return other

    def filtered(self, fields: Sequence[Field], keep: Callable[[Batch], Flags]) -> Log:
        """The rows that `keep` marks, from these fields. It must keep or drop each episode whole."""
        return self.replaced(source=FilteredSource(self.source, fields, keep))

    @property
    def stands_for(self) -> Expr | float:
        """How many episodes each one stands for."""
        return 1.0 if self.sample_weight is None else self.sample_weight

    def direction(self, metric: str) -> int:
        """1 if more of the metric is better, and −1 if less is."""
        return -1 if metric in self.minimized else 1

    def discounted_length(self, steps: float) -> float:
        """The return of an episode that earns 1 in each of these steps."""
        return steps if self.discount == 1 else (1 - self.discount**steps) / (1 - self.discount)

    def single_reward(self, purpose: str) -> Reward:
        if len(self.rewards) != 1:
            raise InputError(f"{purpose} needs a log with one reward column.")
        return self.rewards[0]

    def needs(self, role: str, purpose: str) -> Field:
        if (field := getattr(self, role)) is None:
            raise InputError(f"{purpose} needs the {role} of each row: pass {role}= to Log.")
        return field  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        size = "read on demand"
        if isinstance(self.source, MemorySource):
            size = f"{self.source.batch.rows:,} rows"
        kind = "episodes" if self.structure.is_episodic else "bandit rows"
        if self.structure.cluster:
            kind += " in clusters"
        return f"Log({size}; {kind}; {', '.join(self.metrics)})"


def _field(spec: Column | None, role: str) -> Field | None:
    return None if spec is None else Field(as_name(spec), role)


def _sample_weights(field: Field | None) -> Expr | None:
    if field is None:
        return None
    return field_column(field, per_episode=True).checked(SMALLEST, 1e30, field, "must be above 0 and finite")


def _positive(name: str, value: float | None) -> float | None:
    return None if value is None else number_in(name, value, 0, math.inf, "()")


def _minimized(given: Any, metrics: Mapping[str, Any]) -> frozenset[str]:
    if isinstance(given, bool) or given is None:
        return frozenset(metrics if given else ())
    names = list(given) if isinstance(given, list | tuple | set) else [given]
    for name in names:
        one_of("A metric to minimize", name, metrics)
    return frozenset(names)


def _range(option: str, given: Any, name: str) -> Range | None:
    if given is not None and isinstance(given, Mapping):
        given = given.get(name)
    return None if given is None else pair(option, given)


def _metrics(specs: Any, step_ranges: Any, return_ranges: Any) -> dict[str, tuple[Reward, ...]]:
    """Each metric's reward, or its numerator and denominator."""
    if not isinstance(specs, Mapping):
        names = [field.column for field in Field.each(specs, "reward")]
        specs = {"reward": specs} if None in names else dict(zip(names, names, strict=True))
    if not specs:
        raise InputError("reward must name a column or give an array.")
    rewards: dict[str, Reward] = {}

    def reward(name: str, spec: Column) -> Reward:
        name = spec if isinstance(spec, str) else name
        if name in rewards and isinstance(spec, str) != (rewards[name].field.column is not None):
            raise InputError(f"{name!r} names both a reward array and a column. Rename the array.")
        if name not in rewards:
            field = Field(spec, "reward")
            step_range = _range("reward_range", step_ranges, name)
            return_range = _range("return_range", return_ranges, name)
            values = finite(field_column(field), field).checked(-1e100, 1e100, field, "must be within ±1e100")
            if step_range is not None:
                values = values.checked(*step_range, field, f"must be within reward_range {step_range}")
            rewards[name] = Reward(name, field, values, step_range, return_range)
        return rewards[name]

    def in_ratio(name: str) -> Reward:
        """It may name another metric, or a column."""
        spec = specs.get(name, name)
        return reward(name, name if isinstance(spec, Ratio) else spec)

    def parts(name: str, spec: Any) -> tuple[Reward, ...]:
        if isinstance(spec, Ratio):
            return in_ratio(spec.numerator), in_ratio(spec.denominator)
        return (reward(name, spec),)

    metrics = {name: parts(name, spec) for name, spec in specs.items()}
    for given in (step_ranges, return_ranges):
        for name in given if given is not None and isinstance(given, Mapping) else ():
            one_of("A range's column", name, rewards)
    return metrics


def _refuse_ambiguous_ratios(specs: Any, source: Source) -> None:
    if not isinstance(specs, Mapping):
        return
    ratios = [spec for spec in specs.values() if isinstance(spec, Ratio)]
    for name in (name for ratio in ratios for name in (ratio.numerator, ratio.denominator)):
        read = specs.get(name)
        if not (isinstance(read, str) and source.has(name)):
            continue
        if source.resolve(Field(name, "reward")) != source.resolve(Field(read, "reward")):
            raise InputError(
                f"In a Ratio, {name!r} could be that column or the metric that reads {read!r}. "
                "Rename the metric."
            )
