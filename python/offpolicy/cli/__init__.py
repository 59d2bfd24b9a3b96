"""The `offpolicy` command."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import InputError, ReliabilityWarning
from ..tables import printable
from .codes import BAD_INPUT, INTERRUPTED


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """By default SIGTERM ends Python at once, which would leave working copies of files behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("MPLBACKEND", "Agg")
    from cyclopts import CycloptsError

    from . import commands, deciding  # noqa: F401  They add themselves to the app.
    from .app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a letter shows its code.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _ending_cleanly(), warnings.catch_warnings():
            # Each command gives its own verdict.
            warnings.simplefilter("ignore", ReliabilityWarning)
            command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            return int(command(*bound.args, **bound.kwargs) or 0)
    except (InputError, CycloptsError, MemoryError) as error:
        message = "\n".join(map(printable, str(error).splitlines())) or "There is not enough memory."
        print(f"error: {message}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
