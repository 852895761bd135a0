"""Bundles that are the cohomology of a monad of sums of line bundles."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import sympy

from hymkit.algebra import polynomials, topology
from hymkit.algebra.ambient import Degree
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import InputError
from hymkit.algebra.exterior import TopForm
from hymkit.algebra.frames import Atlas, Chart
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.maps import MonadShape, negated, read_degrees, read_map
from hymkit.algebra.polynomials import TermMatrix
from hymkit.algebra.regularity import Evidence, weakest
from hymkit.algebra.symmetries import Symmetries, find_symmetries

Degrees = tuple[Degree, ...]


class Monad(Bundle):
    """V = ker f / im g, for 0 -> A -g-> B -f-> C -> 0.

    A, B and C list the degrees of line bundles. Leave out A for a kernel, C for a cokernel, and both for a
    sum of line bundles. A map is a matrix of polynomials with one row per target summand; one that is left
    out is generic, drawn from `seed`.

    >>> X = CalabiYau.generic([[4, 5]])
    >>> Monad(X, B=[1, 1, 1, 1], C=[4]).index
    -50
    """

    def __init__(
        self,
        manifold: CalabiYau,
        *,
        A: Any = None,
        B: Any = None,
        C: Any = None,
        g: Any = None,
        f: Any = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(manifold, CalabiYau):
            raise InputError(f"Expected a CalabiYau as the first argument, found {manifold!r}.")
        ambient = manifold.ambient
        A, B, C = read_degrees(A, ambient, "A"), read_degrees(B, ambient, "B"), read_degrees(C, ambient, "C")
        if len(B) <= len(A) + len(C):
            raise InputError(
                f"Expected rank B - rank A - rank C to be positive, found {len(B)} - {len(A)} - {len(C)}."
            )
        g, f = read_map(g, A, B, ambient, "g"), read_map(f, B, C, ambient, "f")
        shape = MonadShape(manifold, A, B, C)
        self._define(shape, *shape.complete(g, f, seed))

    @classmethod
    def assemble(
        cls,
        manifold: CalabiYau,
        A: Degrees,
        B: Degrees,
        C: Degrees,
        g: TermMatrix,
        f: TermMatrix,
        rank: Evidence,
    ) -> Monad:
        """A monad from parts that are known to fit, with no checks. g is (B, A) and f is (C, B)."""
        monad = cls.__new__(cls)
        monad._define(MonadShape(manifold, A, B, C), g, f, rank)
        return monad

    def _define(self, shape: MonadShape, g: TermMatrix, f: TermMatrix, rank: Evidence) -> None:
        self.manifold, self.A, self.B, self.C = shape.manifold, shape.A, shape.B, shape.C
        self._g, self._f, self.constant_rank = g, f, rank

    @property
    def g_terms(self) -> TermMatrix:
        return tuple(tuple(map(dict, row)) for row in self._g)

    @property
    def f_terms(self) -> TermMatrix:
        return tuple(tuple(map(dict, row)) for row in self._f)

    @cached_property
    def g(self) -> sympy.ImmutableMatrix:
        return polynomials.to_matrix(self._g, len(self.A), self.manifold.ambient)

    @cached_property
    def f(self) -> sympy.ImmutableMatrix:
        return polynomials.to_matrix(self._f, len(self.B), self.manifold.ambient)

    @property
    def k_class(self) -> topology.KClass:
        return topology.k_class(self.B, self.A + self.C)

    @cached_property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        return polynomials.free_symbols(itertools.chain(self.manifold.cocycles, *self._g, *self._f))

    def subs(self, values: Mapping[Any, Any]) -> Monad:
        numbers = polynomials.parameter_values(values, self.parameters)
        if not numbers:
            return self
        if any(value.has(*self.manifold.ambient.coordinates) for value in numbers.values()):
            raise InputError(f"Expected values that are free of the coordinates, found {values}.")
        manifold = self.manifold.subs({x: v for x, v in numbers.items() if x in self.manifold.parameters})
        g, f = (
            tuple(tuple(polynomials.substitute(p, numbers) for p in row) for row in rows)
            for rows in (self._g, self._f)
        )
        degrees = self.A, self.B, self.C
        return Monad.assemble(manifold, *degrees, *MonadShape(manifold, *degrees).complete(g, f))

    @property
    def dual(self) -> Monad:
        A, B, C = map(negated, (self.C, self.B, self.A))
        g, f = polynomials.transpose(self._f, len(self.B)), polynomials.transpose(self._g, len(self.A))
        return Monad.assemble(self.manifold, A, B, C, g, f, self.constant_rank)

    def twist(self, degree: Degree) -> Monad:
        A, B, C = (
            tuple(tuple(map(operator.add, d, degree)) for d in degrees)
            for degrees in (self.A, self.B, self.C)
        )
        return Monad.assemble(self.manifold, A, B, C, self._g, self._f, self.constant_rank)

    def __add__(self, other: Bundle) -> Bundle:
        """The direct sum."""
        if not isinstance(other, Monad):
            return super().__add__(other)
        self.require_same_manifold(other)
        g = _block_diagonal(self._g, len(self.A), other._g, len(other.A))
        f = _block_diagonal(self._f, len(self.B), other._f, len(other.B))
        rank = weakest(self.constant_rank, other.constant_rank)
        return Monad.assemble(self.manifold, self.A + other.A, self.B + other.B, self.C + other.C, g, f, rank)

    @cached_property
    def summands(self) -> tuple[tuple[Bundle, tuple[int, ...]], ...]:
        lines = (*polynomials.transpose(self._g, len(self.A)), *self._f)
        supports = [{b for b, entry in enumerate(line) if entry} for line in lines]
        groups = polynomials.linked_groups([*supports, *({b} for b in range(len(self.B)))])
        # A block of rank 0, such as O -> O, is no summand: it stays with the first one that is.
        empty = [group for group in groups if self._restricted(sorted(group)).rank == 0]
        blocks = [group for group in groups if group not in empty]
        blocks[0] = blocks[0].union(*empty)
        if len(blocks) == 1:
            return ((self, tuple(range(len(self.B)))),)
        return tuple((self._restricted(sorted(block)), tuple(sorted(block))) for block in blocks)

    @property
    def symmetries(self) -> Symmetries:
        """The monomial symmetries of the manifold that lift to the monad."""
        return find_symmetries(self.manifold, self)

    @cached_property
    def _atlas(self) -> Atlas:
        return Atlas(self)

    @property
    def atlas(self) -> tuple[Chart, ...]:
        """Charts that cover the manifold. The methods below take one of them, or its number."""
        return self._atlas.charts

    def frame(self, chart: Chart | int) -> sympy.ImmutableMatrix:
        """A local holomorphic frame, as the columns of a matrix of shape (rank B, rank)."""
        return self._atlas.frame(chart)

    def transition(self, i: Chart | int, j: Chart | int) -> sympy.ImmutableMatrix:
        """T_ij, with frame(j) = frame(i) T_ij modulo the image of g. On X, T_ij T_jk = T_ik."""
        return self._atlas.transition(i, j)

    def volume_form(self, chart: Chart | int = 0) -> TopForm:
        """The map det V -> O(c1), vol(v_1, ..., v_r) = det[g, v_1, ..., v_r, beta] with f beta = 1."""
        return self._atlas.volume_form(chart)

    def _restricted(self, kept: Sequence[int]) -> Monad:
        columns = [a for a in range(len(self.A)) if any(self._g[b][a] for b in kept)]
        rows = [c for c in range(len(self.C)) if any(self._f[c][b] for b in kept)]
        return Monad.assemble(
            self.manifold,
            tuple(self.A[a] for a in columns),
            tuple(self.B[b] for b in kept),
            tuple(self.C[c] for c in rows),
            tuple(tuple(self._g[b][a] for a in columns) for b in kept),
            tuple(tuple(self._f[c][b] for b in kept) for c in rows),
            self.constant_rank,
        )

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return (
            self.manifold,
            self.A,
            self.B,
            self.C,
            polynomials.fingerprint(itertools.chain(*self._g, *self._f)),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Monad) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def _arrows(self, line_bundle: str, power: str, plus: str, arrow: str) -> str:
        def show(degrees: Degrees) -> str:
            runs = ((degree, len(list(run))) for degree, run in itertools.groupby(degrees))
            return plus.join(
                f"{line_bundle}({', '.join(map(str, degree))})" + (power % count if count > 1 else "")
                for degree, count in runs
            )

        return arrow.join(show(degrees) for degrees in (self.A, self.B, self.C) if degrees)

    @property
    def _kind(self) -> str:
        return ("", "ker", "coker", "H")[bool(self.C) + 2 * bool(self.A)]

    def __repr__(self) -> str:
        arrows = self._arrows("O", "^%d", " + ", " -> ")
        return f"{self._kind}({arrows})" if self._kind else arrows

    def _latex(self, printer: object = None) -> str:
        arrows = self._arrows(r"\mathcal{O}", r"^{\oplus %d}", r" \oplus ", r" \to ")
        return rf"\operatorname{{{self._kind}}}\left({arrows}\right)" if self._kind else arrows


def _block_diagonal(upper: TermMatrix, left: int, lower: TermMatrix, right: int) -> TermMatrix:
    """Two matrices, with `left` and `right` columns, along the diagonal."""
    return (*((*row, *[{}] * right) for row in upper), *((*[{}] * left, *row) for row in lower))


def tangent_monad(manifold: CalabiYau) -> Monad:
    """O^factors -> sum_j O(deg z_j) -> sum_a O(deg p_a), by the Euler vectors and the Jacobian."""
    factor_of, count = manifold.ambient.factor_of, len(manifold.ambient.dimensions)
    A = ((0,) * count,) * count
    B = tuple(polynomials.unit_exponent(i, count) for i in factor_of)
    euler = tuple(
        tuple(
            {polynomials.unit_exponent(j, len(B)): sympy.S.One} if i == factor else {} for i in range(count)
        )
        for j, factor in enumerate(factor_of)
    )
    return Monad.assemble(
        manifold, A, B, manifold.degrees, euler, manifold.jacobian_terms, manifold.smoothness
    )
