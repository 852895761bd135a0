"""Bases of holomorphic sections."""

from __future__ import annotations

import sympy

from hymkit.algebra.ambient import Degree
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.representatives import cohomology_basis, require_monad
from hymkit.algebra.smooth_forms import components, expressions


def section_basis(bundle: Bundle, twist: Degree) -> tuple[sympy.ImmutableMatrix, ...]:
    """A basis of H^0(V(twist)), as column vectors in B that lie in ker f on X and count modulo im g.

    For a cokernel they are monomials. A section that no ambient polynomial gives is a smooth function of z
    and conj z, which is holomorphic on X.
    """
    monad = require_monad(bundle, "sections").twist(twist)
    basis = cohomology_basis(monad, 0)
    chase, exact = basis.exact_chase()
    parts = components(basis.cocycles(chase), chase.variables.b, 0)
    entries = expressions(parts, exact.to_sympy(parts.values), monad.manifold.ambient)
    return tuple(
        sympy.ImmutableMatrix([entries.get((k, b), sympy.S.Zero) for b in range(len(monad.B))])
        for k in range(len(basis))
    )
