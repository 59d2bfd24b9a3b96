"""How many cores the kernels use."""

from . import _core
from .errors import whole_number


def set_threads(count: int) -> None:
    """Sets the number of threads; 0 means `RAYON_NUM_THREADS`, or every core. No result depends on it."""
    _core.set_threads(whole_number("count", count, 0, 4096))
