"""The part of a cochain that lives on X, written in z, conj z and the norms |z_i|^2."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.cochains import Cochain, matching_rows
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import to_matrix


class Components(NamedTuple):
    """Terms of an array of functions. `places` are their indices in it, of which the first is the label.

    `exponents` are the powers of z, then of conj z, then of 1 / |z_i|^2 for each factor i.
    """

    places: np.ndarray
    exponents: np.ndarray
    values: np.ndarray


def components(form: Cochain, summands: np.ndarray, degree: int) -> Components:
    """The coefficients of the (0, degree)-form in some summands, by (label, summand, d conj z_j ...).

    A summand is a column, or a row of columns for their product.
    """
    v, words = form.variables, summands[:, None] if summands.ndim == 1 else summands
    form = form[(form.degree(v.e) == 0) & (form.degree(v.dw) == degree)]
    terms, summand = matching_rows(form.powers[:, v.summands], (words[..., None] == v.summands).sum(axis=1))
    form = form[terms]
    differentials = np.nonzero(form.powers[:, v.dw])[1]
    norms = [form.degree(v.w[factor]) + form.degree(v.dw[factor]) for factor in v.factors]
    return Components(
        np.column_stack([form.labels, summand, differentials.reshape(len(form), degree)]),
        np.column_stack([form.powers[:, v.z], form.powers[:, v.w], *norms]),
        form.values,
    )


def _conjugates(ambient: Ambient) -> list[sympy.Expr]:
    """conj z, also where the user declared the symbols real."""
    return [sympy.conjugate(x, evaluate=False) for x in ambient.coordinates]


def _norms(ambient: Ambient, conjugates: Sequence[sympy.Expr]) -> list[sympy.Expr]:
    squares = [x * y for x, y in zip(ambient.coordinates, conjugates, strict=True)]
    return [sympy.Add(*squares[part]) for part in ambient.slices]


def expressions(
    parts: Components, values: Sequence[sympy.Expr], ambient: Ambient
) -> dict[tuple[int, ...], sympy.Expr]:
    """The non-zero entries by place, with `values` as the coefficients of the terms."""
    conjugates = _conjugates(ambient)
    bases, count = [*ambient.coordinates, *conjugates], 2 * len(conjugates)
    numerators = defaultdict(list)
    for place, powers, value in zip(parts.places.tolist(), parts.exponents.tolist(), values, strict=True):
        monomial = (x**k for x, k in zip(bases, powers[:count], strict=True) if k)
        numerators[tuple(place), tuple(powers[count:])].append(sympy.Mul(value, *monomial))
    norms, entries = _norms(ambient, conjugates), defaultdict(list)
    for (place, powers), terms in numerators.items():
        entries[place].append(
            sympy.Mul(sympy.Add(*terms), *(s**-k for s, k in zip(norms, powers, strict=True)))
        )
    return {place: sympy.Add(*terms) for place, terms in entries.items()}


def dbar_of_preimage(monad: Monad, potential: sympy.ImmutableMatrix) -> sympy.ImmutableMatrix:
    """dbar(beta c), with shape (rank B, coordinates), for the right inverse beta = M f* (f M f*)^-1 of f.

    M is the inverse of the Fubini-Study metric on B.
    """
    ambient = monad.manifold.ambient
    free = {x: sympy.Dummy() for x in _conjugates(ambient)}
    norms = _norms(ambient, list(free.values()))
    powers = (np.array(monad.B) - np.min(monad.B, axis=0)).tolist()
    metric = sympy.diag(*(sympy.Mul(*(s**k for s, k in zip(norms, row, strict=True))) for row in powers))
    mirror = Ambient(ambient.dimensions, free.values())
    rows = [[{e: sympy.conjugate(c) for e, c in terms.items()} for terms in row] for row in monad.f_terms]
    adjoint = metric * to_matrix(rows, len(monad.B), mirror).T
    # The inverse is taken of a matrix of symbols, so that sympy does not expand the entries.
    gram = monad.f * adjoint
    letters = gram.applyfunc(lambda entry: entry if entry == 0 else sympy.Dummy())
    entries = dict(zip(letters, gram, strict=True))
    inverse = (letters.adjugate(method="laplace") / letters.det(method="laplace")).xreplace(entries)
    preimage = adjoint * (inverse * potential.xreplace(free))
    derivatives = preimage.jacobian(list(free.values()))
    return sympy.ImmutableMatrix(derivatives.xreplace({dummy: x for x, dummy in free.items()}))
