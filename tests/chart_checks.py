"""Checks on the `charts()` of a bundle, at points of its manifold."""

import itertools

import numpy as np

from hymkit.algebra.coefficients import to_complex


def values_at(nested, z):
    if isinstance(nested, dict):
        return sum((to_complex(c) * np.prod(z ** np.array(e)) for e, c in nested.items()), 0j)
    return np.array([values_at(part, z) for part in nested])


def point_on(X, seed=0):
    """By Newton's method from a random start."""
    z = np.random.default_rng(seed).normal(size=(len(X.ambient.coordinates), 2)) @ [1, 1j]
    for _ in range(20):
        z = np.concatenate([z[part] / np.linalg.norm(z[part]) for part in X.ambient.slices])
        z = z - np.linalg.pinv(values_at(X.jacobian_terms, z)) @ values_at(X.terms, z)
    assert np.abs(values_at(X.terms, z)).max() < 1e-12
    return z


def assert_charts_agree(V):
    """All frames span one space, the volumes change by the determinant, and their degrees give c1."""
    z, ambient = point_on(V.manifold), V.manifold.ambient
    B, frames, volumes = V.charts()
    for (first, u), (second, v) in itertools.pairwise(
        zip(values_at(frames, z), values_at(volumes, z), strict=True)
    ):
        change, _, rank, _ = np.linalg.lstsq(first, second)
        assert rank == V.rank
        np.testing.assert_allclose(first @ change, second, atol=1e-9 * np.abs(second).max())
        np.testing.assert_allclose(np.linalg.det(change), v / u, rtol=1e-8)
    for frame, volume in zip(frames, volumes, strict=True):
        twists = [
            {tuple(np.subtract(ambient.degree_of(e), b)) for b, p in zip(B, column, strict=True) for e in p}
            for column in zip(*frame, strict=True)
        ]
        assert all(len(twist) == 1 for twist in twists)
        total = np.sum([twist.pop() for twist in twists], axis=0) + V.c1
        assert {ambient.degree_of(e) for e in volume} == {tuple(total)}
