"""A folder that belongs to one job, and to one process at a time."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from filelock import FileLock, Timeout

from hymkit.archive import (
    UNFINISHED,
    FolderError,
    Location,
    accessing,
    as_path,
    header,
    parsing,
    read_bytes,
    require_readable,
    write_atomically,
)
from hymkit.result import Result, load

_MARK, _LOCK = "run.json", ".lock"
_OUTPUT = ("*.hk", "report.html", "results.*")


class RunFolder:
    """A context in which this process alone writes the folder of the job `identity`, which is JSON.

    The lock is the operating system's, so it ends with the process however that ends. Writes are atomic.
    """

    def __init__(self, path: Location, identity: Mapping[str, Any]) -> None:
        self.path, self._identity = as_path(path), json.loads(json.dumps(dict(identity)))
        self._lock = FileLock(self.path / _LOCK, timeout=0, thread_local=False)

    def __enter__(self) -> RunFolder:
        with accessing(self.path, "write in"):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise FolderError(
                    f"Expected a folder to ourselves, but another run is writing {self.path}. Wait for it, "
                    "stop it, or choose another folder."
                ) from None
        try:
            self._claim()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _claim(self) -> None:
        with accessing(self.path, "write in"):
            for draft in self.path.rglob(UNFINISHED):
                draft.unlink()
        if self.has(_MARK) and self.names("[!.]*") != [_MARK]:  # A job that left nothing has no claim.
            self._require_same_job()
        elif found := [name for pattern in _OUTPUT for name in self.names(pattern)]:
            raise FolderError(
                f"Expected a new folder or that of this run, but {self.path} holds {found[0]} and no "
                f"{_MARK}. Choose another folder, so that nothing is overwritten."
            )
        else:
            self.write_json(_MARK, {**header(), "job": self._identity})

    def _require_same_job(self) -> None:
        mark, name = self.read_json(_MARK), str(self.path / _MARK)
        require_readable(mark, name)
        with parsing(name):
            stored, wanted = mark["job"], self._identity
            differing = [key for key in {**wanted, **stored} if stored.get(key) != wanted.get(key)]
        if differing:
            raise FolderError(
                f"Expected a new folder or that of this run, but {self.path} holds another run, which "
                f"differs in: {', '.join(differing)}. Choose another folder."
            )

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def names(self, pattern: str) -> list[str]:
        """The files that match a glob pattern, relative to the folder and sorted."""
        return sorted(found.relative_to(self.path).as_posix() for found in self.path.glob(pattern))

    def write(self, name: str, data: bytes | str) -> None:
        write_atomically(self.path / name, data)

    def remove(self, name: str) -> None:
        with accessing(self.path / name, "remove"):
            (self.path / name).unlink(missing_ok=True)

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, json.dumps(content) + "\n")

    def read_json(self, name: str) -> Any:
        with parsing(str(self.path / name)):
            return json.loads(read_bytes(self.path / name))

    def save(self, name: str, result: Result) -> None:
        result.save(self.path / name)

    def load(self, name: str, model: Any = None) -> Any:
        return load(self.path / name, model)
