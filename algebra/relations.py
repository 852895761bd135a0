"""Minors of polynomial matrices, and exact relations and quotients modulo the equations of a manifold."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import sympy

from hymkit.algebra import linear, polynomials
from hymkit.algebra.ambient import Degree
from hymkit.algebra.errors import SizeError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.maps import difference
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.syzygies import Column, Unknown, in_ideal, linear_map, list_unknowns

MAX_MINORS = 1_000  # of one size
MAX_MINOR_PRODUCTS = 2_000_000  # of two terms, for the minors of one size
MAX_SYSTEM = 200_000  # rows and columns

Rows = tuple[int, ...]
Minors = dict[Rows, Terms]


def wedges(columns: Sequence[Column]) -> Iterator[Minors]:
    """The exterior products of the first column, the first two, ...: their minors, by sets of rows."""
    minors: Minors = {(row,): terms for row, terms in enumerate(columns[0])}
    yield minors
    for size, column in enumerate(columns[1 : len(minors)], 2):
        count = math.comb(len(column), size)
        products = sum(map(len, minors.values())) * max(map(len, column)) * (len(column) - size + 1)
        if count > MAX_MINORS or products > MAX_MINOR_PRODUCTS:
            raise SizeError(
                f"This needs {count:,} minors of size {size}, with {products:,} products of terms; the "
                f"limits are {MAX_MINORS:,} and {MAX_MINOR_PRODUCTS:,}. Use fewer summands or lower degrees."
            )
        signed = column, [polynomials.scale(terms, -1) for terms in column]
        minors = {
            rows: polynomials.dot(
                [minors[rows[:k] + rows[k + 1 :]] for k in range(size)],
                [signed[(size - 1 - k) % 2][row] for k, row in enumerate(rows)],
            )
            for rows in itertools.combinations(range(len(column)), size)
        }
        yield minors


def last_nonzero_wedge(manifold: CalabiYau, columns: Sequence[Column]) -> Minors:
    """The minors that are not zero on the manifold, for as many first columns as are independent."""
    found: Minors = {}
    for minors in wedges(columns):
        if not (nonzero := {rows: minor for rows, minor in minors.items() if not in_ideal(manifold, minor)}):
            break
        found = nonzero
    return found


def relations(
    manifold: CalabiYau,
    columns: Sequence[Column],
    degrees: Sequence[Degree],
    row_degrees: Sequence[Degree],
    known: Sequence[tuple[Column, Degree]] = (),
) -> list[list[Terms]]:
    """A basis of the polynomials v_j, of the given degrees, with sum v_j columns[j] = 0 on the manifold.

    They count modulo the equations, and modulo each `known` relation times the polynomials of its degree.
    `row_degrees` are those of the entries of the sum.
    """
    ambient = manifold.ambient
    if (count := sum(map(ambient.monomial_count, [*degrees, *row_degrees]))) > MAX_SYSTEM:
        raise SizeError(
            f"This linear system has {count:,} rows and columns; the limit is {MAX_SYSTEM:,}. "
            "Use lower degrees."
        )
    one = {(0,) * len(ambient.coordinates): sympy.S.One}
    units = [[one if i == j else {} for i in range(len(degrees))] for j in range(len(degrees))]
    unknowns = list_unknowns(ambient, degrees)
    trivial, start = _system(manifold, [*_multiples(manifold, degrees), *known], units, unknowns)
    unknowns = [unknowns[k - start] for k in linear.pivots(trivial) if k >= start]

    system, start = _system(manifold, _multiples(manifold, row_degrees), columns, unknowns)
    if not (count := len(unknowns) - sum(k >= start for k in linear.pivots(system))):
        return []
    found = []
    for vector in linear.kernel(system)[start:, -count:].T:
        relation: list[Terms] = [{} for _ in degrees]
        for (j, monomial), value in zip(unknowns, vector, strict=True):
            if value != 0:
                relation[j][monomial] = sympy.expand(value)
        found.append(relation)
    return found


def divide(manifold: CalabiYau, dividend: Terms, divisor: Terms) -> Terms | None:
    """The polynomial q with q divisor = dividend on the manifold; None if there is none."""
    if not dividend:
        return {}
    top, bottom = (manifold.ambient.degree_of(next(iter(terms))) for terms in (dividend, divisor))
    columns = [[divisor], [polynomials.scale(dividend, -1)]]
    found = relations(manifold, columns, [difference(top, bottom), difference(top, top)], [top])
    return found[-1][0] if found and found[-1][1] else None


def _multiples(manifold: CalabiYau, degrees: Sequence[Degree]) -> list[tuple[Column, Degree]]:
    """Each equation in each row, with the degree of the polynomials that may multiply it."""
    equations = list(zip(manifold.terms, manifold.degrees, strict=True))
    return [
        ([terms if i == j else {} for i in range(len(degrees))], difference(degree, own))
        for j, degree in enumerate(degrees)
        for terms, own in equations
    ]


def _system(
    manifold: CalabiYau,
    ignored: Sequence[tuple[Column, Degree]],
    columns: Sequence[Column],
    unknowns: Sequence[Unknown],
) -> tuple[linear.SparseMatrix, int]:
    """The multiples of the ignored columns, then the unknowns; and the index at which those start."""
    first = list_unknowns(manifold.ambient, [degree for _, degree in ignored])
    last = [(len(ignored) + j, monomial) for j, monomial in unknowns]
    return linear_map([*(column for column, _ in ignored), *columns], first + last), len(first)
