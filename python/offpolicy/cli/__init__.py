"""The `offpolicy` command."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

from ..errors import InputError, ReliabilityWarning
from ..tables import printable
from .codes import BAD_INPUT, INTERRUPTED


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("MPLBACKEND", "Agg")
    from cyclopts import CycloptsError

    from .commands import app

    try:
        with warnings.catch_warnings():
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
