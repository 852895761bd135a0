"""What is stored of each kind of result, and how it is put together again."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hymkit.algebra.stability import Stability
from hymkit.algebra.validation import is_sequence
from hymkit.archive import Document
from hymkit.associated import parts
from hymkit.connection import HymMetric
from hymkit.couplings import Couplings
from hymkit.forms import HarmonicForms, SolvedSummand
from hymkit.metric import Metric
from hymkit.numerics.abelian import LineMetrics
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.heat_flow import HeatStep
from hymkit.numerics.hym import BundleMetric, SummandMetric
from hymkit.numerics.matter import MatterMetric
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.stability import Finding
from hymkit.numerics.yukawa import Normalisation
from hymkit.result import Result
from hymkit.saved_algebra import number, read_number
from hymkit.saved_fits import estimate_document, fields, read_solution, solution_document
from hymkit.saved_forms import read_selection, read_summand, selection_document, summand_document
from hymkit.saved_sources import Sources
from hymkit.saved_spectra import read_spectrum, spectrum_document
from hymkit.spectrum import ScalarSpectrum, Spectrum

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
    fields(fitted, BundleMetric, "metric summands seed", "unseen deadline")
    lines = fitted.summands[0].lines
    solutions = fields(lines, LineMetrics, "solutions", "metric _constants _forms")["solutions"]

    def summand(part: SummandMetric) -> Document:
        return fields(part, SummandMetric, "from_kahler inverted", "fibres solution lines heat_step") | {
            "fit": solution_document(part.solution),
            "heat_step": part.heat_step and fields(part.heat_step, HeatStep, "floors lengths"),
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
        kind = own["from_kahler"], own["inverted"], own["heat_step"] and HeatStep(**own["heat_step"])
        summands.append(SummandMetric(fibres, read_solution(own["fit"], geometry), lines, *kind))
        lines._constants[fibres.bundle.c1.tobytes(), False] = own["constant"]
    fitted = BundleMetric(metric._fitted, tuple(summands), stored["settings"]["seed"], [])
    vars(fitted)["error"] = Estimate(**stored["error"])  # in place of the points that it was measured on
    return HymMetric(fitted, bundle, metric, _read_stability(stored["stability"]), tol)


def _forms(forms: HarmonicForms, refer: Refer, sources: Sources) -> Document:
    def summand(solved: SolvedSummand) -> Document:
        return fields(solved, SolvedSummand, "positions mixing", "forms") | summand_document(solved.forms)

    return {
        "hym": refer(forms.hym),
        **selection_document(forms._selection),
        "summands": [summand(solved) for solved in forms._solved],
    }


def _read_forms(stored: Document, earlier: list[Any], sources: Sources, tol: float) -> HarmonicForms:
    hym, solved = earlier[stored["hym"]], []
    selection = read_selection(stored, hym._source)
    metrics = {tuple(part.positions): part.metric for part in parts(selection.construction, hym._fitted)}
    for own in stored["summands"]:
        positions = tuple(own["positions"])
        solved.append(SolvedSummand(read_summand(own, metrics[positions]), positions, own["mixing"]))
    return HarmonicForms(hym, selection, solved, tol)


def _couplings(couplings: Couplings, refer: Refer, sources: Sources) -> Document:
    stored = fields(couplings._normalisation, Normalisation, "core mixings starts matter volume")
    return stored | {
        "legs": [refer(forms) for forms in couplings.legs],
        "matter": fields(
            stored["matter"],
            MatterMetric,
            "value samples omega omega_samples sources replicates omega_replicates",
        ),
        "holomorphic": estimate_document(couplings.holomorphic),
        "normalised": estimate_document(couplings.normalised),
    }


def _read_couplings(stored: Document, earlier: list[Any], sources: Sources, tol: float) -> Couplings:
    core, mixings, starts, matter = (stored[name] for name in ("core", "mixings", "starts", "matter"))
    normalisation = Normalisation(core, mixings, starts, MatterMetric(**matter), stored["volume"])
    return Couplings([earlier[number] for number in stored["legs"]], normalisation, tol)


class Kind(NamedTuple):
    name: str
    cls: type
    write: Callable[[Any, Refer, Sources], Document]
    read: Callable[[Document, list[Any], Sources, float], Any]


KINDS = (
    Kind("metric", Metric, _metric, _read_metric),
    Kind("hym", HymMetric, _hym, _read_hym),
    Kind("forms", HarmonicForms, _forms, _read_forms),
    Kind("couplings", Couplings, _couplings, _read_couplings),
    Kind("spectrum", Spectrum, spectrum_document, partial(read_spectrum, Spectrum)),
    Kind("scalar spectrum", ScalarSpectrum, spectrum_document, partial(read_spectrum, ScalarSpectrum)),
)
