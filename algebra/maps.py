"""Reading, drawing and checking the maps of a monad."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.errors import InputError, NotABundleError, SizeError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.polynomials import TermMatrix
from hymkit.algebra.regularity import Evidence, check_onto, not_a_bundle, weakest
from hymkit.algebra.syzygies import in_ideal, random_syzygy
from hymkit.algebra.topology import k_class
from hymkit.algebra.validation import as_list, seeded_generator

MAX_SUMMANDS = 1_000


def read_degrees(degrees: Any, ambient: Ambient, name: str) -> tuple[Degree, ...]:
    listed = [] if degrees is None else as_list(degrees, f"the degrees of {name}")
    if len(listed) > MAX_SUMMANDS:
        raise SizeError(f"{name} has {len(listed):,} summands; the limit is {MAX_SUMMANDS:,}.")
    return tuple(ambient.as_degree(d, f"the degree {name}[{i}]") for i, d in enumerate(listed))


def difference(target: Degree, source: Degree) -> Degree:
    return tuple(map(operator.sub, target, source))


def read_map(
    matrix: Any, source: Sequence[Degree], target: Sequence[Degree], ambient: Ambient, name: str
) -> TermMatrix | None:
    """The entries of a map, checked against the degrees. None if the map is still to be drawn."""
    if matrix is None:
        return None if source and target else ((),) * len(target)
    listed = matrix.tolist() if isinstance(matrix, sympy.MatrixBase) else as_list(matrix, f"the map {name}")
    rows = [as_list(row, f"row {i} of {name}, a list of rows") for i, row in enumerate(listed)]
    if [len(row) for row in rows] != [len(source)] * len(target):
        raise InputError(
            f"Expected {name} to have {len(target)} rows, one per target summand, of {len(source)} entries "
            f"each, found rows of lengths {[len(row) for row in rows]}."
        )

    def entry(i: int, j: int) -> polynomials.Terms:
        what = f"the entry {name}[{i}][{j}]"
        terms = polynomials.to_terms(rows[i][j], ambient, what)
        polynomials.require_degree(terms, difference(target[i], source[j]), ambient, what)
        return terms

    return tuple(tuple(entry(i, j) for j in range(len(source))) for i in range(len(target)))


def negated(degrees: Sequence[Degree]) -> tuple[Degree, ...]:
    return tuple(tuple(-x for x in degree) for degree in degrees)


@dataclass(frozen=True)
class MonadShape:
    """A -> B -> C on a manifold, before its maps are known."""

    manifold: CalabiYau
    A: tuple[Degree, ...]
    B: tuple[Degree, ...]
    C: tuple[Degree, ...]

    def complete(
        self, g: TermMatrix | None, f: TermMatrix | None, seed: int = 0
    ) -> tuple[TermMatrix, TermMatrix, Evidence]:
        """Draw the maps that are None, and check that f g = 0 and that both have full rank."""
        generator = seeded_generator(seed, 1)
        self._require_chern_classes()
        if g is None and f is None:
            try:
                return self._complete(g, self._random(self.B, self.C, generator), generator, drawn="f")
            except NotABundleError:
                return self._complete(self._random(self.A, self.B, generator), f, generator, drawn="g")
        if g is None and not self.C:
            return self._complete(self._random(self.A, self.B, generator), f, generator, drawn="g")
        if f is None and not self.A:
            return self._complete(g, self._random(self.B, self.C, generator), generator, drawn="f")
        return self._complete(g, f, generator)

    def _random(
        self, source: Sequence[Degree], target: Sequence[Degree], generator: np.random.Generator
    ) -> TermMatrix:
        ambient = self.manifold.ambient
        degrees = [[difference(t, s) for s in source] for t in target]
        if (count := sum(ambient.monomial_count(d) for row in degrees for d in row)) > polynomials.MAX_TERMS:
            raise SizeError(f"A generic map has {count:,} terms; the limit is {polynomials.MAX_TERMS:,}.")
        return tuple(tuple(polynomials.random_terms(ambient, d, generator) for d in row) for row in degrees)

    def _complete(
        self, g: TermMatrix | None, f: TermMatrix | None, generator: np.random.Generator, drawn: str = ""
    ) -> tuple[TermMatrix, TermMatrix, Evidence]:
        # g is injective where its transpose, from the dual of B to that of A, is onto.
        dual_A, dual_B, dual_C = map(negated, (self.A, self.B, self.C))
        if g is None:
            assert f is not None
            columns = self._syzygies(f, self.A, self.B, self.C, generator)
            g = polynomials.transpose(columns, len(self.B))
        else:
            columns = polynomials.transpose(g, len(self.A))
            if f is None:
                f = self._syzygies(columns, dual_C, dual_B, dual_A, generator)
            else:
                self._require_complex(f, columns)
        evidence = [
            check_onto(self.manifold, matrix, sources, targets, name, is_random=drawn == name)
            for name, matrix, sources, targets in (("f", f, self.B, self.C), ("g", columns, dual_B, dual_A))
            if targets
        ]
        return g, f, weakest(*evidence) if evidence else Evidence(True, "there is no map")

    def _syzygies(
        self,
        matrix: TermMatrix,
        first: Sequence[Degree],
        middle: Sequence[Degree],
        last: Sequence[Degree],
        generator: np.random.Generator,
    ) -> TermMatrix:
        """The columns of a random map first -> middle that `matrix`, middle -> last, kills."""
        if self.manifold.parameters or polynomials.free_symbols(itertools.chain(*matrix)):
            raise InputError(
                "A generic map of a three-term monad is solved for, which needs numbers. "
                "Give the parameters values first, or give both maps."
            )
        degrees = ([[difference(d, a) for d in part] for part in (middle, last)] for a in first)
        return tuple(random_syzygy(self.manifold, matrix, own, rows, generator) for own, rows in degrees)

    def _require_complex(self, f: TermMatrix, columns: TermMatrix) -> None:
        for (c, row), (a, column) in itertools.product(enumerate(f), enumerate(columns)):
            product = polynomials.dot(row, column)
            if self.manifold.parameters or polynomials.free_symbols([product]):
                continue  # checked when the parameters get values
            if not in_ideal(self.manifold, product):
                shown = polynomials.to_expr(dict(list(product.items())[:4]), self.manifold.ambient)
                raise InputError(
                    f"Expected f g = 0 on the manifold, but its entry [{c}][{a}] is {shown}"
                    f"{' + ...' * (len(product) > 4)}, which is not a combination of the equations. "
                    "Write the coefficients exactly, or leave one map out."
                )

    def _require_chern_classes(self) -> None:
        """No map can have constant rank if a Chern class above the rank of its kernel is not zero."""
        chow = self.manifold.chow
        for name, removed in (("f", self.C), ("g", self.A), ("f or g", self.A + self.C)):
            for k in range(len(self.B) - len(removed) + 1, chow.dimension + 1) if removed else ():
                if np.any(chow.pairing(chow.chern(k_class(self.B, removed), k), k)):
                    raise not_a_bundle(name, f"c{k}, which is not zero although the rank is below {k}")
