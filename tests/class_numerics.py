"""A plain NumPy evaluation of lowered classes at points of X, which shares no code with the diagram chase."""

import itertools
from functools import lru_cache

import numpy as np

from hymkit.bridge.class_lowering import lower_classes
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.bridge.plain import Polynomials
from hymkit.numerics.points import Points
from hymkit.numerics.sampling import Sampler


def evaluate(polynomials, x):
    """The values at the rows of x, with shape (points, *shape)."""
    exponents, which = np.unique(polynomials.exponents, axis=0, return_inverse=True)
    monomials = np.ones((len(exponents), len(x)), complex)
    for column, powers in zip(x.T, exponents.T, strict=True):
        if powers.any():
            monomials *= np.vander(column, powers.max() + 1, increasing=True).T[powers]
    matrix = np.zeros((int(np.prod(polynomials.shape)), len(exponents)), complex)
    np.add.at(matrix, (polynomials.entries, which), polynomials.coefficients)
    return (matrix @ monomials).T.reshape(len(x), *polynomials.shape)


def slope(function, x, direction, step=1e-5):
    """The derivative of a holomorphic function, by central differences."""
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


def complex_gaussian(shape, seed=0):
    generator = np.random.default_rng(seed)
    return generator.standard_normal(shape) + 1j * generator.standard_normal(shape)


class Frames:
    """Weighted points z of X, orthonormal `tangents` (dimension, points, coordinates), and Omega on them."""

    def __init__(self, manifold, count):
        data = lower_manifold(manifold)
        self.sample = Sampler(data).draw(count, 0)
        self.z = z = np.asarray(self.sample.z)
        self.in_factor = (data.factor_of == np.arange(len(data.dimensions))[:, None]).astype(float)
        units = np.eye(z.shape[1])
        jacobian = np.stack([slope(lambda x: evaluate(data.equations, x), z, e) for e in units], axis=2)
        euler = self.in_factor * z[:, None]
        tangents = np.linalg.svd(np.hstack([euler.conj(), jacobian]))[2][:, -data.dimension :].conj()
        normals = np.linalg.pinv(jacobian).transpose(0, 2, 1)
        self.omega = np.linalg.det(np.hstack([euler, tangents, normals]))
        self.tangents = tangents.transpose(1, 0, 2)

    def integral(self, top_form):
        """The integral of Omega wedge a top (0,n)-form, given on the conjugate tangents: an Estimate."""
        points = Points(self.sample)
        density = np.asarray(self.sample.mass).mean() / self.omega.conj()
        ratio = points.mean(np.einsum("n...,n->n...", top_form, density))
        relative = points.omega_volume.error / points.omega_volume.value
        return ratio.value, np.hypot(ratio.error, relative * abs(ratio.value))


frames = lru_cache(maxsize=None)(Frames)


class Forms:
    """The forms of some combinations (count, h^1) of a bundle's basis. conj z is an independent variable."""

    def __init__(self, bundle, at, combinations):
        data, self.maps, self.at = lower_classes(bundle), lower_bundle(bundle).presentation, at
        self.forms, self.potentials = (_combined(p, combinations) for p in (data.forms, data.potentials))
        self.g, self.f = evaluate(self.maps.g, at.z), evaluate(self.maps.f, at.z)

    def _variables(self, bar):
        return np.hstack([self.at.z, bar, 1 / ((self.at.z * bar) @ self.at.in_factor.T)])

    def b(self, bar, tangent):
        return np.einsum("nakj,nj->nak", evaluate(self.forms, self._variables(bar)), tangent.conj())

    def c(self, bar):
        return evaluate(self.potentials, self._variables(bar))

    def beta(self, bar):
        adjoint = evaluate(self.maps.f, bar.conj()).conj().transpose(0, 2, 1)
        return adjoint @ np.linalg.inv(self.f @ adjoint)

    def dbar(self, function, tangent):
        return slope(function, self.at.z.conj(), tangent.conj())

    def eta(self, tangent):
        """b + dbar(beta c) on a tangent, with shape (points, classes, rank B).

        beta is extended from |z_i| = 1, which the tangents preserve to first order.
        """
        preimage = self.dbar(lambda bar: np.einsum("nkl,nal->nak", self.beta(bar), self.c(bar)), tangent)
        return self.b(self.at.z.conj(), tangent) + preimage

    def modulo_g(self, vectors):
        return vectors - np.einsum("nkl,nal->nak", self.g @ np.linalg.pinv(self.g), vectors)

    def coupling(self):
        """The integral of the product of the first three forms, over pi^3, and its error."""
        etas, beta = [self.eta(tangent) for tangent in self.at.tangents], self.beta(self.at.z.conj())
        total = 0
        for order in itertools.permutations(range(3)):
            vectors = np.stack([etas[mu][:, a] for a, mu in enumerate(order)], axis=2)
            volume = np.linalg.det(np.concatenate([self.g, vectors, beta], axis=2))
            total = total + np.linalg.det(np.eye(3)[list(order)]) * volume
        value, error = self.at.integral(total)
        return value / np.pi**3, error / np.pi**3


def _combined(polynomials, combinations):
    size = max(1, int(np.prod(polynomials.shape[1:])))
    old, within = np.divmod(polynomials.entries, size)
    new, terms = np.nonzero(combinations[:, old])
    return Polynomials(
        (len(combinations), *polynomials.shape[1:]),
        new * size + within[terms],
        polynomials.exponents[terms],
        polynomials.coefficients[terms] * combinations[new, old[terms]],
    )
