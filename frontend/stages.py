"""Runs the numerical stages on lowered data, with what algebra knows about smoothness and stability."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.constructions import Construction
from hymkit.algebra.errors import (
    InputError,
    UndecidedStabilityError,
    UnstableError,
)
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.residues import integral_sign
from hymkit.algebra.stability import Stability
from hymkit.algebra.vertices import Vertex, require_threefold, three_legs
from hymkit.associated import part_classes, part_of, parts
from hymkit.bridge.balanced_residues import balanced_residues
from hymkit.bridge.class_lowering import lower_vertex
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.bridge.plain import ResidueData
from hymkit.bridge.product_lowering import lower_tensor
from hymkit.connection import HymMetric
from hymkit.couplings import Couplings, distinct
from hymkit.forms import HarmonicForms, Selection, SolvedSummand
from hymkit.metric import Metric
from hymkit.numerics.ansatze import Balanced, Network, read_ansatz
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Block, Geometry
from hymkit.numerics.harmonic import solve_harmonic
from hymkit.numerics.hym import BundleMetric, solve_hym
from hymkit.numerics.matter import MatterMetric, integrate_matter
from hymkit.numerics.reference_forms import ReferenceForms
from hymkit.numerics.ricci_flat import solve_ricci_flat
from hymkit.numerics.stability import Finding, examine
from hymkit.numerics.yukawa import Normalisation, integrate_residues
from hymkit.regularity import search_for_bad_points

UNPROVED = ("semistable", "undecided")
_JUDGING_TOLERANCES = (0.1, 0.02, 0.004)


def require_polystable(stability: Stability | Finding, refused: tuple[str, ...] = UNPROVED) -> None:
    """Raise if the bundle is unstable, or has one of the `refused` verdicts."""
    if stability.verdict == "unstable":
        raise UnstableError(
            "Expected a polystable bundle, found an unstable one, which has no HYM metric: "
            f"{stability.reason}. Change the bundle or the Kähler class.",
            stability.slopes,
        )
    if stability.verdict in refused:
        raise UndecidedStabilityError(
            f"Expected a polystable bundle, but its stability is undecided: {stability.reason}. Unless the "
            "Kähler class is on a wall, a finer fit may decide: give the HYM stage more time or a lower tol. "
            "If you know it is stable, use hym(require_stable=False) and harmonic_forms(assume_stable=True)."
        )


def _shape(summands: list[Fibres]) -> list[Any]:
    return [(f.geometry.manifold.dimensions, f.bundle.rank, f.bundle.degrees.tolist()) for f in summands]


class Stages:
    """The lowered manifold and bundle of a model, and the steps between its results."""

    def __init__(self, manifold: CalabiYau, bundle: Bundle | None, backend: str) -> None:
        self.manifold, self.bundle = manifold, bundle
        self.geometry = Geometry(lower_manifold(manifold), backend)
        self.summands = () if bundle is None else bundle.summands
        self.fibres = [Fibres(self.geometry, lower_bundle(part)) for part, _ in self.summands]
        self.evidence = search_for_bad_points(
            manifold, [part for part, _ in self.summands], self.geometry, self.fibres
        )
        self._cores: dict[Any, np.ndarray] = {}

    def require_bundle(self, for_couplings: bool = False) -> Bundle:
        if self.bundle is None and for_couplings:
            require_threefold(self.manifold)
        if self.bundle is None:
            raise InputError("Expected a model of a bundle, found one of a manifold alone. Use V.compile().")
        return self.bundle

    @cached_property
    def residues(self) -> ResidueData:
        return balanced_residues(self.require_bundle(), np.linalg.inv(self.geometry.axes.change).T)

    def _require_metric(self, metric: Any, role: str) -> None:
        if not isinstance(metric, Metric):
            raise InputError(f"Expected a result of model.ricci_flat() for {role}, found {metric!r:.80}.")

    def _require_own(self, result: Any, kind: type, method: str) -> None:
        hym = getattr(result, "hym", result)
        if not isinstance(result, kind) or hym._source != self.bundle:
            raise InputError(f"Expected a result of {method}() for this bundle, found {result!r:.80}.")

    def metric(self, kahler: Any, settings: Settings, start: Metric | None = None) -> Metric:
        if start is not None:
            self._require_metric(start, "start=")
            kahler = start._given if kahler is None else kahler
        exact = self.manifold.kahler_class(kahler)
        if start is not None and start._source.configuration != self.manifold.configuration:
            raise InputError(
                f"Expected a manifold of the same configuration for start=, found {start._source!r:.80}."
            )
        fitted = solve_ricci_flat(
            self.geometry, np.array(exact, float), settings, start._fitted if start else None
        )
        return Metric(fitted, self.manifold, kahler, settings.tol).made_with(settings)

    def _verdict(self, fitted: BundleMetric, known: Stability, kahler: Any) -> Stability | Finding:
        if known.verdict != "undecided":
            return known
        undecided = [
            n for n, (part, _) in enumerate(self.summands) if part.stability(kahler).verdict == "undecided"
        ]
        fitted = fitted.unsmoothed()  # A heat step leaves slow modes, which would look like slopes.
        findings = [examine(fitted, number) for number in undecided]
        worst = min(findings, key=lambda finding: ("unstable", "undecided", "stable").index(finding.verdict))
        return (
            replace(worst, verdict="polystable")
            if worst.verdict == "stable" and len(self.summands) > 1
            else worst
        )

    def _algebraic_verdict(self, metric: Metric, known: Stability, settings: Settings) -> Stability | Finding:
        """For the ansätze whose own fits cannot show a gap: from ever finer algebraic ones."""
        budget, fitted = Budget(settings.seconds), None
        for tol in _JUDGING_TOLERANCES:
            share = replace(settings, tol=tol, seconds=0.9 * budget.left, ansatz="algebraic")
            fitted = solve_hym(metric._fitted, self.fibres, share, fitted)
            found = self._verdict(fitted, known, metric._given)
            if found.verdict != "undecided" or fitted.error > tol or budget.left <= 0:
                break
        return found

    def hym(
        self,
        metric: Metric,
        settings: Settings,
        start: HymMetric | None = None,
        strict: bool = True,
        is_last: bool = True,
    ) -> HymMetric:
        bundle, budget = self.require_bundle(), Budget(settings.seconds)
        self._require_metric(metric, "the metric")
        if metric._source != self.manifold:
            raise InputError(f"Expected a metric on {self.manifold!r}, found one on {metric._source!r}.")
        if start is not None and not isinstance(start, HymMetric):
            raise InputError(f"Expected a result of model.hym() for start=, found {start!r:.80}.")
        if start is not None and _shape(start._fitted.fibres) != _shape(self.fibres):
            raise InputError(
                f"Expected a bundle with the same degrees for start=, found {start._source!r:.80}."
            )
        known = bundle.stability(metric._given)
        found = None
        if known.verdict == "undecided" and isinstance(read_ansatz(settings.ansatz), Balanced | Network):
            found = self._algebraic_verdict(metric, known, replace(settings, seconds=budget.left / 4))
        if strict:
            require_polystable(found or known, refused=UNPROVED if found else ("semistable",))
        seconds = budget.left * (0.9 if known.verdict == "undecided" and not found else 1)
        fitted = solve_hym(
            metric._fitted,
            self.fibres,
            replace(settings, seconds=seconds),
            start._fitted if start else None,
            is_last,
        )
        stability = found or self._verdict(fitted, known, metric._given)
        if strict:
            require_polystable(stability)
        return HymMetric(fitted, bundle, metric, stability, settings.tol).made_with(settings)

    def forms(
        self, hym: HymMetric, selections: Sequence[Selection], settings: Settings, assume_stable: bool = False
    ) -> list[HarmonicForms]:
        """Of selections from one bundle, which are solved for together."""
        budget = Budget(settings.seconds)
        self._require_own(hym, HymMetric, "model.hym")
        require_polystable(hym.stability, refused=() if assume_stable else UNPROVED)
        for selection in selections:
            selection.require_invariant(hym.metric.kahler)
        construction = selections[0].construction
        used = np.flatnonzero(np.vstack([selection.coordinates for selection in selections]).any(axis=0))
        summands, owners = parts(construction, hym._fitted), part_of(construction)[used]
        waiting = np.unique(owners).tolist()
        solved: list[list[SolvedSummand]] = [[] for _ in selections]
        for done, n in enumerate(waiting):
            metric, positions = summands[n]
            numbers, classes = part_classes(construction, n, used[owners == n], settings.symmetry)
            share = replace(settings, seconds=budget.left / (len(waiting) - done))
            wanted = np.searchsorted(numbers, used[owners == n])
            forms = solve_harmonic(metric, ReferenceForms(metric.fibres, classes), wanted, share)
            for own, selection in zip(solved, selections, strict=True):
                if (mixing := selection.coordinates[:, numbers[forms.classes]]).any():
                    own.append(SolvedSummand(forms, positions, mixing))
        return [
            HarmonicForms(hym, selection, own, settings.tol).made_with(settings)
            for selection, own in zip(selections, solved, strict=True)
        ]

    def matter(self, forms: HarmonicForms | Sequence[HarmonicForms], settings: Settings) -> MatterMetric:
        """G of one set of forms, or the direct sum of those of several, with their errors drawn together."""
        sets: list[Any] = list(forms) if isinstance(forms, list | tuple) else [forms]
        for each in sets:
            self._require_own(each, HarmonicForms, "model.harmonic_forms")
        fits = {id(part.forms): part.forms for each in sets for part in each._solved}

        def rows(each: HarmonicForms) -> np.ndarray:
            own = {id(part.forms): part.mixing for part in each._solved}
            blocks = (own.get(key, np.zeros((len(each), len(fit.classes)))) for key, fit in fits.items())
            return np.hstack([np.zeros((len(each), 0)), *blocks])

        matter = integrate_matter(list(fits.values()), settings).mixed(np.vstack(list(map(rows, sets))))
        owner = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        within = owner[:, None] == owner
        return replace(matter, value=matter.value * within, samples=matter.samples * within)

    def _vertex(self, legs: Sequence[HarmonicForms]) -> Vertex:
        self.require_bundle(for_couplings=True)
        for forms in legs:
            self._require_own(forms, HarmonicForms, "model.harmonic_forms")
            if forms.hym is not legs[0].hym:
                raise InputError(
                    "Expected forms that are harmonic in the same metrics, found forms of two results of "
                    "model.hym(). Pass one of them to all three calls of model.harmonic_forms()."
                )
        return Vertex(tuple(forms._selection.construction for forms in legs))

    def integrated_residues(
        self, legs: Sequence[HarmonicForms], harmonic: bool, settings: Settings
    ) -> Estimate:
        vertex = self._vertex(legs)
        if not all(map(len, legs)):
            return Estimate(np.zeros(list(map(len, legs)), complex), 0)
        whole = self.fibres[0] if len(self.fibres) == 1 else Fibres(self.geometry, lower_bundle(vertex.base))

        def vectors(block: Block) -> Sequence[Any]:
            return three_legs(lambda forms: forms._vectors(block, harmonic), legs[0], legs[1:])

        average = integrate_residues(
            legs[0].hym.metric._fitted, whole, lower_tensor(vertex), vectors, settings
        )
        return Estimate(integral_sign(vertex.base) * average.value, average.error)

    def residues_of(self, selections: Sequence[Selection]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The `core` and `mixings` of a `Normalisation`."""
        vertex = Vertex(tuple(selection.construction for selection in selections))
        if set(vertex.legs) == {Construction(vertex.base)}:
            return self.residues.core, [each.coordinates @ self.residues.mixing for each in selections]
        used = tuple(tuple(np.flatnonzero(each.coordinates.any(axis=0)).tolist()) for each in selections)
        if (vertex, used) not in self._cores:
            self._cores[vertex, used] = lower_vertex(vertex, used)
        mixings = [each.coordinates[:, list(own)] for each, own in zip(selections, used, strict=True)]
        return self._cores[vertex, used], mixings

    def couplings(self, legs: Sequence[HarmonicForms], settings: Settings) -> Couplings:
        self._vertex(legs)
        budget, sets = Budget(settings.seconds), distinct(legs)
        core, mixings = self.residues_of([forms._selection for forms in legs])
        matter = self.matter(sets, replace(settings, tol=settings.tol / 3, seconds=0.9 * budget.left))
        starts = [sum(map(len, sets[: sets.index(forms)])) for forms in legs]
        normalisation = Normalisation(core, mixings, starts, matter, legs[0].hym.metric.volume)
        return Couplings(legs, normalisation, settings.tol).made_with(settings)
