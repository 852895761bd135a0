"""Eigenvalues of a Laplacian, and its eigenfunctions by their coefficients on products of monomials."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from hymkit.archive import Document
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.spectrum_sectors import Eigenfunctions
from hymkit.saved_fits import estimate_document, fields
from hymkit.saved_forms import Products, sections_document
from hymkit.saved_sources import Sources
from hymkit.spectrum import Spectrum

_ESTIMATES = ("eigenvalues", "levels")


def spectrum_document(spectrum: Spectrum, refer: Callable[[Any], int], sources: Sources) -> Document:
    others = "of eigenvalues levels converged settings _functions"
    stored = fields(spectrum, type(spectrum), "multiplicities error error_budget", others)
    summands: dict[int, Document] = {}
    for functions in spectrum._functions:
        group = fields(functions, Eigenfunctions, "coefficients columns", "summand sections pairs")
        number, sections, (slots, right) = functions.summand, functions.sections, functions.pairs.T
        own = summands.setdefault(number, {"summand": number, **sections_document(sections), "groups": []})
        own["groups"].append(group | {"places": np.column_stack([sections.slots.searchsorted(slots), right])})
    estimates = {name: estimate_document(getattr(spectrum, name)) for name in _ESTIMATES}
    return stored | estimates | {"of": refer(spectrum.of), "summands": list(summands.values())}


def read_spectrum(cls: Any, stored: Document, earlier: list[Any], sources: Sources, tol: float) -> Any:
    of, functions = earlier[stored["of"]], []
    for own in stored["summands"]:
        products = Products(own, cls._summands(of)[own["summand"]].metric)
        for group in own["groups"]:
            *pairs, factors = products.find(*group["places"].T)
            table = np.column_stack(pairs), group["coefficients"] * factors[:, None], group["columns"]
            functions.append(Eigenfunctions(own["summand"], products.sections, *table))
    eigenvalues, levels = (Estimate(**stored[name]) for name in _ESTIMATES)
    error, multiplicities = stored["error"], tuple(stored["multiplicities"])
    return cls(
        of, eigenvalues, levels, multiplicities, error, stored["error_budget"], error <= tol, functions
    )
