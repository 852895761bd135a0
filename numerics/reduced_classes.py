"""Smaller polynomials for the same classes: P - f u, for the holomorphic u that makes it least."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import MonadMaps, Polynomials
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.monomials import Monomials, monomial_count
from hymkit.numerics.reference_forms import ReferenceForms

_MOST_SECTIONS = 200


def _images(f: Polynomials, sections: Monomials) -> Polynomials:
    """f u for each monomial section u of B, (sections, rank C)."""
    rows, summands = np.divmod(f.entries, f.shape[1])
    section, term = np.nonzero(sections.summand[:, None] == summands)
    exponents = sections.exponents[section] + f.exponents[term]
    return Polynomials(
        (len(sections), f.shape[0]), section * f.shape[0] + rows[term], exponents, f.coefficients[term]
    )


def _can_reduce(reference: ReferenceForms) -> bool:
    fibres, classes = reference.fibres, reference.classes
    if not isinstance(fibres, Fibres) or not isinstance(fibres.bundle.presentation, MonadMaps):
        return False
    bundle, manifold = fibres.bundle, fibres.geometry.manifold
    is_symmetric = len(bundle.symmetry.orders) or bundle.symmetry.maps
    is_smooth = len(classes.forms.entries) or classes.potentials.exponents[:, len(manifold.factor_of) :].any()
    if is_symmetric or is_smooth or bundle.degrees.min() < 0:
        return False
    return monomial_count(manifold.dimensions, bundle.degrees) <= _MOST_SECTIONS


def reduced(reference: ReferenceForms) -> ReferenceForms:
    """Monomial classes may lie nearly in the image of f. No fit would cancel their large forms well enough.

    Classes that a symmetry acts on, or that no polynomial names, are left as they are.
    """
    if not _can_reduce(reference):
        return reference
    fibres, given = reference.fibres, reference.classes.potentials
    block, geometry = next(fibres.stream(0, "reduced classes")), fibres.geometry
    z, f = np.asarray(block.z), cast(MonadMaps, fibres.bundle.presentation).f
    images = _images(f, Monomials(geometry.manifold.dimensions, fibres.bundle.degrees))
    # Measure P by the length of the least vector that f takes to it.
    lifts = np.linalg.pinv(fibres.f(z)[:, 0]) * np.sqrt(np.asarray(block.weight))[:, None, None]
    design, targets = (
        np.einsum("pbc,pkc->pbk", lifts, evaluator(terms, geometry.backend)(z)[:, 0]).reshape(
            -1, terms.shape[0]
        )
        for terms in (images, replace(given, exponents=given.exponents[:, : z.shape[1]]))
    )
    sizes = np.linalg.norm(design, axis=0) + 1e-300
    sections = np.linalg.lstsq(design / sizes, targets, rcond=1e-10)[0] / sizes[:, None]

    section, row = np.divmod(images.entries, images.shape[1])
    count = given.shape[0]
    padded = np.pad(images.exponents, [(0, 0), (0, given.exponents.shape[1] - z.shape[1])])
    entries = np.concatenate([given.entries, (np.arange(count)[:, None] * images.shape[1] + row).ravel()])
    keys = np.column_stack([entries, np.vstack([given.exponents, np.tile(padded, (count, 1))])])
    keys, term = np.unique(keys, axis=0, return_inverse=True)
    coefficients = np.zeros(len(keys), complex)
    np.add.at(
        coefficients, term.ravel(), np.append(given.coefficients, -sections[section].T * images.coefficients)
    )
    potentials = Polynomials(given.shape, keys[:, 0], keys[:, 1:], coefficients)
    return ReferenceForms(reference.fibres, replace(reference.classes, potentials=potentials))
