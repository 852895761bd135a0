"""A model solved up to one stage, and the same in a folder that keeps every finished stage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import HymkitError, InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.residues import require_couplings
from hymkit.algebra.validation import as_list, is_sequence
from hymkit.archive import Document, Location
from hymkit.result import STAGES, Result

if TYPE_CHECKING:
    from hymkit.model import Model
    from hymkit.numerics.budget import Settings
    from hymkit.run_folder import RunFolder

# For a job that ends with each stage: its name in warnings, and the default tol and seconds.
_JOBS = {
    "metric": ("The Ricci-flat metric", 1e-3, 60),
    "hym": ("The HYM metric", 1e-2, 180),
    "forms": ("The harmonic forms", 1e-3, 280),
    "couplings": ("The couplings", 3e-3, 280),
}
_FINISHED = "finished.json"
_EXPORTS = ("results.json", "results.csv", "results.tex", "results.m")


def last_stage(source: CalabiYau | Bundle, stage: str | None = None) -> str:
    """`stage`, checked. By default the couplings if the model has any, else its HYM or Ricci-flat metric."""
    if stage is not None and stage not in STAGES:
        raise InputError(f"Expected a stage among {STAGES}, found {stage!r}.")
    if not isinstance(source, Bundle):
        if stage not in (None, "metric"):
            raise InputError(f"Expected a bundle for the stage {stage!r}, found a manifold alone.")
        return "metric"
    try:
        require_couplings(source)
    except HymkitError:
        return stage or "hym"
    return stage or "couplings"


def _settings(stage: str, tol: Any, seconds: Any, seed: Any, symmetry: Any, ansatz: Any) -> Settings:
    from hymkit.arguments import read_settings

    _, usual_tol, usual_seconds = _JOBS[stage]
    tol, seconds = usual_tol if tol is None else tol, usual_seconds if seconds is None else seconds
    return read_settings(tol, seconds, seed, symmetry, ansatz, fits_metric=True)


def identity(
    source: CalabiYau | Bundle,
    kahler: Any = None,
    classes: Any = None,
    seed: int = 0,
    symmetry: bool = True,
    ansatz: Any = "auto",
) -> Document:
    """JSON that tells one job from another, whatever its stage, tolerance and time. Symbols may be free."""
    from hymkit.saved_algebra import class_document, describe, number, without_evidence
    from hymkit.saved_fits import settings_document

    manifold = source.manifold if isinstance(source, Bundle) else source
    kahler = manifold.kahler_class() if kahler is None else kahler if is_sequence(kahler) else [kahler]
    names = None if classes is None else [class_document(name) for name in as_list(classes, "the classes")]
    options = settings_document(_settings("metric", None, None, seed, symmetry, ansatz))
    return describe(source) | {
        "kahler": [number(t) for t in kahler],
        "classes": without_evidence(names),
        **{name: options[name] for name in ("seed", "symmetry", "ansatz")},
    }


def solve(
    model: Model,
    *,
    stage: str | None = None,
    kahler: Any = None,
    classes: Any = None,
    tol: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    symmetry: bool = True,
    ansatz: Any = "auto",
    start: Result | Sequence[Result] | None = None,
    on_stage: Callable[[Result], object] | None = None,
) -> Any:
    """The result of `stage`, whose tolerance is `tol`.

    `start` is a result of any stage, or several, oldest first. What solves this very problem well enough is
    kept, and the rest are first guesses. `on_stage` is called with each result that is newly made.
    """
    from hymkit.arguments import warn_of_miss
    from hymkit.chain import run_chain
    from hymkit.numerics.device import double_precision

    stage = last_stage(model.bundle or model.manifold, stage)
    settings = _settings(stage, tol, seconds, seed, symmetry, ansatz)
    with double_precision():
        classes = model._at_values(classes)
        result = run_chain(model._stages, kahler, classes, settings, start, on_stage, until=stage)
    warn_of_miss(_JOBS[stage][0], float(result.measured), settings.tol)
    return result


class _Checkpoints:
    """A file for each stage. It holds the stages before it, so an earlier stage has a file only if newer."""

    def __init__(self, folder: RunFolder, model: Model, title: str | None) -> None:
        self._folder, self._title = folder, title
        present = [stage for stage in reversed(STAGES) if folder.has(f"{stage}.hk")]
        self.results = {stage: folder.load(f"{stage}.hk", model) for stage in present}

    def save(self, result: Result) -> None:
        *earlier, stage = result.lineage
        best = self.results.get("couplings")
        if self.results.get(stage) is result or (
            stage == "couplings" and best and best.error < result.measured
        ):
            return
        self._folder.remove(_FINISHED)
        self._folder.save(f"{stage}.hk", result)
        self.results[stage] = result
        for name in earlier:
            self._folder.remove(f"{name}.hk")
            self.results.pop(name, None)
        furthest = self.results[max(self.results, key=STAGES.index)]
        furthest.report(self._folder.path / "report.html", self._title)


def run(
    model: Model,
    folder: Location,
    *,
    stage: str | None = None,
    kahler: Any = None,
    classes: Any = None,
    tol: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    symmetry: bool = True,
    ansatz: Any = "auto",
    title: str | None = None,
) -> Any:
    """Solve a compiled model up to `stage`, keeping each finished stage, a report and exports in `folder`.

    The same call resumes a run that was stopped, and returns a finished one. With a later stage, a lower
    `tol` or other `seconds`, it goes on from what is there.
    """
    from hymkit.arguments import warn_of_miss
    from hymkit.run_folder import RunFolder

    source = model.bundle or model.manifold
    stage = last_stage(source, stage)
    settings = _settings(stage, tol, seconds, seed, symmetry, ansatz)
    request = {"stage": stage, "tol": settings.tol, "seconds": settings.seconds}
    # Mistakes in the options must show before they become the identity of a folder.
    model.manifold.kahler_class(kahler)
    job = identity(source, kahler, model._at_values(classes), seed, symmetry, ansatz)
    with RunFolder(folder, job) as place:
        checkpoints = _Checkpoints(place, model, title)
        if stage in checkpoints.results and place.has(_FINISHED) and place.read_json(_FINISHED) == request:
            result = checkpoints.results[stage]
            warn_of_miss(_JOBS[stage][0], float(result.measured), settings.tol)
        else:
            options = {"seed": seed, "symmetry": symmetry, "ansatz": ansatz, **request}
            start = list(checkpoints.results.values())
            result = solve(
                model, kahler=kahler, classes=classes, start=start, on_stage=checkpoints.save, **options
            )
            checkpoints.save(result)
        result.report(place.path / "report.html", title)
        for name in _EXPORTS:
            result.export(place.path / name)
        place.write_json(_FINISHED, request)
    return result
