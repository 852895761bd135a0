"""Problems that several benchmarks share, and the exact couplings of some."""

from math import gamma

import numpy as np
import sympy

import hymkit as hk


def hidden(bundle: hk.Monad, seed: int) -> hk.Monad:
    """A kernel after a random complex linear change of coordinates, which leaves it no monomial symmetry."""
    ambient = bundle.manifold.ambient
    z = ambient.coordinates
    parts = np.round(10 * np.random.default_rng(seed).standard_normal((2, len(z), len(z)))).astype(int)
    change = (sympy.Matrix(parts[0]) + sympy.I * sympy.Matrix(parts[1])) / 20
    moved = dict(zip(z, change * sympy.Matrix(z), strict=True))
    manifold = hk.CalabiYau(ambient, [p.xreplace(moved) for p in bundle.manifold.equations])
    return hk.Monad(manifold, B=bundle.B, C=bundle.C, f=bundle.f.xreplace(moved).tolist())


def squares(couplings) -> hk.Estimate:
    """The sum of |Y|^2 over ordered triples, which depends on no basis."""
    return couplings.derived(lambda values: (abs(values) ** 2).sum())


def gepner(classes) -> np.ndarray:
    """|Y| of monomial classes in the tangent bundle of the Fermat quintic, from the Gepner model."""
    powers = np.array(
        [sympy.Poly(c.polynomial, *c.bundle.manifold.ambient.coordinates).monoms()[0] for c in classes]
    )
    a, b, c = powers[:, None, None], powers[None, :, None], powers[None, None, :]
    factor = np.sqrt(gamma(3 / 5) ** 3 * gamma(1 / 5) / (gamma(2 / 5) ** 3 * gamma(4 / 5)))
    return (a + b + c == 3).all(-1) * factor ** ((a == 1) & (b == 1) & (c == 1)).sum(-1)
