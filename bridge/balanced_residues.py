"""Residues in floating point, taken in coordinates where that is well conditioned.

After a linear change of coordinates of condition number c, monomials of degree k are dependent to within
c^-k, and a residue is a product of three. So it is computed in balanced coordinates, and kept as a tensor
there together with the matrix that leads back.
"""

from __future__ import annotations

import numpy as np
import sympy

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import to_expr, to_terms
from hymkit.algebra.substitution import Substitution
from hymkit.bridge.class_lowering import class_coordinates, lower_residues
from hymkit.bridge.plain import ResidueData

_WELL_CONDITIONED = 2.0


def balanced_residues(bundle: Bundle, frame: np.ndarray) -> ResidueData:
    """As `lower_residues`, given coordinates z = frame w in which the manifold is balanced."""
    # A mere rescaling of the coordinates only rescales the monomials, which does no harm.
    condition = np.linalg.cond(frame / np.linalg.norm(frame, axis=1, keepdims=True))
    named = [c.polynomial for c in bundle.h1_basis()] if condition > _WELL_CONDITIONED else []
    if not isinstance(bundle, Monad) or not named or any(name is None for name in named):
        core = lower_residues(bundle)
        return ResidueData(core, np.eye(len(core)))
    ambient = bundle.manifold.ambient
    units = 2.0 ** np.round(np.log2(np.linalg.norm(frame, axis=1, keepdims=True) / (16 * condition)))
    rounded = np.round(frame / units) * units
    move = Substitution(
        ambient, [[sympy.Rational(x.real) + sympy.I * sympy.Rational(x.imag) for x in row] for row in rounded]
    )
    moved = move.of_monad(bundle)
    columns = [name if len(bundle.C) > 1 else [name] for name in named]
    images = [[to_expr(move(to_terms(p, ambient)), ambient) for p in column] for column in columns]
    return ResidueData(lower_residues(moved) * np.linalg.det(rounded), class_coordinates(moved, images))
