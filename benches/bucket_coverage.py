"""How often the bootstrap over buckets covers, beside the bootstrap over units on the same logs.

    python benches/bucket_coverage.py [--trials 1000]

It uses 1,024 buckets, fewer than any real call does, so that the logs can be small and any harm is greater.
"""

import argparse
import warnings

import numpy as np
import offpolicy as op
from measure import print_table
from offpolicy.intervals import buckets

ROWS = 16_384
CLICK_RATE = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", op.ReliabilityWarning)
    table = []
    for spread in (0.5, 2.0):
        for name, count in (("units", ROWS), ("buckets", 1024)):
            buckets.BUCKETS = buckets.FEWEST_IN_A_SEGMENT = count
            ends = []
            for trial in range(trials):
                rng = np.random.default_rng(trial)
                weights = op.policies.Weights(rng.lognormal(-(spread**2) / 2, spread, ROWS))
                log = op.Log(reward=rng.random(ROWS) < CLICK_RATE)
                estimate = op.evaluate(log, weights, op.SNIPW(), interval="bootstrap", rng=trial)["SNIPW"]
                ends.append((estimate.low, estimate.high))
            low, high = np.transpose(ends)
            covered = np.mean((low <= CLICK_RATE) & (high >= CLICK_RATE))
            table.append(
                {"σ of log weights": spread, "Over": name, "Coverage": covered, "Width": np.mean(high - low)}
            )
    print_table(table)


if __name__ == "__main__":
    main()
