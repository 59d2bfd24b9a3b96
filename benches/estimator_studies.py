"""The IEOE paper's OptDigits study, and an A/B study on the Open Bandit Dataset."""

from __future__ import annotations

from typing import Any

import numpy as np
import offpolicy as op
from measure import DATA, FIGURES, print_table
from scipy.stats import loguniform, randint
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

#: AU-CDF(0.001) and CVaR(0.7), as pyIEOE publishes them.
PUBLISHED = {
    "IPW": (0.000925, 0.000209),
    "SNIPW": (0.000839, 0.000524),
    "DM": (0.0, 0.463),
    "DR": (0.000230, 0.0267),
    "SNDR": (0.000346, 0.0203),
    "SwitchDR": (0.000266, 0.0264),
    "DRos": (0.000266, 0.0264),
}


def seven(model: Any, clip: float | op.Tuned) -> list[op.Estimator]:
    tuned = op.Tuned()
    modelled = [
        op.DM(model),
        op.DR(model, clip),
        op.SNDR(model),
        op.SwitchDR(model, tuned),
        op.DRos(model, tuned),
    ]
    return [op.IPW(clip), op.SNIPW(), *modelled]


def optdigits() -> None:
    table = np.loadtxt(DATA / "uci" / "optdigits.csv", delimiter=",", skiprows=1)
    bandit = op.datasets.ClassificationBandit(table[:, :-1], table[:, -1], evaluation_share=0.7, rng=0)
    linear = LogisticRegression(C=100, max_iter=10_000)
    forest = RandomForestClassifier(100, max_depth=10, min_samples_split=5, random_state=0)
    log = bandit.log(bandit.policy(linear, 0.9))
    targets = [(linear, 0.8), (linear, 0.2), (linear, 0), (forest, 0.8), (forest, 0.2)]
    model = op.Choice(
        LogisticRegression(C=loguniform(1e-3, 1e3), max_iter=10_000),
        RandomForestClassifier(100, max_depth=randint(2, 11), min_samples_split=randint(5, 21)),
        HistGradientBoostingClassifier(
            max_iter=100,
            learning_rate=loguniform(1e-4, 0.1),
            max_depth=randint(2, 11),
            min_samples_leaf=randint(5, 21),
        ),
    )
    study = op.ieoe(
        [bandit.task(log, bandit.policy(*own)) for own in targets],
        [*seven(model, op.Tuned()), op.estimators.OptimalBaseline(), op.Auto(model)],
        seeds=500,
        rng=0,
    )
    areas, tails = study.au_cdf(0.001), study.cvar(0.7)
    print_table(
        [
            {
                "Estimator": name,
                "AU-CDF": areas[name],
                "published": PUBLISHED.get(name, ("", ""))[0],
                "CVaR": tails[name],
                "published ": PUBLISHED.get(name, ("", ""))[1],
            }
            for name in areas
        ]
    )
    study.plot(z_max=0.001).figure.savefig(FIGURES / "optdigits.png", dpi=100)


def open_bandit() -> None:
    for campaign in ("men", "women"):
        tasks = op.ab_tasks(*op.datasets.open_bandit(DATA / "obd", campaign))
        model = LogisticRegression(C=loguniform(1e-2, 1e2), max_iter=1000)
        print(f"\nOpen Bandit Dataset, {campaign}\n{op.ieoe(tasks, seven(model, np.inf), seeds=200, rng=0)}")


if __name__ == "__main__":
    optdigits()
    open_bandit()
