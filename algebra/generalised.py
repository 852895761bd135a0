"""Generalised equations: sections of a line bundle on a variety, drawn at random or given on charts.

H^0(O(degree)) comes from the same diagram chase as every other cohomology group. Its cocycles then serve as
the differential of a new Koszul generator, so that the chase works on the smaller variety too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
import sympy

from hymkit.algebra import dolbeault, linear, polynomials
from hymkit.algebra.ambient import Degree
from hymkit.algebra.cochains import Cochain
from hymkit.algebra.errors import InputError
from hymkit.algebra.maps import difference
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import Terms, show_degree
from hymkit.algebra.regularity import Evidence
from hymkit.algebra.representatives import Basis, cohomology_basis
from hymkit.algebra.scalars import Exact, Floats, Residues
from hymkit.algebra.sparse_map import SparseMap
from hymkit.algebra.variety import Representative, Section, Variety
from hymkit.algebra.zigzag import Chase, coefficients_of

if TYPE_CHECKING:
    from hymkit.algebra.manifold import CalabiYau


def section_space(variety: Variety, degree: Degree) -> Basis:
    """The basis of H^0(O(degree)), with the sections that no polynomial gives."""
    no_map = Evidence(True, "there is no map")
    line = Monad.assemble(cast("CalabiYau", variety), (), (degree,), (), ((),), (), no_map)
    return cohomology_basis(line, 0)


def basis_sections(variety: Variety, degree: Degree) -> tuple[list[Section], np.ndarray]:
    """The sections of `section_space`, exactly, and the norms of the monomials that name them."""
    basis = section_space(variety, degree)
    chase, field = basis.exact_chase()
    cocycles = basis.cocycles(chase)
    sections = [_section(basis, cocycles[cocycles.labels == k], field) for k in range(len(basis))]
    return sections, chase.norms(basis.leading)


def random_section(variety: Variety, degree: Degree, generator: np.random.Generator) -> Section:
    """A Gaussian vector in the unitarily invariant norm of the ambient cohomology, projected to a section."""
    basis = section_space(variety, degree)
    if not len(basis):
        raise InputError(
            f"Expected O{degree} to have a section on {variety}, but it has none, so this configuration is "
            "empty. If it has several generalised columns, try them in another order."
        )
    floats = Chase(basis.monad, Floats())
    vectors = floats.descend(basis.cocycles(floats), basis.space).dense(len(basis.space), len(basis))
    gaussian = generator.standard_normal((len(vectors), 2)) @ [1, 1j]
    drawn = np.linalg.lstsq(vectors * floats.norms(basis.space)[:, None], gaussian)[0]
    size = np.sqrt(np.mean(abs(drawn) ** 2))
    return _combination(basis, [polynomials.rounded(x / size) for x in drawn])


def given_section(variety: Variety, representatives: Sequence[Representative], what: str) -> Section:
    """The section that the representatives stand for. Each must be regular on the variety, and all equal."""
    ambient = variety.ambient
    names = [f"representative {k} of {what}" for k in range(len(representatives))]
    degrees = [
        difference(*(polynomials.common_degree(part, ambient, name) for part in fraction))
        for fraction, name in zip(representatives, names, strict=True)
    ]
    if len(set(degrees)) != 1:
        raise InputError(
            f"Expected representatives of one degree for {what}, found {list(map(show_degree, degrees))}."
        )
    basis = section_space(variety, degrees[0])
    first, *others = (_coordinates(basis, *pair) for pair in zip(representatives, names, strict=True))
    for k, other in enumerate(others, 1):
        if any(sympy.cancel(x - y) != 0 for x, y in zip(first, other, strict=True)):
            raise InputError(
                f"Expected the representatives of {what} to agree on {variety}, but 0 and {k} are different "
                "sections. They may differ only by multiples of the earlier equations: check their signs."
            )
    if not any(first):
        raise InputError(f"Expected a new condition, but {what} is zero on {variety}.")
    return _combination(basis, first)


def vanishes_on(variety: Variety, terms: Terms) -> bool:
    """Whether a homogeneous polynomial is the zero section, modulo a prime."""
    basis = section_space(variety, variety.ambient.degree_of(next(iter(terms))))
    chase = Chase(basis.monad, Residues({*coefficients_of(basis.monad), *terms.values()}))
    return not len(basis.coordinates(chase, chase.variables.polynomial(terms, [chase.variables.b[0]])))


def require_connected(variety: Variety) -> None:
    if (count := len(section_space(variety, (0,) * len(variety.ambient.dimensions)))) != 1:
        raise InputError(
            f"Expected a connected manifold, but {variety} has {count} independent holomorphic functions: it "
            "has several components, or a multiple one. Change the configuration."
        )


def _coordinates(basis: Basis, fraction: Representative, what: str) -> list[sympy.Expr]:
    """The x with denominator * sum_k x_k basis[k] = numerator, as sections."""
    variety, count = basis.monad.manifold, len(basis)
    if vanishes_on(variety, fraction.denominator):
        raise InputError(f"Expected a function, but the denominator of {what} is zero on {variety}.")
    products = section_space(variety, variety.ambient.degree_of(next(iter(fraction.numerator))))
    chase, field = basis.exact_chase([*fraction.numerator.values(), *fraction.denominator.values()])
    above = Chase(products.monad, field)
    v = above.variables
    numerator = v.polynomial(fraction.numerator, [v.b[0]])
    multiples = v.polynomial(fraction.denominator) * basis.cocycles(chase)
    table = products.coordinates(above, v.sum([multiples, numerator.with_labels(numerator.labels + count)]))
    sides = table.take_columns(np.arange(count)), table.take_columns(np.array([count]))
    left, right = (
        linear.SparseMatrix((len(products), width), side.as_matrix(field.to_sympy(side.values)).entries)
        for side, width in zip(sides, (count, 1), strict=True)
    )
    solution = linear.solve(left, right)
    if solution is None:
        raise InputError(
            f"Expected {what} to be a section on {variety}, but it has a pole there. That variety has "
            f"{count} independent sections of degree {show_degree(basis.monad.B[0])}. Check the numerator, "
            "and that the equations it relies on come before it."
        )
    return [sympy.expand(x) for x in solution[:, 0]]


def _combination(basis: Basis, coefficients: Sequence[sympy.Expr]) -> Section:
    """Exact numbers are dear, so the combination is taken first, and only then closed and lifted."""
    chase, field = basis.exact_chase(coefficients)
    free = chase.vectors(basis.leading, SparseMap.from_dense(field.convert(coefficients)[:, None], field))
    after, solved = chase.space(1), basis.space[basis.solved]
    if len(boundary := chase.descend(chase.d(dolbeault.include(free)), after)):
        rest = chase.vectors(solved, field.solve(chase.matrix(solved, after), boundary))
        free = chase.variables.sum([free, -rest])
    return _section(basis, chase.lift(free), field)


def _section(basis: Basis, cocycle: Cochain, field: Exact) -> Section:
    v = cocycle.variables
    # The summand b stands leftmost, and d passes it with a sign, as dbar does: the rest is a cocycle too.
    exponents = map(tuple, cocycle.powers[:, v.of_section].tolist())
    terms = dict(zip(exponents, field.to_sympy(cocycle.values), strict=True))
    return Section(basis.monad.manifold.ambient, basis.monad.B[0], terms)
