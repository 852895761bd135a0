"""Exact linear changes of coordinates."""

from __future__ import annotations

from collections.abc import Sequence

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.variety import Representative


class Substitution:
    """z = matrix w, for an invertible matrix of exact numbers with one block for each factor."""

    def __init__(self, ambient: Ambient, matrix: Sequence[Sequence[sympy.Expr]]) -> None:
        size = len(ambient.coordinates)
        self._rows = [
            {polynomials.unit_exponent(j, size): x for j, x in enumerate(row) if x} for row in matrix
        ]
        self._images: dict[tuple[int, ...], Terms] = {(0,) * size: {(0,) * size: sympy.S.One}}

    def _image(self, exponent: tuple[int, ...]) -> Terms:
        if exponent not in self._images:
            j = next(j for j, power in enumerate(exponent) if power)
            lower = (*exponent[:j], exponent[j] - 1, *exponent[j + 1 :])
            self._images[exponent] = polynomials.multiply(self._image(lower), self._rows[j])
        return self._images[exponent]

    def __call__(self, terms: Terms) -> Terms:
        """p(matrix w), as a polynomial in w."""
        return polynomials.add(*(polynomials.scale(self._image(e), c) for e, c in terms.items()))

    def of_monad(self, monad: Monad) -> Monad:
        """The same bundle in the coordinates w."""
        equations = [
            self(s.cocycle) if s.is_polynomial else [Representative(*map(self, s.representatives[0]))]
            for s in monad.manifold.sections
        ]
        manifold = CalabiYau.from_terms(monad.manifold.ambient, equations)
        g, f = (tuple(tuple(map(self, row)) for row in rows) for rows in (monad.g_terms, monad.f_terms))
        return Monad.assemble(manifold, monad.A, monad.B, monad.C, g, f, monad.constant_rank)
