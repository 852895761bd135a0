"""The action of a symmetry on cohomology, by substitution in smooth cocycles.

The pull-back of a section s is R^-1 s(M z). It extends to an automorphism of the algebra of `cochains`, in
which w transforms as the dual of z. That commutes with both differentials, for any M, unitary or not.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import sympy
from sympy import ImmutableMatrix

from hymkit.algebra.cochains import Cochain, Variables, row_keys
from hymkit.algebra.coefficients import is_zero
from hymkit.algebra.errors import UndeterminedError
from hymkit.algebra.lifts import Lift
from hymkit.algebra.polynomials import TermMatrix
from hymkit.algebra.representatives import Basis
from hymkit.algebra.sparse_map import SparseMap
from hymkit.algebra.zigzag import Chase


def inverse(matrix: ImmutableMatrix) -> ImmutableMatrix:
    return matrix.inv(method="LU", iszerofunc=is_zero).applyfunc(sympy.expand) if matrix.rows else matrix


class PullBack:
    """By z -> M z, where p(M z) = `on_equations` p(z), with a lift to the summands of a monad."""

    def __init__(self, matrix: ImmutableMatrix, on_equations: TermMatrix, lift: Lift) -> None:
        dual = inverse(matrix).T
        self._linear = {"z": matrix, "w": dual, "dw": dual}
        self._linear |= {letter: inverse(part).T for letter, part in zip("abc", lift, strict=True)}
        self._on_equations = on_equations

    @property
    def coefficients(self) -> set[sympy.Expr]:
        tables = [terms.values() for row in self._on_equations for terms in row]
        return set().union(*tables, *(matrix.values() for matrix in self._linear.values()))

    def _images(self, v: Variables) -> dict[int, Cochain]:
        def combination(columns: Iterable[int], coefficients: Sequence[sympy.Expr]) -> Cochain:
            pairs = zip(columns, coefficients, strict=True)
            return v.sum(v.product_of([j]).scaled(v.scalars.convert([x])) for j, x in pairs if x != 0)

        images = {
            column: v.sum(v.polynomial(terms, [e]) for e, terms in zip(v.e, row, strict=True))
            for column, row in zip(v.e, self._on_equations, strict=True)
        }
        for letter, matrix in self._linear.items():
            columns = getattr(v, letter)
            images |= {j: combination(columns, row) for j, row in zip(columns, matrix.tolist(), strict=True)}
        return images

    def on_classes(self, basis: Basis, chase: Chase, cocycles: Cochain) -> SparseMap:
        """Column k has the coordinates of the pull-back of the cocycle that is labelled k."""
        v = chase.variables
        images = self._images(v)
        # f g vanishes only on X, and the way in which it does must be invariant too.
        for column in v.a:
            if len(v.sum([chase.d(images[column]), -_substituted(chase.images[column], images)])):
                raise UndeterminedError(
                    "Expected f g = sum p h with invariant polynomials h, but a generator changes them. Add "
                    "multiples of the equations to the maps, so that f g = 0 on the whole ambient space."
                )
        return basis.coordinates(chase, _substituted(cocycles, images))


def _substituted(form: Cochain, images: dict[int, Cochain]) -> Cochain:
    """Horner's rule. The label of a term points to its form and to the powers that are still to be put in."""
    v, pending = form.variables, np.column_stack([form.labels, form.powers])
    form = form.with_powers(0 * form.powers).with_labels(np.arange(len(form)))
    for column in reversed(range(v.width)):
        while highest := pending[:, 1 + column].max(initial=0):
            due = pending[:, 1 + column] == highest
            pending[due, 1 + column] -= 1
            _, first, merged = np.unique(row_keys(pending.T), return_index=True, return_inverse=True)
            parts = form[~due[form.labels]], images[column] * form[due[form.labels]]
            form, pending = v.sum(part.with_labels(merged[part.labels]) for part in parts), pending[first]
    return form.with_labels(pending[form.labels, 0])
