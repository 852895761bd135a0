"""What is stored of each kind of result, and how it is put together again."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from hymkit.algebra.stability import Stability
from hymkit.algebra.validation import is_sequence
from hymkit.archive import Document, FormatError
from hymkit.bridge.plain import ResidueData
from hymkit.connection import HymMetric
from hymkit.couplings import Couplings
from hymkit.forms import HarmonicForms, Selection, SolvedSummand
from hymkit.metric import Metric
from hymkit.numerics.abelian import LineMetrics
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.hym import BundleMetric, SummandMetric
from hymkit.numerics.matter import MatterMetric
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.stability import Finding
from hymkit.numerics.yukawa import Normalisation
from hymkit.result import Result
from hymkit.saved_algebra import class_document, number, read_class, read_number
from hymkit.saved_fits import estimate_document, fields, read_solution, solution_document
from hymkit.saved_forms import basis_names, read_summand, summand_document
from hymkit.saved_sources import Sources

Refer = Callable[[Result], int]
"""Stores a result that this one was made from, and gives its number in the file."""


def _metric(metric: Metric, refer: Refer, sources: Sources) -> Document:
    fitted = fields(metric._fitted, KahlerMetric, "geometry kahler solution")
    given = metric.kahler if metric._given is None else metric._given
    return {
        "kahler": [number(t) for t in (given if is_sequence(given) else [given])],
        "change": sources.change(fitted["geometry"]),
        "fit": solution_document(fitted["solution"]),
    }


def _read_metric(stored: Document, earlier: list[Any], sources: Sources, tol: float) -> Metric:
    geometry, kahler = sources.geometry(stored["change"]), [read_number(t) for t in stored["kahler"]]
    point = np.array(sources.manifold.kahler_class(kahler), float)
    fitted = KahlerMetric(geometry, point, read_solution(stored["fit"], geometry))
    return Metric(fitted, sources.manifold, kahler, tol)


def _stability(stability: Stability | Finding) -> Document:
    exact = type(stability) is Stability
    stored = fields(stability, Stability if exact else Finding, "verdict slopes reason")
    return stored | {
        "exact": exact,
        "slopes": list(map(number if exact else estimate_document, stored["slopes"])),
    }


def _read_stability(stored: Document) -> Stability | Finding:
    verdict, slopes, reason = stored["verdict"], stored["slopes"], stored["reason"]
    if stored["exact"]:
        return Stability(verdict, tuple(map(Fraction, slopes)), reason)
    return Finding(verdict, tuple(Estimate(**slope) for slope in slopes), reason)


def _hym(hym: HymMetric, refer: Refer, sources: Sources) -> Document:
    fitted = hym._fitted
    fields(fitted, BundleMetric, "metric summands seed", "unseen")
    lines = fitted.summands[0].lines
    solutions = fields(lines, LineMetrics, "solutions", "metric _constants _forms")["solutions"]

    def summand(part: SummandMetric) -> Document:
        return fields(part, SummandMetric, "from_kahler", "fibres solution lines") | {
            "fit": solution_document(part.solution),
            "constant": lines._constants[part.fibres.bundle.c1.tobytes(), False],
        }

    return {
        "metric": refer(hym.metric),
        "bundle": sources.bundle_document(hym._source, fitted.fibres),
        "change": sources.change(fitted.fibres[0].geometry),
        "stability": _stability(hym.stability),
        "error": estimate_document(hym.error),
        "lines": [{"factor": k, "fit": solution_document(solution)} for k, solution in solutions.items()],
        "summands": [summand(part) for part in fitted.summands],
    }


def _read_hym(stored: Document, earlier: list[Any], sources: Sources, tol: float) -> HymMetric:
    metric, bundle = earlier[stored["metric"]], sources.bundle(stored["bundle"])
    geometry = metric._fitted.geometry
    solutions = {line["factor"]: read_solution(line["fit"], geometry) for line in stored["lines"]}
    lines, summands = LineMetrics(metric._fitted, solutions), []
    for (part, _), own in zip(bundle.summands, stored["summands"], strict=True):
        fibres = sources.fibres(part, stored["change"])
        summands.append(SummandMetric(fibres, read_solution(own["fit"], geometry), lines, own["from_kahler"]))
        lines._constants[fibres.bundle.c1.tobytes(), False] = own["constant"]
    fitted = BundleMetric(metric._fitted, tuple(summands), stored["settings"]["seed"], [])
    vars(fitted)["error"] = Estimate(**stored["error"])  # in place of the points that it was measured on
    return HymMetric(fitted, bundle, metric, _read_stability(stored["stability"]), tol)


def _forms(forms: HarmonicForms, refer: Refer, sources: Sources) -> Document:
    bundle = forms.hym._source
    selection = fields(forms._selection, Selection, "classes coordinates")

    def summand(solved: SolvedSummand) -> Document:
        return fields(solved, SolvedSummand, "numbers", "forms positions") | {
            "summand": [positions for _, positions in bundle.summands].index(solved.positions),
            "change": sources.change(solved.forms.reference.fibres.geometry),
            **summand_document(solved.forms),
        }

    return {
        "hym": refer(forms.hym),
        "basis": [number(name) for name in basis_names(bundle)],
        "classes": [class_document(name, bundle) for name in selection["classes"]],
        "coordinates": selection["coordinates"],
        "summands": [summand(solved) for solved in forms._solved],
    }


def _read_forms(stored: Document, earlier: list[Any], sources: Sources, tol: float) -> HarmonicForms:
    hym = earlier[stored["hym"]]
    bundle, solved = hym._source, []
    if [read_number(name) for name in stored["basis"]] != basis_names(bundle):
        raise FormatError("basis")
    for own in stored["summands"]:
        part, positions = bundle.summands[own["summand"]]
        forms = read_summand(own, hym._fitted.summands[own["summand"]], sources.fibres(part, own["change"]))
        solved.append(SolvedSummand(forms, positions, own["numbers"]))
    classes = tuple(read_class(name, bundle) for name in stored["classes"])
    return HarmonicForms(hym, Selection(classes, stored["coordinates"]), solved, tol)


def _couplings(couplings: Couplings, refer: Refer, sources: Sources) -> Document:
    parts = fields(couplings._normalisation, Normalisation, "residues matter volume")
    return {
        "forms": refer(couplings.forms),
        "residues": fields(parts["residues"], ResidueData, "core mixing"),
        "matter": fields(parts["matter"], MatterMetric, "value samples omega omega_samples sources"),
        "holomorphic": estimate_document(couplings.holomorphic),
        "normalised": estimate_document(couplings.normalised),
    }


def _read_couplings(stored: Document, earlier: list[Any], sources: Sources, tol: float) -> Couplings:
    forms = earlier[stored["forms"]]
    residues, matter = ResidueData(**stored["residues"]), MatterMetric(**stored["matter"])
    return Couplings(forms, Normalisation(residues, matter, forms.hym.metric.volume), tol)


class Kind(NamedTuple):
    name: str
    cls: type
    write: Callable[[Any, Refer, Sources], Document]
    read: Callable[[Document, list[Any], Sources, float], Result]


KINDS = (
    Kind("metric", Metric, _metric, _read_metric),
    Kind("hym", HymMetric, _hym, _read_hym),
    Kind("forms", HarmonicForms, _forms, _read_forms),
    Kind("couplings", Couplings, _couplings, _read_couplings),
)
