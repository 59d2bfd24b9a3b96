"""Saved files: a ZIP archive of one JSON document and NumPy arrays, written atomically. No pickle."""

from __future__ import annotations

import io
import json
import os
import secrets
import zipfile
from collections.abc import Iterator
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


def save(path: PathLike, kind: str, document: dict[str, Any], arrays: dict[str, Floats]) -> None:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        shapes = {name: array.shape for name, array in arrays.items()}
        archive.writestr(
            "header.json",
            json.dumps({"format": f"offpolicy {kind}", "version": VERSION, "arrays": shapes, **document}),
        )
        for name, array in arrays.items():
            archive.writestr(f"{name}.f64", array.astype("<f8").tobytes())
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
            arrays = {
                key: np.frombuffer(archive.read(f"{key}.f64"), "<f8", -1).astype(np.float64).reshape(shape)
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
