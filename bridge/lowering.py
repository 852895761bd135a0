"""The one lowering from exact manifolds and bundles to plain data."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.coefficients import to_complex
from hymkit.algebra.generalised import basis_sections
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.stability import is_tangent
from hymkit.algebra.symmetries import Symmetries, find_symmetries
from hymkit.algebra.variety import Section
from hymkit.bridge.plain import (
    BundleData,
    Charts,
    ManifoldData,
    MonadMaps,
    MonomialMap,
    Polynomials,
    SectionData,
    Symmetry,
)


def _frozen(values: Any, *shape: int, dtype: type = np.int64) -> np.ndarray:
    array: np.ndarray = np.array(values, dtype=dtype).reshape(shape)
    array.setflags(write=False)
    return array


def lower_polynomials(shape: Sequence[int], entries: Mapping[int, Terms], variables: int) -> Polynomials:
    """An array of polynomials from its entries by flat index. Those that are left out are zero."""
    terms = [
        (index, e, c) for index in sorted(entries) for e, c in sorted(entries[index].items(), reverse=True)
    ]
    count = len(terms)
    return Polynomials(
        shape=tuple(shape),
        entries=_frozen([index for index, _, _ in terms], count),
        exponents=_frozen([e for _, e, _ in terms], count, variables),
        coefficients=_frozen([to_complex(c) for _, _, c in terms], count, dtype=np.complex128),
    )


def _lower_nested(shape: Sequence[int], nested: Iterable[Any], variables: int) -> Polynomials:
    for _ in shape[1:]:
        nested = itertools.chain.from_iterable(nested)
    return lower_polynomials(shape, dict(enumerate(nested)), variables)


def _lower_symmetries(symmetries: Symmetries, coordinates: int, fibres: int) -> Symmetry:
    count = len(symmetries.orders)
    maps = (
        MonomialMap(
            source=_frozen(m.source, coordinates),
            phases=_frozen(m.phases, coordinates, dtype=np.complex128),
            fibre_source=_frozen(m.fibre_source, fibres),
            fibre_phases=_frozen(m.fibre_phases, fibres, dtype=np.complex128),
            conjugate=m.conjugate,
        )
        for m in symmetries.maps
    )
    return Symmetry(
        orders=_frozen(symmetries.orders, count),
        charges=_frozen(symmetries.charges, count, coordinates),
        fibre_charges=_frozen(symmetries.fibre_charges, count, fibres),
        maps=tuple(maps),
    )


def trivial_symmetry(coordinates: int, fibres: int) -> Symmetry:
    return _lower_symmetries(Symmetries(), coordinates, fibres)


def _lower_sections(sections: Sequence[Section], variables: int) -> SectionData:
    # A chart in which a section is zero does not meet X.
    kept = [(k, *pair) for k, section in enumerate(sections) for pair in section.representatives if pair[0]]
    owners = [k for k, _, _ in kept]
    return SectionData(
        _lower_nested((len(owners),), (top for _, top, _ in kept), variables),
        _lower_nested((len(owners),), (bottom for _, _, bottom in kept), variables),
        _frozen(owners, len(owners)),
    )


@lru_cache(maxsize=16)
def lower_sections(manifold: CalabiYau, degree: tuple[int, ...]) -> SectionData:
    """A basis of H^0(X, O(degree)), polynomials first. Monomials have Bombieri's scaling."""
    sections, norms = basis_sections(manifold, manifold.ambient.as_degree(degree))
    data = _lower_sections(sections, len(manifold.ambient.coordinates))
    top = data.numerators
    scaled = _frozen(top.coefficients / norms[data.owners[top.entries]], -1, dtype=np.complex128)
    return replace(data, numerators=replace(top, coefficients=scaled))


def lower_manifold(manifold: CalabiYau) -> ManifoldData:
    variables, factors = len(manifold.ambient.coordinates), len(manifold.ambient.dimensions)
    equations = _lower_sections(manifold.sections, variables)
    return ManifoldData(
        dimensions=manifold.ambient.dimensions,
        degrees=_frozen(manifold.degrees, -1, factors),
        equations=equations.numerators,
        denominators=equations.denominators,
        owners=equations.owners,
        intersections=_frozen(manifold.intersection_numbers, *[factors] * manifold.dimension),
        symmetry=_lower_symmetries(find_symmetries(manifold), variables, 1),
        sections=partial(lower_sections, manifold),
    )


def lower_bundle(bundle: Bundle) -> BundleData:
    ambient = bundle.manifold.ambient
    variables, factors = len(ambient.coordinates), len(ambient.dimensions)
    presentation: MonadMaps | Charts
    if isinstance(bundle, Monad):
        degrees = bundle.B
        presentation = MonadMaps(
            g=_lower_nested((len(degrees), len(bundle.A)), bundle.g_terms, variables),
            f=_lower_nested((len(bundle.C), len(degrees)), bundle.f_terms, variables),
            source_degrees=_frozen(bundle.A, len(bundle.A), factors),
            target_degrees=_frozen(bundle.C, len(bundle.C), factors),
        )
        symmetry = _lower_symmetries(find_symmetries(bundle.manifold, bundle), variables, len(degrees))
    else:
        degrees, frames, volumes = bundle.charts()
        presentation = Charts(
            frames=_lower_nested((len(frames), len(degrees), bundle.rank), frames, variables),
            volumes=_lower_nested((len(volumes),), volumes, variables),
        )
        symmetry = trivial_symmetry(variables, len(degrees))
    return BundleData(
        _frozen(degrees, -1, factors),
        bundle.rank,
        _frozen(bundle.c1, factors),
        presentation,
        symmetry,
        tangent_power=is_tangent(bundle) - is_tangent(bundle.dual) if isinstance(bundle, Monad) else 0,
    )
