"""The lowering of classes in H^1(V), and of their residues, to plain data in floating point."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.classes import first_cohomology, read_classes
from hymkit.algebra.cochains import matching_rows
from hymkit.algebra.coefficients import require_number, to_complex
from hymkit.algebra.errors import SizeError
from hymkit.algebra.representatives import Basis
from hymkit.algebra.residues import integral_sign, require_couplings, sorted_residues
from hymkit.algebra.scalars import Floats, Residues, Scalars
from hymkit.algebra.smooth_forms import Components, components
from hymkit.algebra.zigzag import Chase, coefficients_of
from hymkit.bridge.lowering import lower_bundle
from hymkit.bridge.plain import ClassData, Polynomials, Symmetry


def lower_classes(bundle: Bundle) -> ClassData:
    """Smooth representatives of `bundle.h1_basis()`, with their charges under the phase symmetries."""
    basis = _numerical_basis(bundle)
    chase = Chase(basis.monad, Floats())
    cocycles, v = basis.cocycles(chase), chase.variables
    forms, potentials = components(cocycles, v.b, 1), components(cocycles, v.c, 0)
    return ClassData(
        _polynomials(forms, (len(basis), len(v.b), len(v.z))),
        _polynomials(potentials, (len(basis), len(v.c))),
        _charges(basis, lower_bundle(bundle).symmetry),
    )


def class_coordinates(bundle: Bundle, classes: Any) -> np.ndarray:
    """The coefficients of class objects or polynomials in `bundle.h1_basis()`, with shape (classes, h^1).

    Which of them vanish is decided modulo a prime, so the zero class gives a row of exact zeros.
    """
    basis, given = _numerical_basis(bundle), read_classes(bundle, classes)
    for value in given.coefficients:
        require_number(value)
    result = np.zeros((len(given), len(basis)), complex)
    if any(map(any, given.polynomials)):
        fields = Floats(), Residues(coefficients_of(basis.monad) | given.coefficients)
        floats, residues = (
            basis.coordinates(chase, given.potentials(chase)).T.dense(*result.shape)
            for chase in (Chase(basis.monad, field) for field in fields)
        )
        result[residues != 0] = floats[residues != 0]
    for row, combination in zip(result, given.combinations, strict=True):
        row[list(combination)] = [to_complex(value) for value in combination.values()]
    return result


def lower_residues(bundle: Bundle) -> np.ndarray:
    """s Res for `bundle.h1_basis()`, with shape (h^1, h^1, h^1): the integral of the product, over pi^3.

    Where that is cheap, the entries that vanish are found modulo a prime, and are exact zeros.
    """
    require_couplings(bundle)
    basis = _numerical_basis(bundle)
    triples, values = _residues(basis, Floats())
    with contextlib.suppress(SizeError):
        nonzero, _ = _residues(basis, Residues(coefficients_of(basis.monad), only_if_cheap=True))
        kept, _ = matching_rows(triples, nonzero)
        # One entry in 10^9 is a multiple of the prime by chance, so floats must agree that it is small.
        noise = np.abs(values) < (1e-8 * np.abs(values[kept]).max() if len(kept) else np.inf)
        noise[kept] = False
        values = np.where(noise, 0, values)
    result = np.zeros((len(basis),) * 3, complex)
    for order in itertools.permutations(triples.T):
        result[order] = integral_sign(bundle) * values
    return result


def _residues(basis: Basis, scalars: Scalars) -> tuple[np.ndarray, np.ndarray]:
    chase = Chase(basis.monad, scalars)
    return sorted_residues(chase, basis.cocycles(chase), len(basis))


def _numerical_basis(bundle: Bundle) -> Basis:
    for parameter in bundle.parameters:
        require_number(parameter)
    return first_cohomology(bundle)


def _polynomials(parts: Components, shape: tuple[int, ...]) -> Polynomials:
    entries = np.ravel_multi_index(tuple(parts.places.T), shape) if len(parts.places) else np.zeros(0, int)
    order = np.argsort(entries, kind="stable")
    arrays = entries[order], parts.exponents[order].astype(np.int64), parts.values[order]
    for array in arrays:
        array.setflags(write=False)
    return Polynomials(shape, *arrays)


def _charges(basis: Basis, symmetry: Symmetry) -> np.ndarray:
    """A class has the charge of the monomial that names it, with charges for which d is neutral."""
    monad, v = basis.monad, basis.variables
    charges = np.zeros((v.width, len(symmetry.orders)), np.int64)
    charges[v.z], charges[v.b] = symmetry.charges.T, -symmetry.fibre_charges.T
    for column, terms in zip(v.e, monad.manifold.local_terms(), strict=True):
        charges[column] = next(iter(terms)) @ charges[v.z]
    for columns, lines, sign in (v.a, zip(*monad.g_terms, strict=True), 1), (v.c, monad.f_terms, -1):
        for column, line in zip(columns, lines, strict=True):
            b, terms = next((b, terms) for b, terms in zip(v.b, line, strict=True) if terms)
            charges[column] = charges[b] + sign * (next(iter(terms)) @ charges[v.z])
    result = basis.leading @ charges % symmetry.orders
    result.setflags(write=False)
    return result
