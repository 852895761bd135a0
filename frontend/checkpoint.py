"""What a run has finished so far, kept in its folder."""

from __future__ import annotations

import logging
from typing import Any

from hymkit.archive import Document, parsing, read_bytes
from hymkit.model import Model
from hymkit.numerics.budget import Budget
from hymkit.result import Result
from hymkit.run_folder import RunFolder
from hymkit.saving import all_from_bytes, to_bytes

_RESULTS, _PROGRESS = "checkpoint.hk", "progress.json"


class Checkpoint:
    """The latest result of each stage and the best couplings, oldest first, and how far a `request` got.

    A request has a stage, a tol and seconds. The results are written before the progress that refers to them.
    """

    def __init__(self, folder: RunFolder, model: Model, request: Document, title: str | None) -> None:
        self._folder, self._model, self._request, self._title = folder, model, request, title
        self._answer, self._spent, self._closed = f"{request['stage']}.hk", 0.0, False
        self._results: list[Any] = []
        self._reported: Result | None = None
        self._is_written = False
        with parsing(str(folder.path / _PROGRESS)):
            if folder.has(_PROGRESS) and (progress := folder.read_json(_PROGRESS))["request"] == request:
                self._spent, self._closed = float(progress["spent"]), progress["finished"]
        self._clock = Budget(request["seconds"])

    def answer(self) -> Any:
        """The result, if this request ran to its end."""
        found = self._closed and self._folder.has(self._answer)
        return self._folder.load(self._answer, self._model) if found else None

    def resumption(self) -> dict[str, Any]:
        """The arguments of `solve` that go on from here."""
        if name := next(filter(self._folder.has, (_RESULTS, self._answer)), None):
            path = self._folder.path / name
            self._results = all_from_bytes(read_bytes(path), self._model, str(path))
        if self._closed or not self._results:
            self._spent = 0.0
        finished = []
        if self._spent and "couplings" not in (latest := self._results[-1].lineage):
            legs = (
                old for old in self._results if "forms" in latest and old.lineage.get("hym") is latest["hym"]
            )
            finished = [*latest.values(), *legs]
        seconds = max(self._clock.seconds - self._spent, 0)
        return {"start": list(self._results), "finished": finished, "seconds": seconds, "on_stage": self._add}

    def _note(self, finished: bool) -> None:
        progress = {"request": self._request, "spent": self._spent + self._clock.spent, "finished": finished}
        self._folder.write_json(_PROGRESS, progress)

    def _add(self, new: Any) -> None:
        *_, stage = new.lineage
        seconds, first_line = self._spent + self._clock.spent, repr(new).splitlines()[0]
        logging.getLogger("hymkit").info("%4.0f s  %s", seconds, first_line)
        rivals = [old for old in self._results if type(old) is type(new)]
        if stage == "couplings" and any(old.error < new.error for old in rivals):
            return
        if stage == "forms":  # Those of the other legs stay.
            rivals = [old for old in rivals if old.hym is not new.hym or old._selection == new._selection]
        self._results = [*(old for old in self._results if old not in rivals), new]
        self._folder.write(_RESULTS, to_bytes(*self._results))
        self._is_written = True
        self._note(finished=False)
        self.report(max(self._results, key=lambda result: len(result.lineage)))

    def report(self, result: Result) -> None:
        if result is not self._reported:  # Its plots take a second or two.
            result.report(self._folder.path / "report.html", self._title)
        self._reported = result

    def close(self, result: Result) -> None:
        if self._is_written and self._results == list(result.lineage.values()):
            self._folder.write(self._answer, read_bytes(self._folder.path / _RESULTS))
        else:
            self._folder.save(self._answer, result)
        self._note(finished=True)
