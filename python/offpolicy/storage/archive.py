"""Saved files: a ZIP archive of one JSON document and NumPy arrays, written atomically. No pickle."""

from __future__ import annotations

import hashlib
import io
import json
import os
import secrets
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._types import Array
from ..errors import InputError
from . import codec

VERSION = 2
PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """A kill at any moment leaves the old file or the new one, whole."""
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def _digest(members: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(members)).hexdigest().encode()


def save(path: PathLike, kind: str, content: Any) -> None:
    arrays: list[Array] = []
    encoded = codec.encode(content, arrays)
    header = {"format": f"offpolicy {kind}", "version": VERSION, "arrays": len(arrays), "content": encoded}
    members = {"header.json": json.dumps(header).encode()}
    for place, array in enumerate(arrays):
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[f"{place}.npy"] = buffer.getvalue()
    members["sha256"] = _digest(members.values())
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    write_atomically(path, buffer.getvalue())


class Saved(NamedTuple):
    """A file that is whole."""

    #: "result", "summary" or "study".
    kind: str
    version: int
    header: dict[str, Any]
    members: dict[str, bytes]

    def content(self) -> Any:
        """What `save` was given."""
        files = (io.BytesIO(self.members[f"{place}.npy"]) for place in range(self.header["arrays"]))
        return codec.decode(self.header["content"], [np.load(file, allow_pickle=False) for file in files])

    def version_1_arrays(self) -> dict[str, Array]:
        return {
            name: np.frombuffer(self.members[f"{name}.f64"], "<f8").astype(np.float64).reshape(shape)
            for name, shape in self.header["arrays"].items()
        }


#: What goes wrong while a damaged file is taken apart.
_SYMPTOMS = (
    zipfile.BadZipFile,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    OverflowError,
    RuntimeError,
)


def read_bytes(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {os.fspath(path)!r}: {error.strerror}.") from error


@contextmanager
def blaming(path: PathLike, kind: str, *symptoms: type[Exception]) -> Iterator[None]:
    """Whatever goes wrong while the contents are taken apart means that the file is damaged."""
    caught: tuple[type[Exception], ...] = (*_SYMPTOMS, *symptoms)
    try:
        yield
    except InputError:
        raise
    except caught as error:
        raise InputError(f"{os.fspath(path)!r} is damaged, or is no offpolicy {kind}: {error}.") from error


@contextmanager
def opening(path: PathLike, kind: str | None = None) -> Iterator[Saved]:
    """Refuses a file that is damaged, too new, or not of this `kind`."""
    name = repr(os.fspath(path))
    with blaming(path, kind or "file"), zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
        # Nothing is compressed, so no member can be larger than the file.
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it has been compressed")
        members = {member: archive.read(member) for member in archive.namelist()}
        header = json.loads(members["header.json"])
        saved = Saved(header["format"].removeprefix("offpolicy "), header["version"], header, members)
        if kind is not None and saved.kind != kind:
            raise InputError(f"{name} holds an {header['format']}, not a {kind}.")
        if saved.version not in range(1, VERSION + 1):
            raise InputError(f"{name} has format version {saved.version}. Upgrade offpolicy to read it.")
        if members.pop("sha256") != _digest(members.values()):
            raise ValueError("it has been changed since it was saved")
        yield saved
