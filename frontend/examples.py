"""Named geometries, and the three bundles of the HYM paper."""

from typing import Any

import sympy

from hymkit.algebra.catalogue import bumpy_quintic, dwork, fermat, tetraquadric, two_cubics
from hymkit.algebra.equivariant import EquivariantBundle
from hymkit.algebra.generalised_catalogue import x11, x21, x22
from hymkit.algebra.monad import Monad

__all__ = [
    "bumpy_quintic",
    "dwork",
    "fermat",
    "rank3_quintic",
    "su2_quartic",
    "su3_quintic",
    "tetraquadric",
    "tetraquadric_model",
    "two_cubics",
    "x11",
    "x21",
    "x22",
]


def rank3_quintic() -> Monad:
    """Section 3.1: the cokernel of O(-1) -> O^4 on the Fermat quintic, with c1 = H."""
    manifold = fermat(5)
    return Monad(manifold, A=[-1], B=[0] * 4, g=[[x] for x in manifold.ambient.coordinates[:4]])


def su2_quartic() -> Monad:
    """Section 3.2: the cokernel of O(-3) -> O(-1)^3 on the Dwork quartic at psi = 0.5."""
    manifold = dwork(4, 0.5)
    return Monad(manifold, A=[-3], B=[-1] * 3, g=[[x**2] for x in manifold.ambient.coordinates[:3]])


def su3_quintic() -> Monad:
    """Section 3.3: the kernel of O(1)^4 -> O(4) on the Fermat quintic, with 50 families."""
    manifold = fermat(5)
    return Monad(manifold, B=[1] * 4, C=[4], f=[[x**3 for x in manifold.ambient.coordinates[:4]]])


def tetraquadric_model(psi: Any) -> EquivariantBundle:
    """Five line bundles on the tetraquadric over Z2 x Z2, with the up-type sector of arXiv:2402.01615."""
    flip, swap = sympy.diag(1, -1), sympy.Matrix([[0, 1], [1, 0]])
    quotient = tetraquadric(psi).quotient([sympy.diag(*[flip] * 4), sympy.diag(*[swap] * 4)])
    degrees = [(-1, 0, 0, 1), (-1, -3, 2, 2), (0, 1, -1, 0), (1, 1, -1, -1), (1, 1, 0, -2)]
    return quotient.bundle(Monad(quotient.manifold, B=degrees))
