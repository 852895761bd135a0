"""Whether a finite group acts freely on a complete intersection.

A member with a fixed point has a power of prime order with that fixed point. In the ambient space the fixed
points of such a power are products of projective spaces, and the equations must have no common zero on them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
import sympy
from sympy import ImmutableMatrix

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.errors import InputError, UndeterminedError
from hymkit.algebra.finite_group import (
    ProjectiveGroup,
    exact_root,
    factor_sources,
    independent_columns,
    matrix_product,
    root_of_unity,
)
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.maps import negated
from hymkit.algebra.polynomials import Terms, linked_groups
from hymkit.algebra.regularity import Evidence, evidence_of, weakest
from hymkit.algebra.scalars import at_generic_parameters
from hymkit.algebra.substitution import Substitution
from hymkit.algebra.surjectivity import Answer, MapOnLocus, is_onto


def _prime_members(group: ProjectiveGroup) -> Iterator[tuple[int, int]]:
    """A generator and the order of each subgroup of prime order, up to conjugation."""
    seen, inverses = np.zeros(len(group), bool), group.table.argmin(1)
    for member in range(1, len(group)):
        powers = group.powers(member)
        if not seen[member] and sympy.isprime(len(powers)):
            seen[group.table[group.table[:, powers], inverses[:, None]]] = True
            yield member, len(powers)


def _fixed_spaces(ambient: Ambient, matrix: ImmutableMatrix, order: int) -> Iterator[list[ImmutableMatrix]]:
    """For each cycle of factors, the linear spaces (coordinates, dimension) whose points are fixed."""
    powers = [ImmutableMatrix(sympy.eye(matrix.rows))]
    for _ in range(order):
        powers.append(matrix_product(matrix, powers[-1]))
    for cycle in linked_groups({i, source} for i, source in enumerate(factor_sources(ambient, matrix))):
        part = ambient.slices[min(cycle)]
        root = exact_root(powers[order][part.start, part.start], order)
        # Where factors are cycled, a point of one is free and determines the others.
        values = [root * root_of_unity(Fraction(j, order)) for j in range(order)] if len(cycle) == 1 else [1]
        projectors = (
            sum(
                (powers[j][:, part] * x ** (order - j) for j in range(1, order)),
                powers[0][:, part] * x**order,
            )
            for x in values
        )
        spaces = (matrix_product(projector, powers[0][part, part]) for projector in projectors)
        yield [space[:, columns] for space in spaces if (columns := independent_columns(space))]


def _misses(ambient: Ambient, equations: Sequence[Terms], spaces: Sequence[ImmutableMatrix]) -> Answer:
    """Whether the equations have no common zero on a product of projectivised spaces."""
    restrict = Substitution(ambient, ImmutableMatrix.hstack(*spaces).tolist())
    sizes = [space.cols for space in spaces]
    varying = np.flatnonzero(np.repeat(sizes, sizes) > 1)
    restricted = [
        {tuple(exponent[j] for j in varying): x for exponent, x in terms.items()}
        for terms in map(restrict, equations)
        if terms
    ]
    if not restricted or not len(varying):
        return Answer(bool(restricted), "the values of the equations")
    locus = Ambient([size - 1 for size in sizes if size > 1])
    degrees = negated([locus.degree_of(next(iter(terms))) for terms in restricted])
    return is_onto(MapOnLocus(locus, [], (tuple(restricted),), degrees, [(0,) * len(locus.dimensions)]))


def check_free(manifold: CalabiYau, group: ProjectiveGroup) -> Evidence:
    """Raise InputError at a fixed point. If the generic member of a family has one, so has every member."""
    ambient, parts = manifold.ambient, [Evidence(True, "the group is trivial")] * (len(group) == 1)
    equations = [{e: at_generic_parameters(x) for e, x in terms.items()} for terms in manifold.terms]
    for member, order in _prime_members(group):
        for spaces in itertools.product(*_fixed_spaces(ambient, group.elements[member], order)):
            answer = _misses(ambient, equations, spaces)
            if answer.onto:
                parts.append(evidence_of(answer, equations))
                continue
            point = ImmutableMatrix.hstack(*spaces) * ImmutableMatrix(
                [
                    1 if s.cols == 1 else sympy.Symbol(f"w{n}{j}")
                    for n, s in enumerate(spaces)
                    for j in range(s.cols)
                ]
            )
            where = f"the points z = {tuple(point)}, which {group.word(member)} fixes"
            if answer.onto is None:
                raise UndeterminedError(
                    f"Expected to decide whether the manifold meets {where}, but {answer.method}. Use "
                    "sparser equations with algebraic coefficients."
                )
            raise InputError(
                f"Expected a free action, but the manifold meets {where}, as shown by {answer.method}. The "
                "quotient would be an orbifold. Change the generators or the coefficients."
            )
    return Evidence(False, "the parameters have no values yet") if manifold.parameters else weakest(*parts)
