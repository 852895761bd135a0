"""Hypercohomology on a variety with generalised equations, from ranks in the chase of `zigzag`."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from hymkit.algebra.cochains import Cochain, Variables
from hymkit.algebra.complexes import Complex
from hymkit.algebra.elimination import modular_rank
from hymkit.algebra.levelled_chase import LevelledChase
from hymkit.algebra.scalars import Residues
from hymkit.algebra.spectral import SpectralSequence
from hymkit.algebra.twisted_differential import smooth_factors
from hymkit.algebra.variety import Variety


class ComplexChase(LevelledChase):
    """The chase for any complex, modulo a prime. Summand k is the variable `columns[k]`, of its parity."""

    def __init__(self, variety: Variety, complex_: Complex) -> None:
        tables = (*variety.cocycles, *complex_.arrows.values())
        self.field = Residues({value for terms in tables for value in terms.values()})
        self.ambient, self.scalars = variety.ambient, self.field
        positions, degrees = map(np.array, zip(*complex_.summands, strict=True))
        is_odd = positions % 2 == 1
        ranks = 0, int(is_odd.sum()), int((~is_odd).sum())
        self.variables = v = Variables(
            self.ambient.dimensions, len(variety.degrees), ranks, self.field, variety.generalised
        )
        self.columns = np.zeros(len(positions), int)
        self.columns[is_odd], self.columns[~is_odd] = v.b, v.c
        self.degrees, self.positions = np.zeros((v.width, len(v.factors)), int), np.zeros(v.width, int)
        self.degrees[self.columns], self.degrees[v.e] = degrees, -np.array(variety.degrees)
        self.positions[self.columns], self.positions[v.e] = positions, -1
        self.images = {int(e): v.polynomial(terms) for e, terms in zip(v.e, variety.cocycles, strict=True)}
        for column, leaving in zip(self.columns, complex_.outgoing, strict=True):
            self.images[int(column)] = v.sum(
                v.polynomial(terms, [*v.e[list(arrow.equations)], self.columns[arrow.target]])
                for arrow, terms in leaving
            )
        self.smooth = smooth_factors(self.images.values())

    def add_conormal_map(self) -> None:
        """Complete the cotangent complex of `hodge`, whose first summands are the de_a and then the dz_j.

        The generalised de_a go to the holomorphic derivative of their cocycles, w = conj(z) / |z|^2 included.
        """
        v = self.variables
        de, dz = self.columns[: len(v.e)], self.columns[len(v.e) :][: len(v.z)]
        images = {int(x): v.product_of([dx]) for x, dx in zip([*v.e, *v.z], [*de, *dz], strict=True)}

        def derivative(form: Cochain) -> Cochain:
            parts = [form.derivation(images)]
            for factor in v.factors:
                powers = form.degree(v.w[factor]) + form.degree(v.dw[factor])
                log_norm = v.sum(v.product_of([v.w[j], dz[j]]) for j in factor)
                parts.append(log_norm * form[powers > 0].scaled(self.field.integers(-powers[powers > 0])))
            return v.sum(parts)

        for e, column in zip(v.e.tolist(), de.tolist(), strict=True):
            if e in v.twisted:
                self.images[column] = v.sum([self.images[column], derivative(self.images[e])])


class TwistedSequence(SpectralSequence):
    """The spectral sequence of a complex on a variety whose equations need not be polynomials."""

    def __init__(
        self,
        variety: Variety,
        complex_: Complex,
        support: range | None = None,
        known: Mapping[int, int] | None = None,
    ) -> None:
        self.chase = ComplexChase(variety, complex_)
        self._count(variety.ambient, variety.degrees, complex_, support, known)

    def _differential_rank(self, q: int) -> int:
        matrix = self.chase.matrix(self.chase.space(q), self.chase.space(q + 1))
        return modular_rank(matrix.rows, matrix.columns, matrix.values, self.chase.field.prime)
