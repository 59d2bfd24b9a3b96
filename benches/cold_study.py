"""IEOE with a forest beside pyIEOE, each in a new process whose start and imports count.

python benches/cold_study.py [--seeds 100]
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import offpolicy as op
import polars as pl
from measure import DATA, PEERS, print_table, readable
from sklearn.linear_model import LogisticRegression

OURS = """
import sys, numpy as np, offpolicy as op
from sklearn.ensemble import RandomForestClassifier
data = dict(np.load(sys.argv[1]))
model = RandomForestClassifier(max_depth=6, min_samples_split=12)
log = op.Log(**{role: data[role] for role in ("reward", "propensity", "action", "context")})
seven = [op.IPW(), op.SNIPW(), op.DM(model), op.DR(model), op.SNDR(model)]
seven += [op.SwitchDR(model, 5), op.DRos(model, 100)]
op.ieoe(op.Task(log, data["policy"], float(data["truth"])), seven, seeds=int(data["seeds"]), rng=0)
"""
THEIRS = "import sys, numpy as np, jobs; jobs.pyieoe_study(**np.load(sys.argv[1]))()"


def save_inputs(path: Path, seeds: int) -> None:
    table = pl.read_csv(DATA / "uci" / "optdigits.csv").to_numpy()
    bandit = op.datasets.ClassificationBandit(table[:, :-1], table[:, -1], rng=0)
    logger, policy = (
        bandit.policy(LogisticRegression(C=100, max_iter=10_000), share) for share in (0.9, 0.8)
    )
    action, propensity = op.datasets.sampling.draw_actions(logger, np.random.default_rng(0))
    log = {"reward": (action == bandit.labels).astype(int), "propensity": propensity, "action": action}
    study = {"policy": policy, "truth": bandit.value(policy), "seeds": seeds, "model": "forest"}
    np.savez(path, context=bandit.features, **log, **study)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    table = []
    with tempfile.TemporaryDirectory() as folder:
        save_inputs(inputs := Path(folder) / "inputs.npz", parser.parse_args().seeds)
        for name, python, code in (("offpolicy", sys.executable, OURS), ("pyIEOE", PEERS, THEIRS)):
            start, cpu = time.perf_counter(), cpu_of_children()
            command = [python, "-W", "ignore", "-c", code, inputs]
            subprocess.run(command, cwd=Path(__file__).parent / "peers", check=True, capture_output=True)
            seconds = time.perf_counter() - start
            table.append(
                {"Library": name, "Time": readable(seconds), "CPU": readable(cpu_of_children() - cpu)}
            )
    print_table(table)


if __name__ == "__main__":
    main()
