"""Hodge theory of line bundles on a product of projective spaces, in closed form.

A (0,q)-form on P^n is a polynomial in z, w = conj(z) / |z|^2 and dw, homogeneous in w and killed by
contraction with w. Then dw may be read as d conj(z) / |z|^2. Cohomology sits in two degrees:

    q = 0:  z^m,        q = n:  (n + |m|)! / m!  w^m  sum_j (-1)^j w_j dw_0 ... (no dw_j) ... dw_n.

The second is the Serre dual of z^m, and is written as the Laurent monomial z^(-m-1) dw_1 ... dw_n.
`project` gives Laurent monomials, `include` takes them back to harmonic forms, and

    dbar homotopy + homotopy dbar = 1 - include project.
"""

from fractions import Fraction
from math import factorial, perm

import numpy as np

from hymkit.algebra.cochains import Cochain


def form_degrees(form: Cochain) -> np.ndarray:
    """The degree of each term along each factor, with shape (terms, factors)."""
    v = form.variables
    return np.stack([form.degree(v.dw[factor]) for factor in v.factors], axis=1)


def project(form: Cochain) -> Cochain:
    """The harmonic part, in Laurent monomials."""
    for factor in form.variables.factors:
        form = _project(form, factor)
    return form.variables.sum([form])


def include(laurent: Cochain) -> Cochain:
    """The harmonic form that Laurent monomials stand for."""
    for factor in laurent.variables.factors:
        laurent = _include(laurent, factor)
    return laurent


def drop_exact(laurent: Cochain) -> Cochain:
    """Drop the Laurent monomials that have lost a pole through multiplication by a polynomial."""
    v = laurent.variables
    kept = np.ones(len(laurent), bool)
    for factor in v.factors:
        kept &= (laurent.powers[:, v.dw[factor[-1]]] == 0) | (laurent.powers[:, v.z[factor]] < 0).all(axis=1)
    return laurent[kept]


def homotopy(form: Cochain) -> Cochain:
    """A form of one degree less. If `form` is exact then this is a primitive."""
    v, parts = form.variables, []
    for factor in v.factors:
        parts.append(_green(form, factor))
        form = _include(v.sum([_project(form, factor)]), factor)
    return v.sum(parts)


def _green(form: Cochain, factor: np.ndarray) -> Cochain:
    """The adjoint of dbar, followed by the inverse of the Laplacian, along one factor.

    The adjoint is -sum_j d/dz_j d/d(dw_j). On its image the Laplacian is L - (z . w) sum_j d/dz_j d/dw_j,
    with L = (r + q)(n - q + p) on terms of degree p, r, q in z, w, dw. So the inverse is a finite series,
    in which the powers of z . w = 1 are left out.
    """
    v, n = form.variables, len(factor) - 1
    z, w, dw = v.z[factor], v.w[factor], v.dw[factor]
    series = []
    term = -v.sum(form.derivative(i).derivative(j) for i, j in zip(dw, z, strict=True))
    while len(term := term[term.degree(w) > 0]):  # the terms without w cancel, up to rounding
        q = term.degree(dw)
        term = term.weighted(lambda k: Fraction(1, k), (term.degree(w) + q) * (n - q + term.degree(z)))
        series.append(term)
        term = v.sum(term.derivative(i).derivative(j) for i, j in zip(w, z, strict=True))
    return v.sum(series)


def _project(form: Cochain, factor: np.ndarray) -> Cochain:
    """Integrals against monomials are Dirichlet integrals over the simplex of the z_j w_j."""
    v, n = form.variables, len(factor) - 1
    z, w, dw = v.z[factor], v.w[factor], v.dw[factor]
    weights = form.powers[:, z] - form.powers[:, w] - form.powers[:, dw]
    q = form.degree(dw)
    function = (q == 0) & (weights >= 0).all(axis=1)
    top = (q == n) & (form.powers[:, dw[0]] == 0) & (weights < 0).all(axis=1)
    form, weights, top = form[function | top], weights[function | top], top[function | top]
    if not form.powers[:, w].any():
        return form
    for j in range(n + 1):
        form = form.weighted(
            lambda top, p, r: factorial(r) if top else perm(p, r),
            top,
            form.powers[:, z[j]],
            form.powers[:, w[j]] - top * (j == 0),
        )
    form = form.weighted(
        lambda top, p, r: Fraction(1, factorial(n + r - 1) if top else perm(n + p, r)),
        top,
        form.degree(z),
        form.degree(w),
    )
    powers = form.powers.copy()
    powers[:, z], powers[:, w] = weights, 0
    return form.with_powers(powers)


def _include(laurent: Cochain, factor: np.ndarray) -> Cochain:
    v, n = laurent.variables, len(factor) - 1
    z, w, dw = v.z[factor], v.w[factor], v.dw[factor]
    is_top = laurent.powers[:, dw[-1]] == 1
    if not is_top.any():
        return laurent
    top = laurent[is_top]
    dual = -top.powers[:, z] - 1
    top = top.weighted(lambda k: factorial(n + k), dual.sum(axis=1))
    for column in dual.T:
        top = top.weighted(lambda k: Fraction(1, factorial(k)), column)
    parts = [laurent[~is_top]]
    for j in range(n + 1):
        powers = top.powers.copy()
        powers[:, z], powers[:, w], powers[:, dw] = 0, dual, 1
        powers[:, w[j]] += 1
        powers[:, dw[j]] = 0
        parts.append(-top.with_powers(powers) if j % 2 else top.with_powers(powers))
    return v.sum(parts)
