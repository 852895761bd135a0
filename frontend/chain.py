"""The whole chain from a bundle to its couplings, within one tolerance and one budget."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from hymkit.algebra.errors import InputError
from hymkit.algebra.residues import require_couplings
from hymkit.connection import HymMetric
from hymkit.couplings import Couplings
from hymkit.forms import HarmonicForms, Selection
from hymkit.metric import Metric
from hymkit.numerics.budget import Budget, Settings
from hymkit.result import Result
from hymkit.stages import UNPROVED, Stages, require_polystable

# The share of the time that is left which each stage may use. The matter metric has the rest.
_SHARES = {"metric": 0.15, "hym": 0.45, "forms": 0.65}

R = TypeVar("R", bound=Result)


def _lineage(
    start: Result | None,
) -> tuple[Metric | None, HymMetric | None, HarmonicForms | None, Couplings | None]:
    """A result and those that it was made from, in the order of the stages."""
    couplings = start if isinstance(start, Couplings) else None
    forms = start if isinstance(start, HarmonicForms) else couplings.forms if couplings else None
    hym = start if isinstance(start, HymMetric) else None if forms is None else forms.hym
    metric = start if isinstance(start, Metric) else hym.metric if hym else None
    if start is not None and metric is None:
        raise InputError(
            "Expected a result of model.ricci_flat(), hym(), harmonic_forms() or yukawas() for start=, "
            f"found {start!r:.80}."
        )
    return metric, hym, forms, couplings


def run_chain(
    stages: Stages,
    kahler: Any,
    classes: Any,
    settings: Settings,
    start: Result | None = None,
    on_stage: Callable[[Result], object] | None = None,
) -> Couplings:
    """All stages, then again more finely for as long as the couplings miss and there is time.

    `start` is the result of any stage. Its parts that solve this very problem to their stage's tolerance are
    kept, and the others are first guesses. `on_stage` is called with each result that is newly made.
    """
    bundle, budget, tol = stages.require_bundle(for_couplings=True), Budget(settings.seconds), settings.tol
    require_couplings(bundle)
    metric, hym, forms, couplings = _lineage(start)
    kahler = metric._given if metric and kahler is None else kahler
    require_polystable(bundle.stability(kahler), refused=("semistable",))
    selection = Selection.read(bundle, classes)
    _ = stages.residues  # If algebra cannot give them, say so before the long work.
    exact = stages.manifold.kahler_class(kahler)
    # G averages the metrics, so it is far better than their residuals. Lambda F falls like 1 / t.
    size = float(np.mean(np.array(exact, float)))
    tolerances = {"metric": 2 * tol, "hym": 12 * tol / size, "forms": tol / 2.5}

    def share(stage: str) -> Settings:
        return replace(settings, tol=tolerances[stage], seconds=max(_SHARES[stage] * budget.left, 0))

    def finished(result: R) -> R:
        if on_stage is not None:
            on_stage(result)
        return result

    problem = (bundle, exact, selection)
    best = None
    if couplings and (couplings.hym._source, couplings.metric.kahler, couplings.forms._selection) == problem:
        best = Couplings(couplings.forms, couplings._normalisation, tol).made_with(settings)
        if best.converged:
            return best
    while True:
        began = budget.spent
        if not (
            metric
            and (metric._source, metric.kahler) == (stages.manifold, exact)
            and metric.sigma.value <= tolerances["metric"]
        ):
            metric = finished(stages.metric(kahler, share("metric"), metric))
        if not (
            hym
            and hym.metric is metric
            and hym._source == bundle
            and hym.error.value <= tolerances["hym"]
            and hym.stability.verdict not in UNPROVED
        ):
            hym = finished(stages.hym(metric, share("hym"), hym))
        if forms is None or not (
            forms.hym is hym and forms._selection == selection and forms.error <= tolerances["forms"]
        ):
            forms = finished(stages.forms(hym, selection, share("forms")))
        couplings = finished(stages.couplings(forms, replace(settings, seconds=budget.left)))
        best = couplings if best is None or couplings.error < best.error else best
        reached = {"metric": metric.sigma.value, "hym": hym.error.value, "forms": forms.error}
        finer = {
            stage: reached[stage] * min(0.6, tol / 4 / couplings.error_budget[stage])
            for stage in tolerances
            if couplings.error_budget.get(stage, 0) > tol / 4 and reached[stage] <= tolerances[stage]
        }
        if best.converged or not finer or budget.left < budget.spent - began:
            return best
        tolerances.update(finer)
