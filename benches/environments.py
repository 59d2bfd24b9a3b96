"""Logs from the environments of Gymnasium and ICU-Sepsis, with their true values.

They need `pip install gymnasium` and `pip install --no-deps icu-sepsis`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib.metadata import distribution
from typing import Any

import gymnasium
import numpy as np
import offpolicy as op
from offpolicy.datasets.sampling import draw_actions, mixed
from offpolicy.risk.cdf import StepCDF
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Table:
    """An environment's own table. Each array is (states, actions, outcomes)."""

    chances: Any
    following: Any
    rewards: Any
    ends: Any
    starts: Any

    @cached_property
    def moves(self) -> Any:
        """From pairs to the states in which an episode goes on."""
        states, actions, outcomes = self.chances.shape
        pairs = np.arange(states * actions).repeat(outcomes)
        entries = ((self.chances * ~self.ends).ravel(), (pairs, self.following.ravel()))
        moves = sparse.csr_array(entries, shape=(states * actions, states))
        moves.eliminate_zeros()
        return moves

    @cached_property
    def mean_rewards(self) -> Any:
        return (self.chances * self.rewards).sum(2)

    def action_values(self, values: Any, discount: float) -> Any:
        return self.mean_rewards + discount * (self.moves @ values).reshape(len(values), -1)

    def value(self, policy: Any, discount: float, horizon: int) -> float:
        values = np.zeros(len(self.starts))
        for _ in range(horizon):
            values = (policy * self.action_values(values, discount)).sum(1)
        return float(self.starts @ values)

    def best_actions(self, discount: float, allowed: Any = True) -> Any:
        """A deterministic policy that is optimal among the `allowed` actions."""
        values = np.zeros(len(self.starts))
        for _ in range(2000):
            q = np.where(allowed, self.action_values(values, discount), -np.inf)
            values = q.max(1)
        return np.eye(q.shape[1])[q.argmax(1)]

    def play(self, policy: Any, episodes: int, steps: int, rng: np.random.Generator) -> dict[str, Any]:
        live = np.arange(episodes)
        states = rng.choice(len(self.starts), episodes, p=self.starts)
        rows = []
        for step in range(steps):
            actions, propensities = draw_actions(policy[states], rng)
            move = (states, actions, draw_actions(self.chances[states, actions], rng)[0])
            following, ends = self.following[move], self.ends[move]
            rows.append(
                (
                    live,
                    np.full(len(live), step),
                    states,
                    actions,
                    propensities,
                    self.rewards[move],
                    following,
                    ends,
                )
            )
            live, states = live[~ends], following[~ends]
            if not len(live):
                break
        return _by_episode(rows)


def _by_episode(rows: list[tuple[Any, ...]]) -> dict[str, Any]:
    names = ("episode", "step", "state", "action", "propensity", "reward", "next_state", "ended")
    columns = list(map(np.concatenate, zip(*rows, strict=True)))
    order = np.argsort(columns[0], kind="stable")
    return {name: column[order] for name, column in zip(names, columns, strict=True)}


def log_of(columns: dict[str, Any], **options: Any) -> op.Log:
    roles = {name: name for name in ("reward", "propensity", "action", "episode", "step")}
    roles |= {"context": "state", "next_context": "next_state", "terminated": "ended"}
    return op.Log(columns, **roles | options)


@dataclass(frozen=True, eq=False)
class Problem:
    table: Table
    logger: Any
    target: Any
    episodes: int
    horizon: int
    discount: float = 1.0
    #: The log stops its episodes after this many steps, if before the horizon.
    cut_at: int | None = None

    @cached_property
    def truth(self) -> float:
        return self.table.value(self.target, self.discount, self.horizon)

    @property
    def policy(self) -> op.PolicyTable:
        return op.PolicyTable.from_array(self.target)

    def columns(self, rng: np.random.Generator) -> dict[str, Any]:
        return self.table.play(self.logger, self.episodes, self.cut_at or self.horizon, rng)

    def log(self, columns: dict[str, Any], **options: Any) -> op.Log:
        return log_of(columns, horizon=self.horizon, discount=self.discount, **options)


def _toy_text(name: str, **options: Any) -> Table:
    environment = gymnasium.make(name, **options).unwrapped
    listed = [
        [environment.P[state][action] for action in sorted(environment.P[state])]
        for state in sorted(environment.P)
    ]
    most = max(len(outcomes) for line in listed for outcomes in line)
    padded = np.array(
        [[[*outcomes, *[(0, 0, 0, 0)] * (most - len(outcomes))] for outcomes in line] for line in listed],
        float,
    )
    chances, following, rewards, ends = np.moveaxis(padded, 3, 0)
    return Table(chances, following.astype(int), rewards, ends == 1, environment.initial_state_distrib)


def _around_the_optimum(table: Table, logger_epsilon: float, horizon: int, discount: float = 1.0) -> Problem:
    best = table.best_actions(0.99)
    return Problem(table, mixed(best, 1 - logger_epsilon), mixed(best, 0.9), 1000, horizon, discount)


@cache
def lake(size: str, horizon: int) -> Problem:
    return _around_the_optimum(_toy_text("FrozenLake-v1", map_name=size, is_slippery=True), 0.4, horizon)


@cache
def taxi() -> Problem:
    name = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
    return _around_the_optimum(_toy_text(name), 0.5, 100, 0.99)


def common_actions(policy: Any) -> Any:
    """Those with a probability of 0.05 or more, or else the likeliest."""
    return policy >= np.minimum(policy.max(1, keepdims=True), 0.05)


@cache
def sepsis() -> Problem:
    """The target follows the clinicians half the time, and else takes the best of their common actions."""
    arrays = np.load(distribution("icu-sepsis").locate_file("icu_sepsis/envs/assets/dynamics.npz"))
    chances, clinicians = arrays["tx_mat"], arrays["expert_policy"]
    # Keeping only the possible outcomes makes drawing them quicker.
    following = np.argsort(-chances, axis=2, kind="stable")[..., : (chances > 0).sum(2).max()]
    chances, rewards = (np.take_along_axis(each, following, 2) for each in (chances, arrays["r_mat"]))
    is_final = clinicians.sum(1) == 0
    table = Table(chances, following, rewards, is_final[following], arrays["d_0"])
    clinicians[is_final] = 1 / clinicians.shape[1]
    return Problem(
        table, clinicians, (clinicians + table.best_actions(1.0, common_actions(clinicians))) / 2, 5000, 500
    )


CART_COLUMNS = ["x", "speed", "angle", "spin"]
CART_STEPS = 500
CART_DISCOUNT = 0.99


def cart_rule(angle: Any, spin: Any, epsilon: float) -> Any:
    return mixed(np.eye(2)[np.asarray(angle + 0.3 * spin > 0, int)], 1 - epsilon)


def cart_columns(epsilon: float, episodes: int, rng: np.random.Generator) -> dict[str, Any]:
    """The first episode of each of Gymnasium's carts."""
    carts = gymnasium.make_vec("CartPole-v1", episodes, vectorization_mode="vector_entry_point")
    states, _ = carts.reset(seed=int(rng.integers(2**31)))
    is_live = np.ones(episodes, bool)
    rows = []
    for step in range(CART_STEPS):
        actions, propensities = draw_actions(cart_rule(states[:, 2], states[:, 3], epsilon), rng)
        following, rewards, ends, _, _ = carts.step(actions)
        row = (
            np.arange(episodes),
            np.full(episodes, step),
            states,
            actions,
            propensities,
            rewards,
            following,
            ends,
        )
        rows.append(tuple(column[is_live] for column in row))
        is_live &= ~ends
        states = following
    columns = _by_episode(rows)
    columns |= zip(CART_COLUMNS, columns.pop("state").T.astype(float), strict=True)
    columns |= zip(
        [f"next_{name}" for name in CART_COLUMNS], columns.pop("next_state").T.astype(float), strict=True
    )
    return columns


def cart_log(rng: np.random.Generator) -> op.Log:
    following = [f"next_{name}" for name in CART_COLUMNS]
    columns = cart_columns(0.7, 200, rng)
    return log_of(
        columns, context=CART_COLUMNS, next_context=following, horizon=CART_STEPS, discount=CART_DISCOUNT
    )


def cart_policy() -> op.policies.FunctionPolicy:
    def rule(frame: Any) -> Any:
        return cart_rule(frame["angle"].to_numpy(), frame["spin"].to_numpy(), 0.4)

    return op.policies.FunctionPolicy(rule, ["angle", "spin"])


@cache
def cart_truth(episodes: int = 20_000) -> float:
    columns = cart_columns(0.4, episodes, np.random.default_rng(0))
    return float(columns["reward"] @ CART_DISCOUNT ** columns["step"] / episodes)


def _optimal_sepsis() -> Problem:
    problem = sepsis()
    return replace(problem, target=problem.table.best_actions(1.0))


PROBLEMS = {
    "Lake 20": partial(lake, "4x4", 20),
    "Lake 100": partial(lake, "8x8", 100),
    "Lake 500": partial(lake, "8x8", 500),
    "Taxi": taxi,
    "Sepsis": sepsis,
    "Sepsis, cut at 20": lambda: replace(sepsis(), cut_at=20),
    "Sepsis, optimal policy": _optimal_sepsis,
}


@cache
def named(name: str) -> Problem:
    return PROBLEMS[name]()


@cache
def sepsis_policies() -> tuple[dict[int, op.PolicyTable], list[float]]:
    """From the worst of the clinicians' common actions half the time, to the best three times in four."""
    problem = sepsis()
    clinicians = problem.logger
    best = 2 * problem.target - clinicians
    reversed_table = replace(problem.table, rewards=-problem.table.rewards)
    worst = reversed_table.best_actions(1.0, common_actions(clinicians))
    tables = [
        (1 - share) * clinicians + share * other
        for share, other in [(0.5, worst), (0.25, worst), (0, best), (0.25, best), (0.5, best), (0.75, best)]
    ]
    truths = [problem.table.value(table, 1.0, problem.horizon) for table in tables]
    return dict(enumerate(map(op.PolicyTable.from_array, tables))), truths


@cache
def taxi_returns() -> StepCDF:
    problem = taxi()
    fresh = problem.table.play(problem.target, 400_000, problem.horizon, np.random.default_rng(0))
    returns = np.bincount(fresh["episode"], fresh["reward"] * problem.discount ** fresh["step"])
    return StepCDF(np.sort(returns.round(10)), np.ones(len(returns)))
