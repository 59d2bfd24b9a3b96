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
from typing import Any

import numpy as np

from ._types import Floats
from .errors import InputError

VERSION = 1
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


def save(path: PathLike, kind: str, document: dict[str, Any], arrays: dict[str, Floats]) -> None:
    shapes = {name: array.shape for name, array in arrays.items()}
    header = {"format": f"offpolicy {kind}", "version": VERSION, "arrays": shapes, **document}
    members = {"header.json": json.dumps(header).encode()}
    members |= {f"{name}.f64": array.astype("<f8").tobytes() for name, array in arrays.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {**members, "sha256": _digest(members.values())}.items():
            archive.writestr(name, content)
    write_atomically(path, buffer.getvalue())


@contextmanager
def loading(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Floats]]]:
    """Whatever goes wrong while the contents are taken apart means that the file is damaged."""
    name = repr(os.fspath(path))
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Nothing is compressed, so no member can be larger than the file.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it has been compressed")
            document = json.loads(archive.read("header.json"))
            if document["format"] != f"offpolicy {kind}":
                raise InputError(f"{name} holds an {document['format']}, not a {kind}.")
            if document["version"] != VERSION:
                raise InputError(
                    f"{name} has format version {document['version']}. Upgrade offpolicy to read it."
                )
            members = {key: archive.read(f"{key}.f64") for key in document["arrays"]}
            if archive.read("sha256") != _digest([archive.read("header.json"), *members.values()]):
                raise ValueError("it has been changed since it was saved")
            arrays = {
                key: np.frombuffer(members[key], "<f8").astype(np.float64).reshape(shape)
                for key, shape in document["arrays"].items()
            }
        yield document, arrays
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        OverflowError,
        RuntimeError,
    ) as error:
        raise InputError(f"{name} is damaged, or is no offpolicy {kind}: {error}.") from error
