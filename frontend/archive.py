"""The container of saved results, a zip file of JSON and plain arrays, and writes that are all or nothing."""

from __future__ import annotations

import io
import json
import math
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from hymkit.algebra.errors import HymkitError, InputError

FORMAT, VERSION = "hymkit", 1
UNFINISHED = ".*.unfinished"  # the files that a killed writer leaves behind
_DOCUMENT = "result.json"

Location = str | os.PathLike[str]
Document = dict[str, Any]


class StorageError(HymkitError):
    """A file cannot be read or written."""


class FormatError(StorageError):
    """A file is damaged, of another kind or from a later release; or the format cannot hold a result."""


class FolderError(StorageError):
    """A folder holds another model's run, or another process is writing it."""


def as_path(path: Location) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a path, found {path!r:.80}.")
    return Path(path).expanduser()


@contextmanager
def accessing(path: Path, verb: str) -> Iterator[None]:
    """Say which file the operating system refused."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Could not {verb} {path}: {error.strerror or error}. What was saved before is unchanged, so put "
            "that right and repeat the call."
        ) from error


def read_bytes(path: Location) -> bytes:
    with accessing(as_path(path), "read"):
        return as_path(path).read_bytes()


def write_atomically(path: Location, data: bytes | str) -> None:
    """Whenever the writer stops, the file is the old one or the whole new one. Text is UTF-8."""
    target = Path(os.path.realpath(as_path(path)))
    draft = target.parent / UNFINISHED.replace("*", uuid.uuid4().hex)
    with accessing(target, "write"):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb") as file:
                file.write(data.encode(errors="replace") if isinstance(data, str) else data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def header() -> Document:
    return {"format": FORMAT, "version": VERSION, "hymkit": version("hymkit")}


def require_readable(document: Any, name: str) -> None:
    """Refuse a JSON document that does not begin with a `header` of this release or an earlier one."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FormatError(f"Expected a file that hymkit saved, but {name} is of another format.")
    if type(document.get("version")) is not int or not 1 <= document["version"] <= VERSION:
        raise FormatError(
            f"Expected format version at most {VERSION}, but {name} has version "
            f"{document.get('version')!r:.20}, from hymkit {document.get('hymkit')!s:.20}. Upgrade hymkit."
        )


def pack(document: Mapping[str, Any]) -> bytes:
    """Arrays, and numbers that JSON lacks, become {"array": member}. Equal documents give equal bytes."""
    arrays: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Mapping):
            return {key: plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        if isinstance(value, np.ndarray | complex) or (isinstance(value, float) and not math.isfinite(value)):
            arrays[member := f"arrays/{len(arrays)}.npy"] = np.asarray(value)
            return {"array": member}
        return value

    text, buffer = json.dumps(plain({**header(), **document}), allow_nan=False), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for member, array in arrays.items():
            np.save(content := io.BytesIO(), array.copy(order="C"), allow_pickle=False)
            # Fitted coefficients do not compress, and may fill hundreds of megabytes.
            method = zipfile.ZIP_STORED if array.dtype.kind in "fc" and array.all() else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(member), content.getvalue(), method, 1)
    return buffer.getvalue()


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Whatever a reader trips over in a file means that the file is not as it was written."""
    try:
        yield
    except StorageError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        ArithmeticError,
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise FormatError(
            f"Expected a whole file, but {name} is damaged or cut short ({type(error).__name__}: "
            f"{error!s:.200}). Restore it from a copy, or delete it and compute it again."
        ) from error


def require_zip(data: bytes, expected: str, name: str) -> None:
    """Tell a foreign file from a zip file that is cut short."""
    if not b"PK".startswith(data[:2]):
        raise FormatError(f"Expected {expected}, which is a zip file, but {name} is of another format.")


def unpack(data: bytes, name: str) -> Document:
    """The inverse of `pack`. Each member is checked against its CRC."""
    require_zip(data, "a result that hymkit saved", name)
    with parsing(name), zipfile.ZipFile(io.BytesIO(data)) as archive:

        def restored(entry: Document) -> Any:
            if entry.keys() != {"array"}:
                return entry
            array = np.lib.format.read_array(io.BytesIO(archive.read(entry["array"])), allow_pickle=False)
            return array if array.ndim else array.item()

        text = archive.read(_DOCUMENT) if _DOCUMENT in archive.namelist() else b"null"
        require_readable(json.loads(text), name)
        document: Document = json.loads(text, object_hook=restored)
        return document
