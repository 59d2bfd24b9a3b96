"""Seeded inputs for the benchmarks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from offpolicy.datasets.sampling import draw_actions


def dense(shape: tuple[int, ...], actions: int, contrast: float = 1.0) -> dict[str, Any]:
    """A log with the target's distribution and a prediction for every action."""
    rng, rows = np.random.default_rng(0), int(np.prod(shape))
    logger, policy = (
        odds / odds.sum(1, keepdims=True) for odds in np.exp(contrast * rng.random((2, rows, actions)) * 2)
    )
    predictions = rng.random((rows, actions))
    action, propensity = draw_actions(logger, rng)
    reward = (rng.random(rows) < predictions[np.arange(rows), action]).astype(float)
    flat = {
        "reward": reward,
        "propensity": propensity,
        "action": action,
        "policy": policy,
        "predictions": predictions,
    }
    return {name: values.reshape(*shape, *values.shape[1:]) for name, values in flat.items()}


def columns(rows: int, seed: int = 0) -> tuple[Any, Any, Any]:
    """Rewards in [0, 1], propensities, and target probabilities whose weights have mean 1."""
    rng = np.random.default_rng(seed)
    propensity = rng.uniform(0.05, 0.4, rows)
    return rng.beta(2, 5, rows), propensity, propensity * rng.uniform(0, 2, rows)


def production(rows: int, seed: int = 0) -> pl.DataFrame:
    """Clicks and revenue, with text ids for 1,000 items and a user for every 20 rows."""
    rng, (reward, propensity, target) = np.random.default_rng([seed, 1]), columns(rows, seed)

    def ids(prefix: str, count: int) -> pl.Series:
        return prefix + pl.Series(rng.integers(count, size=rows)).cast(str)

    return pl.DataFrame(
        {
            "item": ids("item-", 1000),
            "user": ids(f"user-{seed}-", rows // 20),
            "click": (rng.random(rows) < 0.05).astype(np.int8),
            "revenue": reward,
            "p": propensity,
            "p_new": target,
        }
    )


def parquet_parts(folder: Path, parts: int, rows: int = 5_000_000) -> list[str]:
    paths = [folder / f"part-{part:03}.parquet" for part in range(parts)]
    for part, path in enumerate(paths):
        if not path.exists():
            production(rows, part).write_parquet(path)
    return list(map(str, paths))
