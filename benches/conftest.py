"""One fixture both checks agreement with a rival and times it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from measure import PEERS, best_time, peak_heap, print_table, readable

ROWS = []


class Race:
    def __init__(self, benchmark, folder):
        self.benchmark, self.folder = benchmark, folder

    def ours(self, work, call, per=1, seconds=1.0, rounds=3):
        """`per` divides the time, for work that the rivals do less of."""
        once, self.answer = best_time(call, 0, 1)
        self.benchmark.pedantic(call, rounds=int(np.clip(seconds / once, rounds, 2000)))
        self.seconds = self.benchmark.stats.stats.min / per
        self.row = {"Work": work, "Ours": readable(self.seconds), "Our MB": f"{peak_heap(call):.0f}"}
        ROWS.append(self.row)
        return self.answer

    def _record(self, name, seconds, megabytes, answer, tolerance):
        if tolerance is not None:
            np.testing.assert_allclose(np.ravel(self.answer)[: np.size(answer)], np.ravel(answer), tolerance)
        if "Rival" in self.row:
            self.row = {}
            ROWS.append(self.row)
        ratio = seconds / self.seconds
        self.row |= {"Rival": name, "Theirs": readable(seconds), "Their MB": f"{megabytes:.0f}"}
        self.row["Ratio"] = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x"

    def rival(self, name, *settings, tolerance=1e-9, rounds=3):
        """The fastest of the `settings` counts."""
        timings = [(*best_time(call, rounds=rounds), call) for call in settings]
        seconds, answer, call = min(timings, key=lambda timing: timing[0])
        self._record(name, seconds, peak_heap(call), answer, tolerance)

    def peer(self, name, job, inputs, tolerance=1e-9, per=1):
        if not PEERS.exists():
            pytest.skip("The peers are not installed: run `sh benches/peers/make-env .peers`.")
        np.savez(self.folder / "inputs.npz", **inputs)
        command = [PEERS, Path(__file__).parent / "peers" / "jobs.py", job, self.folder / "inputs.npz"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert not done.returncode, done.stderr[-2000:]
        seconds, megabytes, answer = json.loads(done.stdout.splitlines()[-1])
        self._record(name, seconds / per, megabytes, answer, tolerance)

    def remark(self, text):
        self.row["Note"] = text


@pytest.fixture
def race(benchmark, tmp_path):
    return Race(benchmark, tmp_path)


def pytest_terminal_summary(terminalreporter):
    if ROWS:
        print_table(ROWS, terminalreporter.write_line)
