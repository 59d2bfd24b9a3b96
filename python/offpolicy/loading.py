"""Opening whatever was saved."""

from __future__ import annotations

from typing import Any

from . import storage
from .old_pickles import migrated
from .study import Study
from .summary import Summary

#: Every pickle since protocol 2 starts with this byte, and no ZIP archive does.
_PICKLE = b"\x80"


def load(path: storage.PathLike) -> Any:
    """Opens a result, summary or study that `save` wrote, in this version or an earlier one.

    It also reads results that 0.1.0 and 0.2.0 pickled, without running any of the pickle's code.
    """
    content = storage.read_bytes(path)
    if content.startswith(_PICKLE):
        return migrated(path, content)
    with storage.opening(path) as saved:
        if saved.kind == "summary":
            return Summary.from_saved(saved)
        return Study.from_saved(saved) if saved.kind == "study" else saved.content()
