"""Linear relations among polynomials, modulo the equations of a manifold."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np
import sympy

from hymkit.algebra import linear, polynomials
from hymkit.algebra.ambient import Ambient, Degree, Exponent
from hymkit.algebra.errors import SizeError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.polynomials import TermMatrix, Terms

MAX_UNKNOWNS = 2_500

Column = Sequence[Terms]
Unknown = tuple[int, Exponent]  # a column, and the monomial that multiplies it


def linear_map(columns: Sequence[Column], unknowns: Sequence[Unknown]) -> linear.SparseMatrix:
    rows: dict[tuple[int, Exponent], int] = {}
    entries = {
        (rows.setdefault((c, tuple(map(operator.add, monomial, exponent))), len(rows)), k): value
        for k, (j, monomial) in enumerate(unknowns)
        for c, terms in enumerate(columns[j])
        for exponent, value in terms.items()
    }
    return linear.SparseMatrix((len(rows), len(unknowns)), entries)


def list_unknowns(ambient: Ambient, degrees: Sequence[Degree]) -> list[Unknown]:
    return [(j, monomial) for j, degree in enumerate(degrees) for monomial in ambient.monomials(degree)]


def in_ideal(manifold: CalabiYau, terms: Terms) -> bool:
    """Whether a homogeneous polynomial is a combination of the equations, by a rank modulo a prime."""
    if not terms:
        return True
    if manifold.generalised:
        from hymkit.algebra.generalised import vanishes_on

        return vanishes_on(manifold, terms)
    ambient = manifold.ambient
    degree = ambient.degree_of(next(iter(terms)))
    degrees = [tuple(map(operator.sub, degree, d)) for d in (*manifold.degrees, degree)]
    matrix = linear_map([[p] for p in (*manifold.terms, terms)], list_unknowns(ambient, degrees))
    return matrix.shape[1] - 1 not in linear.pivots(matrix)


def random_syzygy(
    manifold: CalabiYau,
    matrix: TermMatrix,
    degrees: Sequence[Degree],
    row_degrees: Sequence[Degree],
    generator: np.random.Generator,
) -> tuple[Terms, ...]:
    """Random polynomials v of the given degrees, with matrix v = 0 on the manifold.

    A Gaussian vector is projected onto the solutions. Its free coefficients are rounded, and the others
    follow from them exactly. `row_degrees` are those of the entries of matrix v.
    """
    ambient, rows = manifold.ambient, range(len(matrix))
    columns: list[Column] = [*polynomials.transpose(matrix, len(degrees))]
    columns += [[p if row == c else {} for row in rows] for c in rows for p in manifold.ordinary_terms]
    all_degrees = [*degrees, *(tuple(map(operator.sub, r, d)) for r in row_degrees for d in manifold.degrees)]
    if (count := sum(map(ambient.monomial_count, all_degrees))) > MAX_UNKNOWNS:
        raise SizeError(
            f"Solving f g = 0 for a generic map has {count:,} unknowns; the limit is {MAX_UNKNOWNS:,}. "
            "Give both maps."
        )
    unknowns = list_unknowns(ambient, all_degrees)
    system = linear_map(columns, unknowns)
    widths = np.array([math.sqrt(polynomials.multinomial(monomial, ambient)) for _, monomial in unknowns])
    pivots, row_space = _well_conditioned_columns(system.dense() * widths, linear.rank(system))
    gaussian = generator.standard_normal((len(unknowns), 2)) @ [1, 1j] / math.sqrt(2)
    target = widths * (gaussian - np.linalg.lstsq(row_space, row_space @ gaussian)[0])

    vector: list[Terms] = [{} for _ in columns]
    for k in sorted(set(range(len(unknowns))) - set(pivots)):
        vector[unknowns[k][0]][unknowns[k][1]] = polynomials.rounded(target[k])
    known = [polynomials.dot([column[c] for column in columns], vector) for c in rows]
    constant = (len(columns), (0,) * len(ambient.coordinates))
    relation = linear.kernel(linear_map([*columns, known], [*(unknowns[k] for k in pivots), constant]))
    for k, value in zip(pivots, relation[:-1, -1], strict=True):
        if value != 0:
            vector[unknowns[k][0]][unknowns[k][1]] = sympy.expand(value)
    return tuple(vector[: len(degrees)])


def _well_conditioned_columns(matrix: np.ndarray, rank: int) -> tuple[list[int], np.ndarray]:
    """Gram-Schmidt with pivoting: independent columns, and `rank` rows that span the row space."""
    pivots, rows = [], np.zeros((rank, matrix.shape[1]), dtype=complex)
    for k in range(rank):
        norms = np.linalg.norm(matrix, axis=0)
        pivots.append(int(norms.argmax()))
        direction = matrix[:, pivots[-1]] / norms.max()
        rows[k] = direction.conj() @ matrix
        matrix = matrix - np.outer(direction, rows[k])
    return pivots, rows
