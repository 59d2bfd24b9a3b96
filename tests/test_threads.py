"""Signals, threads, forks, kills and memory limits."""

import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import offpolicy as op
import pytest
from logs import numbers, weighted

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These use Linux's signals and limits.")

PRELUDE = """
import numpy as np, offpolicy as op
rewards = np.random.default_rng(0).random(1_000_000)
log = op.Log(reward=rewards, propensity=0.5, reward_range=(0, 1))
"""


def start(code):
    """Returns once the child has printed a line."""
    child = subprocess.Popen(
        [sys.executable, "-uc", PRELUDE + code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert child.stdout.readline(), child.stderr.read()
    return child


@pytest.mark.parametrize(
    "call",
    [
        "op.evaluate(log, 0.5, interval='bootstrap', resamples=10**7)",
        "op.distribution(log, 0.5).bounds(op.CVaR(0.1), method='bootstrap', resamples=10**7)",
        "op.distribution(log, 0.5).bounds(op.Entropy(), method='bootstrap', resamples=10**7)",
        "op.ieoe(op.Task(log, 0.5, 0.5), op.IPW(), seeds=10**6)",
    ],
)
def test_ctrl_c_stops_a_call_that_would_take_minutes(call):
    with start(f"print('ready')\n{call}") as child:
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in child.communicate(timeout=20)[1]
        finally:
            child.kill()


def results(_=None):
    rng = np.random.default_rng(0)
    log, policy = weighted(rng.exponential(size=200_000), rng.random(200_000), reward_range=(0, 1))
    found = op.distribution(log, policy)
    parts = (
        op.evaluate(log, policy, interval="bootstrap", resamples=100, rng=0),
        op.evaluate(log, policy, interval="guaranteed"),
        found.bounds(op.CVaR(0.1)),
        found.bounds(op.Variance(), method="bootstrap", resamples=100, rng=0),
    )
    return [numbers(part).tolist() for part in parts]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_give_the_same_bits():
    expected = results()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(results, range(4))) == [expected] * 4
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(results, range(2)).get(60) == [expected] * 2
    try:
        for count in (1, 5):
            op.set_threads(count)
            assert (op.get_threads(), results()) == (count, expected)
    finally:
        op.set_threads(0)


def test_a_kill_while_saving_leaves_the_old_file(tmp_path):
    path = tmp_path / "summary"
    op.summarize(*weighted([1, 1], [0, 1])).save(path)
    stall = "import os, time; os.fsync = lambda _: (print('written'), time.sleep(60))"
    with start(f"{stall}\nop.summarize(log, 0.5).save({str(path)!r})") as child:
        child.kill()
    assert op.Summary.load(path).rows == 2


def test_limits_refuse_before_memory_runs_out():
    code = """
import resource
from sklearn.linear_model import Ridge
context = np.broadcast_to(np.int8(0), (10**6, 4000))
wide = op.Log(reward=rewards, propensity=0.5, action=rewards > 0.5, context=context)
op.evaluate(log, 0.5, by=np.arange(10**6) % 2)
used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
for call in (
    lambda: op.evaluate(log, 0.5, by=np.arange(10**6) % 10**4, interval='bootstrap', resamples=10**6),
    lambda: op.evaluate(log, {k: 0.001 * k for k in range(1, 100)}, by=np.arange(10**6) // 2),
    lambda: op.evaluate(wide, op.Uniform(2), op.DR(Ridge())),
    lambda: op.evaluate(log, 0.5, resamples=10**12),
    lambda: op.ieoe(op.Task(log, 0.5, 0.5), op.IPW(), sample_size=10**12),
):
    try:
        call()
    except op.InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 5, done.stderr


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, offpolicy; print(*{'polars', 'scipy', 'sklearn', 'matplotlib', 'pandas', "
        "'rich'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()


def test_the_callers_arrays_are_neither_copied_nor_changed(rng):
    import tracemalloc

    rewards, propensity = rng.random(10**6), np.full(10**6, 0.5)
    rewards.flags.writeable = propensity.flags.writeable = False
    tracemalloc.start()
    op.evaluate(op.Log(reward=rewards, propensity=propensity), propensity)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rewards.nbytes / 10
