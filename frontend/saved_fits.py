"""Fitted ansätze as mathematical data: monomials by their exponents, and the matrices that combine them."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hymkit.archive import Document
from hymkit.bridge.plain import MonomialMap, Symmetry
from hymkit.numerics.ansatze import describe, read_ansatz
from hymkit.numerics.budget import Settings
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.families import Member, SectionFamily
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.ladder import Solution
from hymkit.numerics.monomials import Monomials
from hymkit.numerics.potential import Mixture
from hymkit.numerics.problem import Level, Trial
from hymkit.numerics.restoring import restored
from hymkit.numerics.training import TrainedSolution
from hymkit.saved_algebra import unknown


def fields(part: Any, cls: type, names: str, rebuilt: str = "") -> Document:
    """The attributes `names`, provided that `part` is a `cls` with no others but those that are `rebuilt`.

    So a part that grows beyond the format is refused, and not saved in part.
    """
    if type(part) is not cls:
        raise unknown(part)
    held = part._fields if isinstance(part, tuple) else vars(part)  # type: ignore[attr-defined]
    for name in held:
        if name not in f"{names} {rebuilt}".split() and not isinstance(
            getattr(cls, name, 0), cached_property
        ):
            raise unknown(part, f" with the attribute {name!r}")
    return {name: getattr(part, name) for name in names.split()}


def settings_document(settings: Settings) -> Document:
    return fields(settings, Settings, "tol seconds seed symmetry ansatz") | {
        "ansatz": describe(settings.ansatz)
    }


def read_settings(stored: Document) -> Settings:
    settings = Settings(**stored)
    return (
        settings
        if isinstance(settings.ansatz, str)
        else replace(settings, ansatz=read_ansatz(settings.ansatz))
    )


def estimate_document(estimate: Estimate) -> Document:
    return {"value": estimate.value, "error": estimate.error}


def monomials_document(monomials: Monomials) -> Document:
    return {name: getattr(monomials, name) for name in ("summand", "exponents", "scale")}


def locate(stored: Document, monomials: Monomials) -> tuple[np.ndarray, np.ndarray]:
    """(number, factor): stored monomial k is factor[k] times the one with number[k] in `monomials`."""
    numbers = monomials.find(stored["summand"], stored["exponents"])
    return numbers, stored["scale"] / monomials.scale[numbers]


def _symmetry_document(symmetry: Symmetry) -> Document:
    maps = [
        fields(m, MonomialMap, "source phases fibre_source fibre_phases conjugate") for m in symmetry.maps
    ]
    return fields(symmetry, Symmetry, "orders charges fibre_charges", "maps") | {"maps": maps}


def _read_symmetry(stored: Document) -> Symmetry:
    return replace(Symmetry(**stored), maps=tuple(MonomialMap(**element) for element in stored["maps"]))


def _member_document(member: Member) -> Document:
    """A network or a tensor network. Those with a basis are on the sections monomials @ basis."""
    family, (shape, arrays) = fields(member, Member, "space parameters")["space"], member.state()
    document = {"kind": "network", "shape": shape, "arrays": arrays}
    if isinstance(family, SectionFamily):
        document["monomials"] = monomials_document(family.basis.space.monomials)
    return document


def _read_member(stored: Document, geometry: Geometry) -> Member:
    if "monomials" not in stored:
        return restored(geometry, stored["shape"], stored["arrays"])
    monomials = Monomials(geometry.manifold.dimensions, np.array(stored["shape"]["degree"]))
    numbers, factors = locate(stored["monomials"], monomials)
    basis = np.zeros((len(monomials), stored["arrays"]["basis"].shape[1]), stored["arrays"]["basis"].dtype)
    basis[numbers] = stored["arrays"]["basis"] * factors[:, None]
    return restored(geometry, stored["shape"], stored["arrays"] | {"basis": basis})


def _form_document(form: Form | Member) -> Document:
    if isinstance(form, Member):
        return _member_document(form)
    space = fields(form, Form, "space matrix")["space"]
    if type(space) is not FormSpace:
        raise unknown(space)
    rows, columns = space.pairs
    return {
        "kind": "hermitian",
        "degrees": space.degrees,
        "monomials": monomials_document(space.monomials),
        "rows": rows,
        "columns": columns,
        "values": np.asarray(form.matrix).reshape(-1)[space.place(rows, columns)],
        "symmetry": _symmetry_document(space.symmetry),
    }


def _read_form(stored: Document, geometry: Geometry) -> Any:
    if stored["kind"] == "network":
        return _read_member(stored, geometry)
    space = FormSpace(geometry, stored["degrees"], _read_symmetry(stored["symmetry"]))
    numbers, factors = locate(stored["monomials"], space.monomials)
    rows, columns, matrix = stored["rows"], stored["columns"], np.zeros(space.shape, complex)
    values = stored["values"] * factors[rows] * factors[columns]
    matrix.reshape(-1)[space.place(numbers[rows], numbers[columns])] = values
    return Form(space, matrix)


def _potential_document(constants: Any) -> Document | None:
    """How the forms of a level make a potential. Those on bundles make none."""
    if type(constants) is tuple and not constants:
        return None
    return fields(constants, Mixture, "logarithms fubini_study", "axes")


def _read_potential(stored: Document | None, geometry: Geometry) -> Any:
    return () if stored is None else Mixture(**stored, axes=geometry.axes)


def _trial_document(trial: Trial) -> Document:
    level = fields(trial, Trial, "level forms error")["level"]
    return {
        "forms": [_form_document(form) for form in trial.forms],
        "potential": _potential_document(fields(level, Level, "constants", "spaces")["constants"]),
        "error": estimate_document(trial.error),
    }


def _read_trial(stored: Document, geometry: Geometry) -> Trial:
    forms = tuple(_read_form(form, geometry) for form in stored["forms"])
    level = Level(tuple(form.space for form in forms), _read_potential(stored["potential"], geometry))
    return Trial(level, forms, Estimate(**stored["error"]))


def solution_document(solution: Solution) -> Document:
    """All ansätze that were kept: the coarser ones give later stages their error bars."""
    kind, names = (
        (TrainedSolution, "restarts curves") if hasattr(solution, "curves") else (Solution, "restarts")
    )
    return fields(solution, kind, names, "trials error") | {
        "ansatze": [_trial_document(trial) for trial in solution.trials],
        "error": estimate_document(solution.error),
    }


def read_solution(stored: Document, geometry: Geometry) -> Solution:
    trials = tuple(_read_trial(trial, geometry) for trial in stored["ansatze"])
    parts: Any = trials, Estimate(**stored["error"]), stored["restarts"]
    return TrainedSolution(*parts, **{"curves": stored["curves"]}) if "curves" in stored else Solution(*parts)
