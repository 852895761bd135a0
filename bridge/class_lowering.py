"""The lowering of classes in H^1(V), and of their residues, to plain data in floating point."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.classes import first_cohomology, read_classes
from hymkit.algebra.cochains import Cochain, Variables, matching_rows
from hymkit.algebra.coefficients import require_number, to_complex
from hymkit.algebra.errors import SizeError
from hymkit.algebra.monad import Monad
from hymkit.algebra.representatives import Basis
from hymkit.algebra.residues import integral_sign, residues
from hymkit.algebra.scalars import Floats, Residues, Scalars
from hymkit.algebra.smooth_forms import Components, components
from hymkit.algebra.vertices import Vertex
from hymkit.algebra.zigzag import Chase, coefficients_of
from hymkit.bridge.lowering import lower_bundle
from hymkit.bridge.plain import ClassData, Polynomials, Symmetry


@lru_cache(maxsize=32)
def lower_classes(bundle: Bundle) -> ClassData:
    """Smooth representatives of a monad's `h1_basis()`, with their charges under the phase symmetries."""
    basis, symmetry = _numerical_basis(bundle), lower_bundle(bundle).symmetry
    v, cocycles = basis.variables, basis.cocycles(Chase(basis.monad, Floats()))
    charges = basis.leading @ column_charges(basis.monad, v, symmetry) % symmetry.orders
    return class_data(cocycles, v.b, v.c, charges)


def class_data(cocycles: Cochain, vectors: np.ndarray, targets: np.ndarray, charges: np.ndarray) -> ClassData:
    """The components of labelled cocycles in the summands, or words, of B and of C."""
    charges.setflags(write=False)
    return ClassData(
        _polynomials(
            components(cocycles, vectors, 1), (len(charges), len(vectors), len(cocycles.variables.z))
        ),
        _polynomials(components(cocycles, targets, 0), (len(charges), len(targets))),
        charges,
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
        floats, modular = (
            basis.coordinates(chase, given.potentials(chase)).T.dense(*result.shape)
            for chase in (Chase(basis.monad, field) for field in fields)
        )
        result[modular != 0] = floats[modular != 0]
    for row, combination in zip(result, given.combinations, strict=True):
        row[list(combination)] = [to_complex(value) for value in combination.values()]
    return result


def lower_residues(bundle: Bundle) -> np.ndarray:
    """s Res for `bundle.h1_basis()`, with shape (h^1, h^1, h^1): the integral of the product, over pi^3."""
    vertex = Vertex.cubic(bundle)
    return lower_vertex(vertex, [range(len(_numerical_basis(bundle)))] * 3)


def lower_vertex(vertex: Vertex, chosen: Sequence[Sequence[int]]) -> np.ndarray:
    """s Res for the basis classes of each leg that have the rising numbers `chosen`.

    Where that is cheap, the entries that vanish are found modulo a prime, and are exact zeros.
    """
    bases = [_numerical_basis(leg.bundle) for leg in vertex.legs]
    triples, values = _residues(vertex, bases, chosen, Floats())
    with contextlib.suppress(SizeError):
        modular = Residues({x for basis in bases for x in coefficients_of(basis.monad)}, only_if_cheap=True)
        kept, _ = matching_rows(triples, _residues(vertex, bases, chosen, modular)[0])
        # One entry in 10^9 is a multiple of the prime by chance, so floats must agree that it is small.
        noise = np.abs(values) < (1e-8 * np.abs(values[kept]).max() if len(kept) else np.inf)
        noise[kept] = False
        values = np.where(noise, 0, values)
    result = np.zeros(list(map(len, chosen)), complex)
    result[tuple(triples.T)] = integral_sign(vertex.base) * values
    return result


def _residues(
    vertex: Vertex, bases: Sequence[Basis], chosen: Sequence[Sequence[int]], scalars: Scalars
) -> tuple[np.ndarray, np.ndarray]:
    @cache
    def cocycles(basis: Basis, numbers: tuple[int, ...]) -> Cochain:
        found = basis.cocycles(Chase(basis.monad, scalars), np.array(numbers, int))
        return found.with_labels(np.searchsorted(numbers, found.labels))

    return residues(vertex, list(map(cocycles, bases, map(tuple, chosen))), list(map(len, chosen)))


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


def column_charges(monad: Monad, v: Variables, symmetry: Symmetry) -> np.ndarray:
    """Charges (variables, generators) for which d is neutral. A class has those of its leading monomial."""
    charges = np.zeros((v.width, len(symmetry.orders)), np.int64)
    charges[v.z], charges[v.b] = symmetry.charges.T, -symmetry.fibre_charges.T
    for column, terms in zip(v.e, monad.manifold.local_terms(), strict=True):
        charges[column] = next(iter(terms)) @ charges[v.z]
    for columns, lines, sign in (v.a, zip(*monad.g_terms, strict=True), 1), (v.c, monad.f_terms, -1):
        for column, line in zip(columns, lines, strict=True):
            b, terms = next((b, terms) for b, terms in zip(v.b, line, strict=True) if terms)
            charges[column] = charges[b] + sign * (next(iter(terms)) @ charges[v.z])
    return charges
