"""Lifts of a symmetry z -> M z to a monad, by constant matrices on A, B and C."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import sympy
from sympy import ImmutableMatrix

from hymkit.algebra import linear, polynomials
from hymkit.algebra.ambient import Degree
from hymkit.algebra.coefficients import gaussian_parts, is_zero
from hymkit.algebra.errors import InputError
from hymkit.algebra.finite_group import ProjectiveGroup, exact_root, independent_columns
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.substitution import Substitution
from hymkit.algebra.syzygies import linear_map


class Lift(NamedTuple):
    """(z, v) -> (M z, B v) for vectors v of B, with g(M z) A = B g(z) and f(M z) B = C f(z)."""

    A: ImmutableMatrix
    B: ImmutableMatrix
    C: ImmutableMatrix

    def each(self, function: Callable[[ImmutableMatrix], sympy.MatrixBase]) -> Lift:
        return Lift(*(_tidied(function(part)) if part.rows else part for part in self))

    def scaled(self, factor: sympy.Expr) -> Lift:
        return self.each(lambda part: part * factor)

    @property
    def determinant(self) -> sympy.Expr:
        """The factor on det V, for vol(v) = det[g, v, beta]."""
        return _tidy(determinant(self.B) / determinant(self.A) / determinant(self.C))

    @classmethod
    def of_lines(cls, matrix: sympy.MatrixBase) -> Lift:
        nothing = ImmutableMatrix(sympy.zeros(0))
        return cls(nothing, ImmutableMatrix(matrix), nothing)

    @classmethod
    def of_sum(cls, lifts: Sequence[Lift]) -> Lift:
        return cls(*(ImmutableMatrix(sympy.diag(*parts)) for parts in zip(*lifts, strict=True)))


def _tidy(value: sympy.Expr) -> sympy.Expr:
    """Solvers return roots of unity as long sums."""
    expanded = sympy.expand(value)
    return (
        expanded
        if gaussian_parts(expanded)
        else sympy.S.Zero
        if is_zero(expanded)
        else exact_root(expanded, 1)
    )


def _tidied(matrix: sympy.MatrixBase) -> ImmutableMatrix:
    return ImmutableMatrix(matrix).applyfunc(_tidy)


def determinant(matrix: ImmutableMatrix) -> sympy.Expr:
    return sympy.expand(matrix.det(method="berkowitz"))


def carried(degree: Degree, sources: Sequence[int]) -> Degree:
    """The degree in M z of a quantity that has the given degree in z."""
    return tuple(degree[source] for source in sources)


def _places(degrees: Sequence[Degree], sources: Sequence[int]) -> list[tuple[int, int]]:
    """Where a matrix on these line bundles may have entries."""
    pairs = itertools.product(range(len(degrees)), repeat=2)
    return [(i, j) for i, j in pairs if degrees[i] == carried(degrees[j], sources)]


def _solutions(monad: Monad, matrix: ImmutableMatrix, spans: Sequence[Sequence[dict]]) -> list[Lift]:
    """A basis of the lifts whose three parts are combinations of the sparse matrices in `spans`."""
    move = Substitution(monad.manifold.ambient, matrix.tolist())
    maps = monad.g_terms, monad.f_terms
    moved = [[list(map(move, row)) for row in rows] for rows in maps]
    sizes = len(monad.A), len(monad.B), len(monad.C)
    entries = [(n, i, j) for n in (0, 1) for i in range(sizes[n + 1]) for j in range(sizes[n])]

    def defect(part: int, unknown: dict, n: int, row: int, column: int) -> Terms:
        """Of map n, from part n to part n + 1."""
        before = (
            polynomials.scale(moved[n][row][i], x)
            for (i, j), x in unknown.items()
            if part == n and j == column
        )
        after = (
            polynomials.scale(maps[n][j][column], -x)
            for (i, j), x in unknown.items()
            if part == n + 1 and i == row
        )
        return polynomials.add(*before, *after)

    unknowns = [(part, unknown) for part, span in enumerate(spans) for unknown in span]
    columns = [[defect(*unknown, *entry) for entry in entries] for unknown in unknowns]
    constant = (0,) * matrix.rows
    found = []
    for vector in linear.kernel(linear_map(columns, [(k, constant) for k in range(len(columns))])).T:
        parts = [sympy.zeros(size) for size in sizes]
        for (part, unknown), weight in zip(unknowns, vector, strict=True):
            for place, x in unknown.items():
                parts[part][place] += sympy.expand(weight * x)
        found.append(Lift(*map(ImmutableMatrix, parts)))
    return found


def lift_of_generator(monad: Monad, group: ProjectiveGroup, k: int, on_b: ImmutableMatrix | None) -> Lift:
    """The lift that acts on B by `on_b`; with None, the only one up to a factor, with a first entry of 1."""
    places = [_places(degrees, group.sources[k]) for degrees in (monad.A, monad.B, monad.C)]
    spans = [[{place: sympy.S.One} for place in allowed] for allowed in places]
    if on_b is not None:
        if wrong := sorted(set(on_b.todok()) - set(places[1])):
            i, j = wrong[0]
            raise InputError(
                f"Expected matrix {k} to join only summands whose degrees generator {k} relates, but its "
                f"entry [{i}][{j}] takes degree {monad.B[j]}, which becomes "
                f"{carried(monad.B[j], group.sources[k])}, to degree {monad.B[i]}."
            )
        spans[1] = [on_b.todok()]
    found = _solutions(monad, group.generators[k], spans)
    if len(found) > 1:
        raise InputError(
            f"Expected one lift of generator {k} to {monad!r}, up to a factor, but found {len(found)}. Give "
            "the action on B as matrices=."
        )
    if not found or len(independent_columns(found[0].B)) < len(monad.B):
        raise InputError(
            f"Expected generator {k} to preserve {monad!r}, with g(M z) S = R g(z) and f(M z) R = T f(z) for "
            f"constant matrices, but no such {'R' if on_b is None else 'S and T'} exist. Choose invariant "
            "degrees and maps. If the group permutes the summands of a direct sum, give every R as matrices=."
        )
    place, value = min(found[0].B.todok().items(), key=operator.itemgetter(0))
    return found[0].scaled((1 if on_b is None else on_b[place]) / value)
