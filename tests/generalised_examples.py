"""Generalised CICYs for tests, and a plain evaluation of their equations on charts."""

from functools import cache

import numpy as np
from chart_checks import values_at
from hypothesis import strategies as st

import hymkit as hk
from hymkit.algebra.polynomials import jacobian
from hymkit.bridge.lowering import lower_manifold
from hymkit.numerics.device import double_precision
from hymkit.numerics.geometry import Geometry

CONFIGURATIONS = {
    "ordinary": [[3, 4], [1, 2]],
    "k3": [[1, 3, -1], [3, 1, 3]],
    "poles in P2": [[2, 1, 1, -1, 2], [1, 1, 0, 1, 0], [2, 0, 1, 1, 1]],
    "two stages": [[1, 1, 1, -1, 1], [1, 1, 1, 1, -1], [5, 3, 1, 1, 1]],
    "four factors": [[1, 3, -1], [1, 0, 2], [1, 1, 1], [2, 1, 2]],
    # The first equation is a rational curve, on which O(a, b) has degree a + 3 b.
    "disguised": [[1, 3, -1], [1, 1, 1], [1, 0, 2], [2, 0, 3]],
}


P = hk.Ambient([1, 3])
(y0, y1), x = P.factors
p = x[0] * y0**3 + x[1] * y0**2 * y1 + x[2] * y0 * y1**2 + x[3] * y1**3


def section(C, k):
    """p C / (y0^k y1^(4-k)) has a part with poles in y0 and one with poles in y1, which agree on p = 0."""
    parts = [x[i] * C * y0 ** (3 - i - k) * y1 ** (i + k - 4) for i in range(4)]
    return [sum(parts[4 - k :]), -sum(parts[: 4 - k])]


def k3_equation(psi=2):
    """With p, a K3 surface. It is singular at psi = -1."""
    quadrics = x[0] ** 2 + psi * x[3] ** 2, x[1] ** 2 + x[2] ** 2, psi * x[0] ** 2 + x[3] ** 2
    return [sum(parts) for parts in zip(*(section(C, k + 1) for k, C in enumerate(quadrics)), strict=True)]


@cache
def named(name):
    return (
        hk.CalabiYau.generic(CONFIGURATIONS[name]) if name in CONFIGURATIONS else getattr(hk.examples, name)()
    )


@cache
def sampled(name, count=6000):
    """The geometry, a sample, and the tangents and Omega at its points."""
    with double_precision():
        geometry = Geometry(lower_manifold(named(name)))
        sample = geometry.sampler.draw(count, 0)
        return geometry, sample, *map(np.asarray, geometry.frames(sample.z))


def patches_of(X):
    return st.tuples(*(st.integers(part.start, part.stop - 1) for part in X.ambient.slices))


def gradients_at(terms, z):
    return values_at(jacobian(terms, len(z)), z)
