"""Timing and memory. The peers' environment imports this too."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

DATA = Path(os.environ.get("OFFPOLICY_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEERS = Path(os.environ.get("OFFPOLICY_PEERS", Path(__file__).parents[1] / ".peers")) / "bin" / "python"
FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def best_time(call: Callable[[], Any], seconds: float = 1.0, rounds: int = 3) -> tuple[float, Any]:
    """The least time over `rounds` calls or `seconds`, whichever takes longer; and the answer."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < rounds or time.perf_counter() < end:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def heap() -> float:
    """Resident megabytes that no file backs, on Linux."""
    with contextlib.suppress(OSError):
        return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    return float("nan")


def peak_heap(call: Callable[[], Any]) -> float:
    """The megabytes that a call adds to the heap at its peak, sampled each millisecond."""
    gc.collect()
    with contextlib.suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)
    seen, done = [heap()], threading.Event()

    def watch() -> None:
        while not done.wait(0.001):
            seen.append(heap())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return max(*seen, heap()) - seen[0]


def readable(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def print_table(rows: list[dict[str, Any]], write: Callable[[str], Any] = print) -> None:
    """As Markdown."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    write("")
    for cells in (names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)):
        write("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |")
