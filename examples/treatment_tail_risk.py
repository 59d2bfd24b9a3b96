"""A strong dose helps on average. What does it do to the worst tenth of patients? Simulated."""

import numpy as np
import offpolicy as op

rng, patients = np.random.default_rng(0), 20_000
strong = rng.random(patients) < 0.5
reacts = strong & (rng.random(patients) < 0.08)
gain = np.clip(rng.normal(np.where(reacts, -6, np.where(strong, 4, 2)), 1), -10, 10)

log = op.Log(reward=gain, propensity=0.5, action=strong.astype(int), reward_range=(-10, 10))
doses = {"mild": op.Deterministic(0), "strong": op.Deterministic(1)}
print(op.distribution(log, doses["strong"]).bounds([op.Mean(), op.CVaR(0.1), op.risk.ProbabilityBelow(0)]))

on_average, in_the_tail = (
    op.compare(log, doses, baseline="mild", statistic=statistic, interval="guaranteed")["strong"]
    for statistic in (op.Mean(), op.CVaR(0.1))
)
print(f"The strong dose is {on_average.verdict} on average, and {in_the_tail.verdict} for the worst tenth.")
