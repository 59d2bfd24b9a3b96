"""The Open Bandit Dataset (Saito, Aihara, Matsutani and Narita; ZOZO), from a downloaded folder."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import InputError, one_of
from ..log import Log
from ..policies import Policy, PolicyTable, Uniform

_ITEMS = {"all": 80, "men": 34, "women": 46}


def open_bandit(
    folder: str | os.PathLike[str], campaign: str = "men"
) -> tuple[dict[str, Log], dict[str, Policy]]:
    """The logs and the policies of the `"random"` and `"bts"` arms, ready for `ab_tasks`.

    The files are `ARM/CAMPAIGN/CAMPAIGN.csv`, as published, or `ARM_CAMPAIGN.csv`. The Thompson policy is
    `bts_policy_CAMPAIGN.csv` (item_id, position, probability), or else its log's frequencies by position.
    """
    import polars as pl

    one_of("campaign", campaign, _ITEMS)
    root = Path(folder)
    paths = {}
    for arm in ("random", "bts"):
        places = [root / arm / campaign / f"{campaign}.csv", root / f"{arm}_{campaign}.csv"]
        if not (matches := [path for path in places if path.exists()]):
            raise InputError(f"Neither {places[0]} nor {places[1]} exists.")
        paths[arm] = matches[0]
    context = [f"user_feature_{index}" for index in range(4)]
    logs = {
        arm: Log(
            path,
            reward="click",
            propensity="propensity_score",
            action="item_id",
            position="position",
            context=context,
            actions=range(_ITEMS[campaign]),
            reward_range=(0, 1),
            min_propensity=1 / _ITEMS[campaign] if arm == "random" else None,
        )
        for arm, path in paths.items()
    }
    if (table := root / f"bts_policy_{campaign}.csv").exists():
        thompson = PolicyTable(table)
    else:
        counts = (
            pl.scan_csv(paths["bts"], glob=False)
            .group_by("item_id", "position")
            .len()
            .sort("item_id", "position")
        )
        thompson = PolicyTable(
            counts.select(
                "item_id", "position", probability=pl.col("len") / pl.col("len").sum().over("position")
            ).collect()
        )
    return logs, {"random": Uniform(_ITEMS[campaign]), "bts": thompson}
