"""Saved files, which hold no code."""

from .archive import PathLike, Saved, blaming, opening, read_bytes, save, write_atomically
from .codec import stored

__all__ = ["PathLike", "Saved", "blaming", "opening", "read_bytes", "save", "stored", "write_atomically"]
