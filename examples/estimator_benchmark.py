"""Which estimator is safest when its hyperparameters are picked carelessly?"""

import offpolicy as op
from scipy.stats import loguniform, randint
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

tasks = [op.datasets.synthetic_bandit(2000, logger=-2, target=greed, rng=0) for greed in (0, 3, 10)]
model = op.Choice(
    LogisticRegression(C=loguniform(1e-3, 1e3)), DecisionTreeRegressor(max_depth=randint(2, 11))
)
estimators = [op.IPW(clip=loguniform(1, 100)), op.SNIPW(), op.DM(model), op.DR(model), op.SwitchDR(model)]

study = op.ieoe(tasks, estimators, seeds=60, n_jobs=1, rng=0)
print(study)
print(study.sensitivity())
study.plot().figure.savefig("estimator-errors.png")
