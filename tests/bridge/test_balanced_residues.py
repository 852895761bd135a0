import numpy as np
import sympy

import hymkit as hk
from hymkit.algebra.substitution import Substitution
from hymkit.bridge.balanced_residues import balanced_residues
from hymkit.bridge.class_lowering import class_coordinates, lower_residues

SKEW = sympy.eye(5) + sympy.Matrix(5, 5, lambda i, j: 2 + sympy.I if j == i + 1 and i < 3 else 0)


def expanded(residues, rows):
    rows = rows @ residues.mixing
    return np.einsum("ai,bj,ck,ijk->abc", rows, rows, rows, residues.core, optimize=True)


def test_a_substitution_agrees_with_sympy():
    V = hk.examples.su3_quintic()
    z = V.manifold.ambient.coordinates
    moved = Substitution(V.manifold.ambient, SKEW.tolist()).of_monad(V)
    assert (moved.f - V.f.xreplace(dict(zip(z, SKEW * sympy.Matrix(z), strict=True)))).expand().is_zero_matrix


def test_skewed_coordinates_give_the_residues_of_the_plain_ones():
    V, change = hk.examples.su3_quintic(), 2 * SKEW
    z = V.manifold.ambient.coordinates
    skewed = Substitution(V.manifold.ambient, change.tolist()).of_monad(V)
    residues = balanced_residues(skewed, np.linalg.inv(np.array(change, complex)))
    assert np.linalg.cond(residues.mixing) > 1e3
    w = dict(zip(z, change * sympy.Matrix(z), strict=True))
    rows = class_coordinates(skewed, [c.polynomial.xreplace(w) for c in V.h1_basis()])
    np.testing.assert_allclose(expanded(residues, rows) * complex(change.det()), lower_residues(V), atol=1e-6)
