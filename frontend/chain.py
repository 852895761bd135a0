"""The whole chain from a bundle to its couplings, within one tolerance and one budget."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from hymkit.algebra.errors import InputError
from hymkit.algebra.residues import require_couplings
from hymkit.couplings import Couplings
from hymkit.forms import Selection
from hymkit.numerics.budget import Budget, Settings
from hymkit.stages import Stages, require_polystable

# The share of the time that is left which each stage may use. The matter metric has the rest.
_SHARES = {"metric": 0.15, "hym": 0.45, "forms": 0.65}


def run_chain(
    stages: Stages, kahler: Any, classes: Any, settings: Settings, start: Couplings | None
) -> Couplings:
    """All stages, then again more finely for as long as the couplings miss and there is time."""
    bundle, budget, tol = stages.require_bundle(for_couplings=True), Budget(settings.seconds), settings.tol
    require_couplings(bundle)
    if start is not None and not isinstance(start, Couplings):
        raise InputError(f"Expected a result of model.yukawas() for start=, found {start!r:.80}.")
    kahler = start.metric._given if start and kahler is None else kahler
    require_polystable(bundle.stability(kahler), refused=("semistable",))
    selection = Selection.read(bundle, classes)
    _ = stages.residues  # If algebra cannot give them, say so before the long work.
    # G averages the metrics, so it is far better than their residuals. Lambda F falls like 1 / t.
    size = float(np.mean(np.array(stages.manifold.kahler_class(kahler), float)))
    tolerances = {"metric": 2 * tol, "hym": 12 * tol / size, "forms": tol / 2.5}

    def share(stage: str) -> Settings:
        return replace(settings, tol=tolerances[stage], seconds=max(_SHARES[stage] * budget.left, 0))

    best: Couplings | None = None
    while True:
        began = budget.spent
        metric = stages.metric(kahler, share("metric"), start.metric if start else None)
        hym = stages.hym(metric, share("hym"), start.hym if start else None)
        forms = stages.forms(hym, selection, share("forms"))
        start = stages.couplings(forms, replace(settings, seconds=budget.left))
        best = start if best is None or start.error < best.error else best
        reached = {"metric": metric.sigma.value, "hym": hym.error.value, "forms": forms.error}
        finer = {
            stage: reached[stage] * min(0.6, tol / 4 / start.error_budget[stage])
            for stage in tolerances
            if start.error_budget.get(stage, 0) > tol / 4 and reached[stage] <= tolerances[stage]
        }
        if best.converged or not finer or budget.left < budget.spent - began:
            return best
        tolerances.update(finer)
