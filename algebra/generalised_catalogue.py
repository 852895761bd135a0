"""The three generalised CICYs of "Positive tensor-network Kähler metrics on gCICY threefolds".

The coefficients are replayed from the authors' random seeds, and could not be compared with their archive.
A row multiplies the monomials in rising lexicographic order, but those of _X11_G and _X22_L in falling order.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cache

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.manifold import CalabiYau

_X11_G = (
    "-3 3 1 -3 -3",
    "-2 3 -2 2 3",
    "-2 1 1 -2 -3",
    "3 3 2 2 1",
)
_X11_C = (
    "2 -1 3 -2 -2 3 -1 -3 -1 -3 -3 1 -2 -1 3 2 2 -2 3 -2 2 -2 3 -2 2 -2 3 -2 -1 2 1 -1 -2 2 -1",
    "3 1 1 3 2 -1 -2 2 -1 2 3 -3 3 1 3 -1 3 -2 2 -2 -1 -3 -1 3 2 -2 2 -3 2 -3 -1 -3 3 1 3",
    "1 -2 -3 1 3 -1 1 -1 -2 1 -2 -1 -1 -3 3 -3 2 -3 1 2 -2 -3 2 -3 -1 3 3 3 1 3 -1 2 -1 -1 1",
)
_X21_LINEAR = (
    "-2 -3 1 1 -2 -3",
    "1 1 1 3 -1 -1",
    "-2 -1 2 -1 -2 1",
    "-3 2 1 1 3 3",
)
_X21_QUADRICS = (
    "-1 1 3 1 1 3 1 -1 -1 3 -3 -2 1 1 -2 -1 1 -2 3 -1 -1",
    "2 -2 2 3 -3 1 2 -1 -1 -1 -1 -3 -1 -1 2 -1 -1 2 -2 3 3",
    "-3 -2 -2 2 -2 3 2 1 -1 -2 -3 -3 1 -1 3 2 -1 -3 -2 -3 1",
    "-2 2 -2 2 2 -2 -1 -2 -1 -2 3 1 -1 2 -2 2 2 -1 1 2 1",
)
_X22_K = (
    "-1 -2 2 2 1 2 -1 -1 -1 3 -1 -3 -3 2 -3 2 -1 2 1 1 -2 1 -1 2 1 3 1 2 -1 -3 2 -1 1 2 -1 -3 -3 -3 -2 -2 "
    "-2 -1 3 1 -3 -3 3 -1 3 -1 -3 2 -2 3 -2 2",
    "1 -1 2 2 3 1 3 -2 -1 1 3 1 2 -1 -1 -1 -3 -2 -2 -3 -3 -1 2 1 -1 1 3 1 -1 1 -3 -2 2 3 3 -3 -1 -3 -3 3 "
    "-3 1 2 -3 -1 2 1 2 3 2 -1 -2 2 -2 -3 -3",
    "-3 -3 -3 -1 -2 2 2 -3 2 -2 3 2 3 2 -3 3 -2 2 -2 1 -2 2 1 3 1 2 -2 2 -1 -1 1 -3 3 -3 1 -1 1 1 -3 -2 2 "
    "-3 2 -3 3 -2 -1 2 -1 2 -1 -1 -3 1 2 -1",
    "3 -2 -2 3 -3 1 1 1 3 3 -2 -2 1 -3 -1 3 3 1 -3 -1 -2 2 1 -1 -1 1 -3 1 -2 1 2 -2 3 -1 1 2 -1 3 -3 -1 2 "
    "3 3 -1 2 -3 -2 2 2 2 -3 -2 -1 3 -2 2",
)
_X22_L = (
    "-1 -2 -3 -2 -2 1",
    "3 3 -1 3 -3 1",
    "1 3 -3 3 -2 3",
    "1 -1 3 -3 -3 -1",
)


@cache
def x11() -> CalabiYau:
    """[[4, 1, 4], [1, 3, -1]]: a pencil of quartic surfaces, with Hodge numbers (2, 86)."""
    ambient = Ambient([4, 1])
    x, (y0, y1) = ambient.factors
    g, c = _forms(_X11_G, x, 1, rising=False), _forms(_X11_C, x, 3)
    p = sum(g[i] * y0 ** (3 - i) * y1**i for i in range(4))
    # p c / (y0 y1)^3 splits into a part with poles at y0 = 0 and one with poles at y1 = 0.
    parts = [
        (i + j, g[i] * c[j] * y0 ** (2 - i - j) * y1 ** (i + j - 3))
        for i, j in itertools.product(range(4), range(3))
    ]
    q = [sum(part for k, part in parts if k >= 3), -sum(part for k, part in parts if k < 3)]
    return CalabiYau(ambient, [p, q])


@cache
def x21() -> CalabiYau:
    """[[5, 1, 2, 3], [1, 1, 2, -1]]: a pencil of K3 surfaces of degree 6, with Hodge numbers (2, 52)."""
    ambient = Ambient([5, 1])
    x, (y0, y1) = ambient.factors
    (A0, A1, R0, R1), (B0, B1, B2, R) = _forms(_X21_LINEAR, x, 1), _forms(_X21_QUADRICS, x, 2)
    q = [
        (A1 * R + B1 * R1 + B2 * (R0 + R1 * y1 / y0)) / y0,
        -(A0 * R + B0 * (R0 * y0 / y1 + R1) + B1 * R0) / y1,
    ]
    return CalabiYau(ambient, [A0 * y0 + A1 * y1, B0 * y0**2 + B1 * y0 * y1 + B2 * y1**2, q])


@cache
def x22() -> CalabiYau:
    """[[1, 1, 1, -1, 1], [1, 1, 1, 1, -1], [5, 3, 1, 1, 1]]: a family of plane cubics over P1 x P1."""
    ambient = Ambient([1, 1, 5])
    (x0, x1), (y0, y1), z = ambient.factors
    cubics, linear = _forms(_X22_K, z, 3), _forms(_X22_L, z, 1, rising=False)
    products = x0 * y0, x0 * y1, x1 * y0, x1 * y1
    p1, p2 = (sum(m * form for m, form in zip(products, forms, strict=True)) for forms in (cubics, linear))
    l00, l01, l10, l11 = linear
    q1 = [(y0 * l10 + y1 * l11) / x0, -(y0 * l00 + y1 * l01) / x1]
    q2 = [(x0 * l01 + x1 * l11) / y0, -(x0 * l00 + x1 * l10) / y1]
    return CalabiYau(ambient, [p1, p2, q1, q2])


def _forms(
    rows: Sequence[str], coordinates: Sequence[sympy.Symbol], degree: int, rising: bool = True
) -> list[sympy.Expr]:
    space = Ambient([len(coordinates) - 1], coordinates)
    monomials = space.monomials(degree)[:: -1 if rising else 1]
    tables = (zip(monomials, map(sympy.Integer, map(int, row.split())), strict=True) for row in rows)
    return [polynomials.to_expr(dict(table), space) for table in tables]
