"""Explicit holomorphic charts and frames, made from the sympy input alone, and finite differences in them."""

import numpy as np
import sympy

STEP = 1e-4


def evaluated(matrix, X, z):
    """A sympy matrix at points (N, coordinates), as (N, rows, columns)."""
    matrix = sympy.Matrix(matrix)
    entries = sympy.lambdify(X.ambient.coordinates, list(matrix))(*z.T)
    return np.array([entry + 0j * z[:, 0] for entry in entries]).T.reshape(len(z), *matrix.shape)


def gradients(X, z):
    return evaluated(sympy.Matrix(X.equations).jacobian(X.ambient.coordinates), X, z)


def euler_vectors(X, z):
    """(N, factors, coordinates)."""
    factor_of = np.repeat(np.arange(len(X.ambient.dimensions)), np.add(X.ambient.dimensions, 1))
    return z[:, None] * (factor_of == np.arange(factor_of[-1] + 1)[:, None])


def omega(X, z, u):
    """det[Euler vectors, u, nu], with dp(nu) = 1."""
    normals = np.linalg.pinv(gradients(X, z)).swapaxes(1, 2)
    return np.linalg.det(np.concatenate([euler_vectors(X, z), u, normals], 1))


def volume(V, z, v):
    """det[g, v, beta], with f beta = 1."""
    g, f = (evaluated(matrix, V.manifold, z) for matrix in (V.g, V.f))
    return np.linalg.det(np.concatenate([g, v.swapaxes(1, 2), np.linalg.pinv(f)], 2))


def dagger(a):
    return a.swapaxes(-1, -2).conj()


def complex_normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]


def assert_close(found, expected, tolerance=1e-9):
    """Relative to the largest expected entry."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


class Disc:
    """The chart w -> z + w u + lambda(w) nu of X, with nu fixed."""

    def __init__(self, X, z, u):
        self.X, self.z, self.u = X, z, u
        self.normals = np.linalg.pinv(gradients(X, z[None])[0]).T
        self.origin = np.zeros((1, len(u)), complex)

    def at(self, w):
        """The points (N, coordinates), and the coordinate vectors (N, n, coordinates)."""
        z = self.z + w @ self.u
        for _ in range(3):
            slopes = gradients(self.X, z).swapaxes(1, 2)
            back = np.linalg.solve(self.normals @ slopes, self.normals[None])
            z = z - (evaluated(self.X.equations, self.X, z).swapaxes(1, 2) @ back)[:, 0]
        return z, self.u - self.u @ slopes @ back

    def sections(self, V, v, w):
        """Holomorphic sections (N, k, rank B) of ker f, with the values v at the origin."""
        f = evaluated(V.f, self.X, self.at(w)[0]).swapaxes(1, 2)
        beta = np.linalg.pinv(evaluated(V.f, self.X, self.z[None])[0]).T
        return v - v @ f @ np.linalg.solve(beta @ f, beta[None])


def derivatives(function, w):
    """d and dbar of a function of points (N, n), each with the shape (N, n, ...)."""
    turns = 1j ** np.arange(4)
    shifts = STEP * turns[:, None, None] * np.eye(w.shape[1])
    values = function((w[:, None] + shifts[:, None]).reshape(-1, w.shape[1]))
    values = values.reshape(4, *w.shape, *values.shape[1:])
    return tuple(np.tensordot(weights / (4 * STEP), values, 1) for weights in (turns.conj(), turns))
