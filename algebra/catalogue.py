"""Named geometries."""

from __future__ import annotations

import itertools
import math
from typing import Any

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.coefficients import exact
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.validation import as_integer, seeded_generator


def fermat(n: int) -> CalabiYau:
    """sum z_i^n = 0 in P^(n-1)."""
    return dwork(n, 0)


def dwork(n: int, psi: Any) -> CalabiYau:
    """sum z_i^n - n psi prod z_i = 0 in P^(n-1), which is singular at psi^n = 1."""
    n = as_integer(n, "the degree", minimum=3)
    ambient = Ambient([n - 1])
    z = ambient.coordinates
    return CalabiYau(ambient, [sum(x**n for x in z) - n * exact(psi, "psi") * math.prod(z)])


def bumpy_quintic(seed: int = 0) -> CalabiYau:
    """The Fermat quintic plus a tenth of a generic one. It has no symmetry."""
    base = fermat(5)
    bumps = polynomials.random_terms(base.ambient, (5,), seeded_generator(seed))
    terms = polynomials.add(base.terms[0], polynomials.scale(bumps, sympy.Rational(1, 10)))
    return CalabiYau.from_terms(base.ambient, [terms], is_generic=True)


def two_cubics(psi: Any) -> CalabiYau:
    """z0^3 + z1^3 + z2^3 - 3 psi z3 z4 z5 = z3^3 + z4^3 + z5^3 - 3 psi z0 z1 z2 = 0 in P^5."""
    ambient = Ambient([5])
    halves = ambient.coordinates[:3], ambient.coordinates[3:]
    equations = [
        sum(x**3 for x in u) - 3 * exact(psi, "psi") * math.prod(v) for u, v in (halves, halves[::-1])
    ]
    return CalabiYau(ambient, equations)


def tetraquadric(psi: Any) -> CalabiYau:
    """sum_s c_s x_s1^2 y_s2^2 u_s3^2 v_s4^2 + psi x0 x1 y0 y1 u0 u1 v0 v1 = 0 in (P^1)^4.

    c_s is 1 if s1 + s2 + s3 + s4 is even and 2 if it is odd, as in arXiv:2402.01615.
    """
    ambient = Ambient([1, 1, 1, 1])
    squares = sum(
        (1 + sum(s) % 2) * math.prod(factor[k] ** 2 for factor, k in zip(ambient.factors, s, strict=True))
        for s in itertools.product((0, 1), repeat=4)
    )
    return CalabiYau(ambient, [squares + exact(psi, "psi") * math.prod(ambient.coordinates)])
