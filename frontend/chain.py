"""The whole chain from a bundle to its couplings, within one tolerance and one budget."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hymkit.algebra.constructions import read_leg
from hymkit.algebra.errors import InputError
from hymkit.algebra.vertices import Vertex, three_legs
from hymkit.connection import HymMetric
from hymkit.couplings import Couplings
from hymkit.forms import HarmonicForms, Selection
from hymkit.metric import Metric
from hymkit.numerics.budget import Budget, Settings
from hymkit.result import Result
from hymkit.stages import UNPROVED, Stages, require_polystable

# The share of the time that is left which each stage may use, unless it is the last.
_SHARES = {"metric": 0.15, "hym": 0.45, "forms": 0.65}


class _Chain:
    """The clock and tolerances of one run, and its results so far, oldest first.

    Each stage keeps a result that solves its very problem to its tolerance, and else makes a new one.
    """

    def __init__(
        self, stages: Stages, kahler: Any, settings: Settings, start: Any, on_stage: Any, until: str
    ) -> None:
        self._stages, self._settings, self._on_stage, self._until = stages, settings, on_stage, until
        self.budget = Budget(settings.seconds)
        self._results: list[Any] = []
        self.finished: Sequence[Result] = ()
        for given in [] if start is None else start if isinstance(start, list | tuple) else [start]:
            if not isinstance(given, Result):
                raise InputError(
                    "Expected a result of model.ricci_flat(), hym(), harmonic_forms() or yukawas() for "
                    f"start=, found {given!r:.80}."
                )
            self._results += [*given.lineage.values(), *getattr(given, "legs", ())]
        earlier = self._latest(Metric)
        self.kahler = earlier._given if earlier and kahler is None else kahler
        self._point = stages.manifold.kahler_class(self.kahler)
        # G averages the metrics, so it is far better than their residuals. Lambda F falls like 1 / t.
        size = float(np.mean(np.array(self._point, float)))
        # With no phases to keep them apart, the error of the metric mixes each class with all the others.
        is_mixed = until != "hym" and not len(stages.geometry.manifold.symmetry.orders)
        ratios = {"metric": 0.7 if is_mixed else 2, "hym": 12 / size, "forms": 0.6, "couplings": 1}
        self._tolerances = {stage: settings.tol * (ratio / ratios[until]) for stage, ratio in ratios.items()}

    def _latest(self, kind: type, suits: Callable[[Any], bool] = lambda _: True) -> Any:
        return next((r for r in reversed(self._results) if isinstance(r, kind) and suits(r)), None)

    def _share(self, stage: str, waiting: int = 1) -> Settings:
        seconds = (1 if stage == self._until else _SHARES[stage]) * max(self.budget.left, 0) / waiting
        return replace(self._settings, tol=self._tolerances[stage], seconds=seconds)

    def _made(self, result: Any) -> Any:
        self._results.append(result)
        if self._on_stage is not None:
            self._on_stage(result)
        return result

    def _will_do(self, stage: str, result: Any) -> bool:
        is_input = isinstance(result, HymMetric) and self._until != stage
        error = result._fitted.error_of_fits if is_input else float(result.measured)
        return result in self.finished or error <= self._tolerances[stage]

    def _is_ours(self, metric: Metric) -> bool:
        ours = self._stages.manifold, self._point, self._settings.ansatz
        return (metric._source, metric.kahler, metric.settings.ansatz) == ours

    def metric(self) -> Metric:
        earlier = self._latest(Metric)
        if earlier and self._is_ours(earlier) and self._will_do("metric", earlier):
            return earlier
        return self._made(self._stages.metric(self.kahler, self._share("metric"), earlier))

    def hym(self) -> HymMetric:
        metric, earlier = self.metric(), self._latest(HymMetric)
        if (
            earlier
            and earlier.metric is metric
            and earlier._source == self._stages.bundle
            and self._will_do("hym", earlier)
            and earlier.stability.verdict not in UNPROVED
        ):
            return earlier
        return self._made(self._stages.hym(metric, self._share("hym"), earlier, is_last=self._until == "hym"))

    def forms(self, selections: Sequence[Selection]) -> list[HarmonicForms]:
        """Equal selections get the same forms, and those from one bundle share their fit."""
        hym = self.hym()

        def latest(selection: Selection) -> Any:
            return self._latest(
                HarmonicForms, lambda forms: forms.hym is hym and forms._selection == selection
            )

        wanted = [selection for n, selection in enumerate(selections) if selections.index(selection) == n]
        missing = [
            each for each in wanted if (forms := latest(each)) is None or not self._will_do("forms", forms)
        ]
        bundles = list(dict.fromkeys(each.construction for each in missing))
        for done, construction in enumerate(bundles):
            together = [each for each in wanted if each.construction == construction]
            for forms in self._stages.forms(hym, together, self._share("forms", len(bundles) - done)):
                self._made(forms)
        return list(map(latest, selections))

    def _refine(self, couplings: Couplings) -> bool:
        """Tighten the stages that met their tolerance and still cause much of the error. Are there any?"""
        reached = {
            "metric": couplings.metric.sigma.value,
            "hym": couplings.hym._fitted.error_of_fits,
            "forms": max(forms.error for forms in couplings.legs),
        }
        allowed, caused = self._settings.tol / 4, couplings.error_budget
        finer = {
            stage: error * min(0.6, allowed / caused[stage])
            for stage, error in reached.items()
            if caused.get(stage, 0) > allowed and error <= self._tolerances[stage]
        }
        self._tolerances.update(finer)
        return bool(finer)

    def couplings(self, selections: Sequence[Selection]) -> Couplings:
        """All stages, then again more finely for as long as the couplings miss and there is time."""
        self._stages.residues_of(selections)  # If algebra cannot give them, say so before the long work.
        best = self._latest(
            Couplings,
            lambda found: self._is_ours(found.metric) and [f._selection for f in found.legs] == [*selections],
        )
        if best:
            best = Couplings(best.legs, best._normalisation, self._settings.tol).made_with(self._settings)
            if best.converged:
                return best
            self._refine(best)
        while True:
            began, legs = self.budget.spent, self.forms(selections)
            found = self._made(self._stages.couplings(legs, self._share("couplings")))
            self.finished = ()
            best = found if best is None or found.error < best.error else best
            if best.converged or not self._refine(found) or self.budget.left < self.budget.spent - began:
                return best


def run_chain(
    stages: Stages,
    kahler: Any,
    classes: Any,
    settings: Settings,
    start: Result | Sequence[Result] | None = None,
    on_stage: Callable[[Result], object] | None = None,
    until: str = "couplings",
    others: Sequence[Any] = (),
    finished: Sequence[Result] = (),
) -> Any:
    """The result of the stage `until`, whose tolerance is that of the settings.

    `classes` is a list, a bundle for all its classes, or None for those of V; `others` are two more, for
    couplings of three. `start` is a result of any stage, or several, oldest first: what is not kept is a
    first guess. `on_stage` is called with each result that is newly made. `finished` are results in `start`
    that an interrupted call made: the first round keeps them even if they miss.
    """
    chain = _Chain(stages, kahler, settings, start, on_stage, until)
    chain.finished = finished
    if until == "metric":
        return chain.metric()
    bundle = stages.require_bundle(for_couplings=until == "couplings")
    if until == "couplings":
        Vertex(three_legs(lambda leg: read_leg(bundle, leg)[0], classes, others))
    require_polystable(bundle.stability(chain.kahler), refused=("semistable",))
    if until == "hym":
        return chain.hym()
    selections = three_legs(partial(Selection.read, bundle), classes, others)
    for selection in selections:
        selection.require_invariant(stages.manifold.kahler_class(chain.kahler))
    return chain.forms(selections[:1])[0] if until == "forms" else chain.couplings(selections)
