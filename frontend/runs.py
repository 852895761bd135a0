"""A model solved up to one stage, and the same in a folder that keeps every finished stage."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import HymkitError, InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.validation import as_list, is_sequence
from hymkit.algebra.vertices import Vertex
from hymkit.archive import Document, Location
from hymkit.legs import named_vertex
from hymkit.result import STAGES, Result, require_model

if TYPE_CHECKING:
    from hymkit.model import Model
    from hymkit.numerics.budget import Settings

# For a job that ends with each stage: its name in warnings, and the default tol and seconds.
_JOBS = {
    "metric": ("The Ricci-flat metric", 1e-3, 60),
    "hym": ("The HYM metric", 1e-2, 180),
    "forms": ("The harmonic forms", 1e-3, 280),
    "couplings": ("The couplings", 3e-3, 280),
}
_EXPORTS = ("results.json", "results.csv", "results.tex", "results.m")


def last_stage(source: CalabiYau | Bundle, stage: str | None = None, bundles: Any = None) -> str:
    """`stage`, checked. By default the couplings if the job has any, else the HYM or Ricci-flat metric."""
    if stage is not None and stage not in STAGES:
        raise InputError(f"Expected a stage among {STAGES}, found {stage!r}.")
    if not isinstance(source, Bundle):
        if stage not in (None, "metric"):
            raise InputError(f"Expected a bundle for the stage {stage!r}, found a manifold alone.")
        return "metric"
    try:
        Vertex.cubic(source)
    except HymkitError:
        return stage or ("hym" if bundles is None else "couplings")
    return stage or "couplings"


def _legs(classes: Any, bundles: Any) -> list[Any]:
    """One set of classes or three: lists of classes, bundles, their names, or None for all those of V."""
    if classes is not None and bundles is not None:
        raise InputError("Expected classes= for one set of classes, or bundles= for three, found both.")
    if bundles is not None and (not is_sequence(bundles) or len(bundles) != 3):
        raise InputError(f"Expected three names, bundles or lists of classes, found bundles={bundles!r:.80}.")
    return [classes] if bundles is None else list(bundles)


def settings_for(stage: str, tol: Any, seconds: Any, seed: Any, symmetry: Any, ansatz: Any) -> Settings:
    from hymkit.arguments import read_settings

    _, usual_tol, usual_seconds = _JOBS[stage]
    tol, seconds = usual_tol if tol is None else tol, usual_seconds if seconds is None else seconds
    return read_settings(tol, seconds, seed, symmetry, ansatz, "metric" if stage == "metric" else "chain")


def identity(
    source: CalabiYau | Bundle,
    kahler: Any = None,
    classes: Any = None,
    seed: int = 0,
    symmetry: bool = True,
    ansatz: Any = "auto",
    bundles: Any = None,
) -> Document:
    """JSON that tells one job from another, whatever its stage, tolerance and time. Symbols may be free."""
    from hymkit.saved_algebra import bundle_document, class_document, describe, number, without_evidence
    from hymkit.saved_fits import settings_document

    def named(leg: Any) -> Any:
        if isinstance(leg, Bundle):
            return bundle_document(leg)
        if leg is None or (bundles is not None and isinstance(leg, str)):
            return leg
        return [class_document(name) for name in as_list(leg, "the classes")]

    manifold = source.manifold if isinstance(source, Bundle) else source
    kahler = manifold.kahler_class() if kahler is None else kahler if is_sequence(kahler) else [kahler]
    options = settings_document(settings_for("metric", None, None, seed, symmetry, ansatz))
    return describe(source) | {
        "kahler": [number(t) for t in kahler],
        "classes": without_evidence([named(leg) for leg in _legs(classes, bundles)]),
        **{name: options[name] for name in ("seed", "symmetry", "ansatz")},
    }


def solve(
    model: Model,
    *,
    stage: str | None = None,
    kahler: Any = None,
    classes: Any = None,
    bundles: Any = None,
    tol: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    symmetry: bool = True,
    ansatz: Any = "auto",
    start: Result | Sequence[Result] | None = None,
    on_stage: Callable[[Result], object] | None = None,
    finished: Sequence[Result] = (),
) -> Any:
    """The result of `stage`, whose tolerance is `tol`.

    `bundles` are the three that couple, each a bundle, a list of its classes, or a name such as "V.dual".
    `start` is a result of any stage, or several, oldest first. What solves this very problem well enough is
    kept, as are those that an interrupted call had `finished`, and the rest are first guesses. `on_stage` is
    called with each result that is newly made.
    """
    from hymkit.arguments import warn_of_miss
    from hymkit.chain import run_chain
    from hymkit.numerics.device import double_precision

    stage = last_stage(model.bundle or model.manifold, stage, bundles)
    settings = settings_for(stage, tol, seconds, seed, symmetry, ansatz)
    first, *others = legs = model._at_values(_legs(classes, bundles))
    if others and any(isinstance(leg, str) for leg in legs):
        first, *others = (leg.bundle for leg in named_vertex(model.bundle, legs).legs)
    with double_precision():
        result = run_chain(model._stages, kahler, first, settings, start, on_stage, stage, others, finished)
    warn_of_miss(_JOBS[stage][0], float(result.measured), settings.tol)
    return result


def run(
    model: Model,
    folder: Location,
    *,
    stage: str | None = None,
    kahler: Any = None,
    classes: Any = None,
    bundles: Any = None,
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
    from hymkit.checkpoint import Checkpoint
    from hymkit.run_folder import RunFolder

    source = require_model(model).bundle or model.manifold
    stage = last_stage(source, stage, bundles)
    settings = settings_for(stage, tol, seconds, seed, symmetry, ansatz)
    request: Document = {"stage": stage, "tol": settings.tol, "seconds": settings.seconds}
    job: Document = {"kahler": kahler, "seed": seed, "symmetry": symmetry, "ansatz": ansatz}
    job |= {"classes": model._at_values(classes), "bundles": model._at_values(bundles)}
    with RunFolder(folder, identity(source, **job)) as place:
        checkpoint = Checkpoint(place, model, request, title)
        if (result := checkpoint.answer()) is not None:
            warn_of_miss(_JOBS[stage][0], float(result.measured), settings.tol)
        else:
            logging.getLogger("hymkit").info("Device: %s, with the back end %s", model.device, model.backend)
            result = solve(model, **job, **request | checkpoint.resumption())
            checkpoint.close(result)
        checkpoint.report(result)
        for name in _EXPORTS:
            result.export(place.path / name)
    return result
