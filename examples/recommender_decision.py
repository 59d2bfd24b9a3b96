"""Should we ship a new recommender? Two candidates, on a simulated log whose users return."""

import numpy as np
import offpolicy as op
import polars as pl

rng, rows = np.random.default_rng(0), 200_000
items, rates = np.array(["news", "sport", "music"]), np.array([0.04, 0.05, 0.08])
user, shown = rng.integers(20_000, size=rows), rng.integers(3, size=rows)
appetite = rng.gamma(2, 0.5, 20_000)[user]
clicks = pl.DataFrame(
    {
        "user": user,
        "device": np.where(user % 3, "phone", "desktop"),
        "item": items[shown],
        "click": rng.random(rows) < rates[shown] * appetite,
    }
)

log = op.Log(clicks, reward="click", propensity=1 / 3, action="item", cluster="user")
candidates = {
    "more music": op.PolicyTable({"item": items, "probability": [0.1, 0.2, 0.7]}),
    "more news": op.PolicyTable({"item": items, "probability": [0.6, 0.2, 0.2]}),
}
lifts = op.compare(log, candidates, relative=True)
print(lifts)
print(op.compare(log, {lifts.ranking[0]: candidates[lifts.ranking[0]]}, by="device"))
